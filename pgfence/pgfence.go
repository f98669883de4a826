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
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
)

const enter = `SELECT picket.enter($1, $2)`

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
// applied before, Do returns false without calling fn.
func Do(ctx context.Context, db DB, grant fence.Grant, key string, fn func(pgx.Tx) error) (applied bool, err error) {
	err = pgx.BeginFunc(ctx, db, func(tx pgx.Tx) (err error) {
		if applied, err = Enter(ctx, tx, grant, key); err != nil || !applied {
			return err
		}
		return fn(tx)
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
	if err := fn(tx); err != nil {
		return false, Translate(err)
	}
	err = tx.Commit()
	return err == nil, Translate(err)
}

// Translate returns a [*fence.Error] if err holds a refusal by the fence, and
// otherwise err. Use it on the errors of statements that follow [Enter].
func Translate(err error) error {
	var cause interface {
		error
		SQLState() string
	}
	if !errors.As(err, &cause) {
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
