// Package pgfence presents a grant to a PostgreSQL database that Picket fences.
//
// The database does the checking: once a transaction has entered, it either
// commits before its grant's close is acknowledged or does not commit. A
// rejection is returned as a [*fence.Error], and is final unless its code is
// receiver_sealed. A serialization failure (SQLSTATE 40001) is not a rejection:
// retry the transaction. Nor is a lost connection, which is how a hold ends a
// paused transaction; a key makes retrying safe.
//
// The grant travels as a bind parameter and lasts for one transaction, so it is
// safe behind a transaction pooler.
package pgfence

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
)

const enter = `SELECT picket.enter($1, $2)`

// ErrEndedEarly means that the function given to [Do] or [DoSQL] committed or
// rolled back by itself. Its work up to there was undone, and left no receipt.
var ErrEndedEarly = errors.New("pgfence: the function committed or rolled back by itself, so its work was undone; " +
	"return nil to commit, or an error to roll back")

const commitRefused = "picket refuses a COMMIT inside a fenced transaction"

// guarded runs work, which cannot commit. PostgreSQL runs a held cursor when its
// transaction commits, and this one fails. So no COMMIT succeeds until the cursor
// is closed, and closing it fails if the transaction has ended.
func guarded(cursor string, exec func(statement string) error, work func() error) error {
	if err := exec("DECLARE " + cursor + " CURSOR WITH HOLD FOR SELECT pg_catalog.current_setting('" + commitRefused + "')"); err != nil {
		return err
	}
	if err := work(); err != nil {
		if strings.Contains(err.Error(), commitRefused) {
			return ErrEndedEarly
		}
		return err
	}
	err := exec("CLOSE " + cursor)
	switch cause, ok := errors.AsType[serverError](err); {
	case errors.Is(err, pgx.ErrTxClosed), ok && cause.SQLState() == "34000": // invalid_cursor_name
		return ErrEndedEarly
	case ok && cause.SQLState() == "25P02": // work ignored an error, and this is what COMMIT would report
		return pgx.ErrTxCommitRollback
	}
	return err
}

// serverError is an error from PostgreSQL, as any driver returns it.
type serverError interface {
	error
	SQLState() string
}

// Enter presents grant for the rest of tx. A key that is not empty leaves a
// receipt that commits with tx. Enter returns false if the grant's scope already
// has that receipt: the work was applied before, and the caller must skip it.
func Enter(ctx context.Context, tx pgx.Tx, grant fence.Grant, key string) (fresh bool, err error) {
	// The mode overrides the simple protocol, which would show the grant in pg_stat_activity.
	err = tx.QueryRow(ctx, enter, pgx.QueryExecModeExec, string(grant), key).Scan(&fresh)
	return fresh, Translate(err)
}

// EnterSQL is [Enter] for database/sql, with any PostgreSQL driver. It cannot
// choose the protocol: a driver that is set to bind on the client, as pgx is by
// simple_protocol, puts the grant in the SQL text and so in the server's log.
func EnterSQL(ctx context.Context, tx *sql.Tx, grant fence.Grant, key string) (fresh bool, err error) {
	err = tx.QueryRowContext(ctx, enter, string(grant), key).Scan(&fresh)
	return fresh, Translate(err)
}

// DB is a *pgx.Conn or a *pgxpool.Pool.
type DB interface {
	Begin(ctx context.Context) (pgx.Tx, error)
}

// Do runs fn in a transaction that has entered, and commits it. If key was
// applied before, Do returns false without calling fn. If fn commits or rolls
// back, the error is [ErrEndedEarly]; it may use savepoints.
func Do(ctx context.Context, db DB, grant fence.Grant, key string, fn func(pgx.Tx) error) (applied bool, err error) {
	cursor := "picket_guard"
	if _, nested := db.(pgx.Tx); nested { // the enclosing transaction may have a guard of its own
		cursor += "_" + rand.Text()
	}
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) (err error) {
		if applied, err = Enter(ctx, tx, grant, key); err != nil || !applied {
			return err
		}
		return guarded(cursor, func(statement string) error {
			_, err := tx.Exec(ctx, statement)
			return err
		}, func() error { return fn(tx) })
	})
	return applied && err == nil, Translate(err)
}

// DoSQL is [Do] for database/sql.
func DoSQL(ctx context.Context, db *sql.DB, grant fence.Grant, key string, fn func(*sql.Tx) error) (applied bool, err error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false, err
	}
	defer func() { _ = tx.Rollback() }()
	if fresh, err := EnterSQL(ctx, tx, grant, key); err != nil || !fresh {
		return false, err
	}
	err = guarded("picket_guard", func(statement string) error {
		_, err := tx.ExecContext(ctx, statement)
		if errors.Is(err, sql.ErrTxDone) { // a context that has ended also ends the transaction
			return cmp.Or(ctx.Err(), ErrEndedEarly)
		}
		return err
	}, func() error { return fn(tx) })
	if err != nil {
		return false, Translate(err)
	}
	err = tx.Commit()
	return err == nil, Translate(err)
}

// Translate returns a [*fence.Error] if err holds a refusal by the fence, and
// otherwise err. Use it on the errors of statements that follow [Enter].
func Translate(err error) error {
	cause, ok := errors.AsType[serverError](err)
	if !ok {
		return err
	}
	state := cause.SQLState()
	_, message, _ := strings.Cut(cause.Error(), "picket: ")
	code, detail, ok := strings.Cut(message, ": ")
	if ok && (state == "PK403" || state == "PK503" || state == "22023" && fence.Code(code) == fence.Invalid) {
		return &fence.Error{Code: fence.Code(code), Detail: strings.TrimSuffix(detail, " (SQLSTATE "+state+")")}
	}
	return err
}
