package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Remove undoes [Create] for an init that failed, and must be used for nothing
// else. It leaves the empty schema, which an administrator may have made.
func Remove(ctx context.Context, url string) error {
	db, err := parse(url)
	if err != nil {
		return err
	}
	return db.with(ctx, func(ctx context.Context, c *pgx.Conn) error {
		_, err := c.Exec(ctx, "DROP FUNCTION check_term; DROP TABLE lease, residence, records, events, revisions, receipts, migrations")
		return err
	})
}
