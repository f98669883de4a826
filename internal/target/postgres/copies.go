package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// standing is whose a fence is, and what it shows of where it has been.
type standing struct {
	Ledger, Name string
	// Admitted says that its owner has unsealed it, here and since the server started.
	Admitted bool
	// Copied says that the admission was written in another database, or came in a dump. A copy
	// of the files does not show that, and looks exactly like the original after a restart.
	Copied bool
}

func (s standing) owner() target.Owner { return target.Owner{Ledger: s.Ledger, Name: s.Name} }

func readStanding(ctx context.Context, tx pgx.Tx) (standing, error) {
	rows, _ := tx.Query(ctx, `SELECT ledger, name, EXISTS (SELECT FROM picket.admitted),
		EXISTS (SELECT FROM picket.admission WHERE NOT xmin = stamp OR database <> picket.database_id()) FROM picket.state`)
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[standing])
}

// CheckOwner implements [target.Copyable].
func (t *Target) CheckOwner(ctx context.Context, owner target.Owner) error {
	var found standing
	err := t.inFence(ctx, func(tx pgx.Tx) (err error) {
		found, err = readStanding(ctx, tx)
		return err
	})
	switch {
	case errors.Is(err, target.ErrNotInstalled):
		return nil
	case err == nil && found.Ledger != "" && found.owner() != owner:
		return fence.Errorf(fence.Invalid, "nothing was changed, because the URL of %s now reaches the target %q of the ledger %s. "+
			"Correct the URL or take over the copy with picket target add, or run picket target retire.", owner.Name, found.Name, found.Ledger)
	}
	return err
}

// TakeOver implements [target.Copyable].
func (t *Target) TakeOver(ctx context.Context, owner target.Owner, original string) (taken bool, err error) {
	err = t.setUp(ctx, func(tx pgx.Tx, found preflight) error {
		if !found.Installed {
			return fence.Errorf(fence.Invalid, "this database has no fence, so there is nothing to take over. Add it without --take-over-copy.")
		}
		schemaOnly, err := restoreState(ctx, tx)
		if err != nil {
			return err
		}
		if _, err := checkFormat(ctx, tx); err != nil {
			return err
		}
		// While this lock lasts the owner cannot unseal the fence, so what is read next stays true.
		if _, err := tx.Exec(ctx, `SELECT FROM picket.state FOR UPDATE`); err != nil {
			return err
		}
		here, err := readStanding(ctx, tx)
		if taken = schemaOnly; err != nil || here.Ledger == "" || here.owner() == owner {
			return err
		}
		if err := proveCopy(ctx, here, original); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, sqlFile("take_over")); err != nil {
			return err
		}
		taken = true
		return bind(ctx, tx, owner)
	})
	return taken && err == nil, err
}

// proveCopy returns nil only if the fence cannot be the one that its owner drives.
func proveCopy(ctx context.Context, here standing, original string) error {
	refuse := func(format string, args ...any) error {
		return fence.Errorf(fence.Invalid, "nothing was changed: %s", fmt.Sprintf(format, args...))
	}
	switch {
	case here.Admitted:
		return refuse("this is no copy, but the target %q of the ledger %s itself, in service. Check the URL.", here.Name, here.Ledger)
	case original == "" && here.Copied:
		return nil
	case original == "":
		return refuse("this may be the target %q of the ledger %s itself, after a restart, a failover or a seal; a copy of its files looks the same. "+
			"Give the original's URL with --original-url or --original-url-file, which is only read.", here.Name, here.Ledger)
	}
	conn, err := Connect(ctx, original)
	if err != nil {
		return refuse("the original does not connect: %s", fence.DetailOf(err))
	}
	defer conn.Close(ctx)
	var there standing
	err = pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: begin + "; SET TRANSACTION READ ONLY"}, func(tx pgx.Tx) (err error) {
		there, err = readStanding(ctx, tx)
		return err
	})
	switch {
	case err != nil:
		return refuse("the original's fence cannot be read: %v. Give the URL of Picket's login there.", err)
	case there.owner() != here.owner():
		return refuse("%s is the target %q of the ledger %s, and this is no copy of that.", redact(original), there.Name, there.Ledger)
	case !there.Admitted: // one that is admitted cannot be this one, which is not
		return refuse("%s is sealed, so the two cannot be told apart. Check both URLs, and try again when the original is in service.", redact(original))
	}
	return nil
}

// restoreState gives a fence from a dump of the schema alone the one row that it must have, and reports whether it was such a fence.
func restoreState(ctx context.Context, tx pgx.Tx) (restored bool, err error) {
	tag, err := tx.Exec(ctx, `INSERT INTO picket.state (version)
		SELECT CASE WHEN to_regclass('picket.rehearsals') IS NOT NULL THEN 4
			WHEN to_regclass('picket.parents') IS NOT NULL THEN 3 WHEN to_regproc('picket.granted_scopes') IS NOT NULL THEN 2 ELSE 1 END
		WHERE NOT EXISTS (SELECT FROM picket.state)`)
	return tag.RowsAffected() > 0, err
}
