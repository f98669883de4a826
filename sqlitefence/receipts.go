package sqlitefence

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/picket/picket/fence"
)

// digest identifies a change, in whatever order it names its scopes.
func (a attempt) digest() string {
	text := ""
	for _, scope := range slices.Sorted(slices.Values(a.scopes)) {
		text += string(scope) + "\n"
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text+a.Payload)))
}

// receiptScopes are those that get a row for the receipt.
func (a attempt) receiptScopes(grant *fence.Entry) []fence.Scope {
	return slices.Compact(slices.Sorted(slices.Values(append(grant.Scopes(), a.scopes[1:]...))))
}

// receipted also looks under the write's own scopes, so that a successor with a
// wider or narrower grant finds the receipt.
func (a attempt) receipted(ctx context.Context, tx *sql.Tx, grant *fence.Entry) (bool, error) {
	if a.Key == "" {
		return false, nil
	}
	underMarks, underArgs := parameters(a.receiptScopes(grant))
	writtenMarks, writtenArgs := parameters(a.scopes)
	var digest, scope string
	err := tx.QueryRowContext(ctx, `SELECT digest, scope FROM main.picket_receipts
		WHERE ((key = ? AND scope IN (`+underMarks+`)) OR (key = ? AND write_scope IN (`+writtenMarks+`))) AND action = ? ORDER BY digest <> ?`,
		slices.Concat([]any{a.Key}, underArgs, []any{a.Key}, writtenArgs, []any{grant.Action, a.digest()})...).Scan(&digest, &scope)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return false, nil
	case err != nil:
		return false, unavailable("read the receipt", err)
	case digest != a.digest():
		return false, fence.Errorf(fence.KeyReused, "Key %q was already used in %s for a different change. Use a new key for a new change.", a.Key, scope)
	}
	return true, nil
}

func (a attempt) keepReceipt(ctx context.Context, tx *sql.Tx, grant *fence.Entry) error {
	if a.Key == "" {
		return nil
	}
	now, digest := time.Now().UnixMicro(), a.digest()
	for _, scope := range a.receiptScopes(grant) {
		written := a.Scope
		if slices.Contains(a.scopes[1:], scope) {
			written = scope
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO main.picket_receipts VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
			a.Key, string(scope), grant.Action, string(written), int64(grant.Epoch), grant.Executor, now, digest)
		if err != nil {
			return err
		}
	}
	return nil
}
