package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/target"
)

// previewKey marks a context whose transactions are savepoints in that of a preview.
type previewKey struct{}

var errPreviewed = errors.New("the preview is rolled back")

// Preview implements [target.Previewer]. It installs a missing fence in a transaction that never commits.
// A fence that exists is only read, since holding its locks could delay a hold.
func (t *Target) Preview(ctx context.Context, owner target.Owner, look func(context.Context) error) error {
	err := t.setUp(ctx, func(tx pgx.Tx, found preflight) error {
		if found.Installed {
			return nil
		}
		within := context.WithValue(ctx, previewKey{}, tx)
		if err := t.Setup(within, owner); err != nil {
			return err
		}
		if err := look(within); err != nil {
			return err
		}
		return errPreviewed
	})
	switch {
	case errors.Is(err, errPreviewed):
		return nil
	case err != nil:
		return err
	}
	err = t.inFence(ctx, func(tx pgx.Tx) error {
		found, err := readStanding(ctx, tx)
		if err == nil && found.Ledger != "" && found.owner() != owner {
			return errOtherOwner(found.owner())
		}
		return err
	})
	if err != nil {
		return err
	}
	return look(ctx)
}
