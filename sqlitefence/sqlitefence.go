// Package sqlitefence checks a Picket grant inside your own SQLite transaction.
// It works through database/sql with any SQLite driver, and never contacts the
// Picket server.
//
//	applied, err := sqlitefence.Do(ctx, db, sqlitefence.Write{Grant: grant, Scope: "drafts/17"},
//		func(tx *sql.Tx) error {
//			_, err := tx.ExecContext(ctx, `UPDATE drafts SET quantity = 40 WHERE id = 17`)
//			return err
//		})
//
// It takes SQLite's write lock before it reads the fence, so the check still
// holds at the commit. A rejection is a [*fence.Error]. A busy database, a
// snapshot that is out of date or a fence that cannot be read is
// [fence.Unavailable], never permission; set a busy timeout on the connection.
//
// Whoever can write the file can bypass the fence. It stops stale and mistaken
// workers, not hostile ones.
package sqlitefence

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

// MaxKeyBytes bounds [Write.Key].
const MaxKeyBytes = 256

// Write says under what authority a change is made.
type Write struct {
	Grant fence.Grant
	// Scope is a scope of the grant, or one beneath it. Rows of protected tables
	// outside it and Also are rejected.
	Scope fence.Scope
	// Also are up to 31 more such scopes, for a change that spans several:
	// fence.ScopesOf("stock/9").
	Also fence.Scopes
	// Key, if set, makes the change happen once: a receipt commits with it, and a
	// repeat, also under a later grant, is skipped.
	Key string
	// Payload optionally describes the change; its hash is kept in the receipt.
	// The same Key with another Payload or other scopes is [fence.KeyReused].
	Payload string
}

// Do runs change in a new transaction if the fence allows it, and commits.
// Applied is false, with no error, if the key's receipt exists. Change must not
// commit or roll back. A rejection is recorded in the file, from where it reaches
// Picket's events.
func Do(ctx context.Context, db *sql.DB, w Write, change func(*sql.Tx) error) (applied bool, err error) {
	return attempt{Write: w, change: change}.commit(ctx, db)
}

// DoTx is [Do] inside your transaction, which you then commit. On an error it
// has undone what change did. Protected tables can be written only during
// change, and calls do not nest. A rejection is not recorded, since your
// rollback would erase it.
func DoTx(ctx context.Context, tx *sql.Tx, w Write, change func(*sql.Tx) error) (applied bool, err error) {
	return attempt{Write: w, change: change}.run(ctx, tx)
}

// Apply executes an approved request, once, in a new transaction. It runs the
// request's SQL itself, so that nothing else is written under the approval.
// Applied is false, with no error, if the action's receipt exists.
func Apply(ctx context.Context, db *sql.DB, grant fence.Grant, request fence.Request) (applied bool, err error) {
	a, err := approved(ctx, grant, request)
	if err != nil {
		return false, err
	}
	return a.commit(ctx, db)
}

// ApplyTx is [Apply] inside your transaction, as [DoTx] is to [Do].
func ApplyTx(ctx context.Context, tx *sql.Tx, grant fence.Grant, request fence.Request) (applied bool, err error) {
	a, err := approved(ctx, grant, request)
	if err != nil {
		return false, err
	}
	return a.run(ctx, tx)
}

// Statement is one INSERT, UPDATE, DELETE or REPLACE to be approved.
type Statement struct {
	SQL string
	// Args are nil, booleans, strings, integers or floats.
	Args []any
	// Rows, if above zero, is how many rows it must change. Any other number is
	// [fence.PreconditionFailed].
	Rows int64
}

// Request returns the request that an approver records to allow the statement
// at the named target, on rows in scope.
func (s Statement) Request(target string, scope fence.Scope) (fence.Request, error) {
	body := layout.Statement{SQL: s.SQL, Args: s.Args}
	if s.Rows != 0 {
		body.Rows = &s.Rows
	}
	for i, arg := range s.Args {
		if _, ok := arg.([]byte); ok { // JSON would turn it into text
			return fence.Request{}, fence.Errorf(fence.Invalid, "args[%d] is a blob; pass it in hex and use unhex(?)", i)
		}
	}
	text, err := json.Marshal(body)
	if err != nil {
		return fence.Request{}, fence.Errorf(fence.Invalid, "args: %v", err)
	}
	request := fence.Request{Target: target, Method: layout.Method, Path: string(scope), ContentType: wire.JSON, Body: string(text)}
	_, _, err = layout.ParseRequest(request)
	return request, err
}

func approved(ctx context.Context, grant fence.Grant, request fence.Request) (attempt, error) {
	scope, statement, err := layout.ParseRequest(request)
	return attempt{Write: Write{Grant: grant, Scope: scope, Payload: request.Body}, request: &request, change: func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, statement.SQL, statement.Args...)
		if err != nil || statement.Rows == nil {
			return err
		}
		rows, err := result.RowsAffected()
		if err == nil && rows != *statement.Rows {
			return fence.Errorf(fence.PreconditionFailed, "The approved statement must change %d rows and would change %d. Nothing was changed.", *statement.Rows, rows)
		}
		return err
	}}, err
}

func (a attempt) commit(ctx context.Context, db *sql.DB) (bool, error) {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return false, unavailable("begin a transaction", err)
	}
	defer func() { _ = tx.Rollback() }()
	applied, err := a.run(ctx, tx)
	switch {
	case err == nil:
		if err := tx.Commit(); err != nil {
			return false, unavailable("commit", err)
		}
	case errors.Is(err, errEnded) && ctx.Err() == nil:
		_ = tx.Rollback()
		_, _ = db.ExecContext(ctx, endSession) // otherwise the server's next poll does it
	case errors.As(err, new(refusal)):
		// The change is undone, so the record is all that commits. It is a courtesy:
		// the rejection stands without it.
		if a.record(ctx, tx, fence.CodeOf(err)) == nil {
			_ = tx.Commit()
		}
	}
	return applied, err
}
