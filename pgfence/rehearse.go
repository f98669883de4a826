package pgfence

import (
	"context"
	"database/sql"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
)

// Rehearse runs fn in a transaction under the grant of a rehearsal, and takes back all that fn did. The
// database keeps the rows that fn would have changed, so that they can be read and proposed: see
// Client.Rehearse in the package picket. Fn cannot commit, and may use savepoints. If it rolls back, the
// error is [ErrEndedEarly].
func Rehearse(ctx context.Context, db DB, grant fence.Grant, fn func(pgx.Tx) error) error {
	return Translate(pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		return rehearse(grant, func(statement string, into *string, args ...any) error {
			if len(args) > 0 { // as in Enter, the mode keeps the grant out of the statement's text
				args = append([]any{pgx.QueryExecModeExec}, args...)
			}
			if into != nil {
				return tx.QueryRow(ctx, statement, args...).Scan(into)
			}
			_, err := tx.Exec(ctx, statement, args...)
			return err
		}, func() error { return fn(tx) })
	}))
}

// RehearseSQL is [Rehearse] for database/sql, and so for an ORM that takes a *sql.Tx.
func RehearseSQL(ctx context.Context, db *sql.DB, grant fence.Grant, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	err = rehearse(grant, func(statement string, into *string, args ...any) error {
		if into != nil {
			return tx.QueryRowContext(ctx, statement, args...).Scan(into)
		}
		_, err := tx.ExecContext(ctx, statement, args...)
		return err
	}, func() error { return fn(tx) })
	if err != nil {
		return Translate(err)
	}
	return Translate(tx.Commit())
}

// rehearse runs work in a savepoint, and carries its rows past the rollback. All of it
// is one transaction, so that a pooler keeps it in one session.
func rehearse(grant fence.Grant, run func(statement string, into *string, args ...any) error, work func() error) error {
	if err := run("SAVEPOINT picket_rehearsal", nil); err != nil {
		return err
	}
	if err := run("SELECT picket.rehearse($1)", nil, string(grant)); err != nil {
		return err
	}
	if err := work(); err != nil {
		return err
	}
	var rows string
	err := run("SELECT picket.rehearsed()", &rows)
	if errors.Is(err, pgx.ErrTxClosed) || errors.Is(err, sql.ErrTxDone) || fence.CodeOf(Translate(err)) == fence.GrantRequired {
		return ErrEndedEarly
	} else if err != nil {
		return err
	}
	if err := run("ROLLBACK TO picket_rehearsal", nil); err != nil {
		return err
	}
	return run("SELECT picket.keep_rehearsed($1, $2)", nil, string(grant), rows)
}
