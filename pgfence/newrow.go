package pgfence

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

const draw = `SELECT nextval(pg_get_serial_sequence($1, $2))`

// NewRow names the table of a new row, and where its scopes lie.
type NewRow struct {
	// Table is written as in SQL, such as drafts or public."Draft Items".
	Table string
	// Under is the scope template's part before the id: drafts for drafts/{id}.
	Under string
	// Column is a serial or identity column. The default is id.
	Column string
}

// AcquireNew draws the next id from a table's sequence, and acquires the scope
// that a row with that id will have. The lease ends with ctx.
func AcquireNew(ctx context.Context, db DB, client *picket.Client, row NewRow, options picket.AcquireOptions) (int64, *picket.Lease, error) {
	return row.acquire(ctx, client, options, func(column string, id *sql.NullInt64) error {
		return pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error { return tx.QueryRow(ctx, draw, row.Table, column).Scan(id) })
	})
}

// AcquireNewSQL is [AcquireNew] for database/sql.
func AcquireNewSQL(ctx context.Context, db *sql.DB, client *picket.Client, row NewRow, options picket.AcquireOptions) (int64, *picket.Lease, error) {
	return row.acquire(ctx, client, options, func(column string, id *sql.NullInt64) error {
		return db.QueryRowContext(ctx, draw, row.Table, column).Scan(id)
	})
}

func (r NewRow) acquire(ctx context.Context, client *picket.Client, options picket.AcquireOptions,
	next func(column string, id *sql.NullInt64) error,
) (int64, *picket.Lease, error) {
	var id sql.NullInt64
	column := cmp.Or(r.Column, "id")
	if err := next(column, &id); err != nil {
		return 0, nil, fmt.Errorf("drawing an id for %s: %w", r.Table, err)
	}
	if !id.Valid {
		return 0, nil, fence.Errorf(fence.Invalid, "The column %s of %s has no sequence. Name a serial or identity one.", column, r.Table)
	}
	lease, err := client.Acquire(ctx, fmt.Sprintf("%s/%d", strings.TrimSuffix(r.Under, "/"), id.Int64), options)
	if err != nil {
		return 0, nil, err
	}
	return id.Int64, lease, nil
}
