package sqlitefence

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/wire"
)

// endSession takes the write lock even when it deletes nothing.
const endSession = `DELETE FROM main.picket_session`

var errEnded = errors.New("the transaction ended inside a fenced change, which must neither commit nor roll back")

// refusal marks a rejection by this file's fence, as opposed to one that a
// change brought back from some other receiver.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

type attempt struct {
	Write
	// scopes are Scope and Also, once they are parsed.
	scopes  []fence.Scope
	request *fence.Request
	change  func(*sql.Tx) error
}

func unavailable(doing string, err error) error {
	advice := ""
	if strings.Contains(err.Error(), "no such table") {
		advice = "; add this file with: picket target add NAME sqlite:PATH"
	}
	return fmt.Errorf("%w: sqlitefence cannot %s: %w%s", fence.Unavailable, doing, err, advice)
}

func (w Write) parseScopes() (scopes []fence.Scope, err error) {
	if w.Also.Len() >= fence.MaxGrantScopes {
		return nil, fence.Errorf(fence.Invalid, "the write names %d scopes; the limit is %d", 1+w.Also.Len(), fence.MaxGrantScopes)
	}
	for _, scope := range w.Also.After(w.Scope) {
		if scope, err = fence.ParseScope(string(scope)); err != nil {
			return nil, err
		}
		if !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes, nil
}

// parameters returns the placeholders and the arguments for a list that is not empty.
func parameters(scopes []fence.Scope) (marks string, args []any) {
	for _, scope := range scopes {
		args = append(args, string(scope))
	}
	return "?" + strings.Repeat(", ?", len(scopes)-1), args
}

func (a attempt) run(ctx context.Context, tx *sql.Tx) (applied bool, err error) {
	if a.scopes, err = a.parseScopes(); err != nil {
		return false, err
	}
	a.Scope = a.scopes[0]
	if len(a.Key) > MaxKeyBytes {
		return false, fence.Errorf(fence.Invalid, "key is %d bytes long; the limit is %d", len(a.Key), MaxKeyBytes)
	}
	// The lock comes first: a snapshot from before a hold cannot get it.
	if _, err := tx.ExecContext(ctx, endSession); err != nil {
		return false, unavailable("take the write lock", err)
	}
	state, err := a.read(ctx, tx)
	if err != nil {
		return false, unavailable("read the fence", err)
	}
	if err := a.check(state); err != nil {
		return a.refused(ctx, tx, err)
	}
	if a.request != nil {
		if state.Open.Request == nil {
			return false, refusal{fence.Errorf(fence.RequestMismatch, "This grant is not that of an approved action. Acquire with the action's claim.")}
		}
		a.Key = state.Open.Action
	}
	if done, err := a.receipted(ctx, tx, state.Open); done || err != nil {
		return false, err
	}
	err = a.session(ctx, tx, "", func() error {
		// The receipt goes first: if SQLite rolls back by itself during the change,
		// it goes too, and is not committed on its own afterwards.
		if err := a.keepReceipt(ctx, tx, state.Open); err != nil {
			return unavailable("keep the receipt", err)
		}
		if err := a.change(tx); err != nil {
			return err
		}
		return a.check(state) // the lifetime may have ended meanwhile
	})
	return err == nil, err
}

func (a attempt) check(state fence.State) error {
	attempt := fence.Attempt{Grant: a.Grant, Request: a.request}
	if state.Open != nil {
		attempt.Executor = state.Open.Executor // SQLite has no identities
	}
	for _, attempt.Scope = range a.scopes {
		if err := fence.Check(state, attempt, time.Now()); err != nil {
			return refusal{err}
		}
	}
	return nil
}

func (a attempt) read(ctx context.Context, tx *sql.Tx) (state fence.State, err error) {
	file, err := layout.ReadState(ctx, tx)
	if err != nil {
		return state, err
	}
	state.Sealed = file.Seal != "" || file.Copied()
	var covering []fence.Scope
	for _, scope := range a.scopes {
		covering = slices.AppendSeq(covering, scope.Lineage())
	}
	marks, args := parameters(covering)
	var entry sql.NullString
	err = tx.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM main.picket_holds WHERE scope IN (`+marks+`)),
		(SELECT entry FROM main.picket_grants WHERE epoch = ?)`, append(args, int64(a.Grant.Epoch()))...).Scan(&state.Held, &entry)
	if err != nil || !entry.Valid {
		return state, err
	}
	return state, json.Unmarshal([]byte(entry.String), &state.Open)
}

// refused lets a rejected change run where every table in its scopes is only
// observed. The triggers record it, and any enforcing one still rejects it.
func (a attempt) refused(ctx context.Context, tx *sql.Tx, rejection error) (bool, error) {
	var tables, observed int
	_, args := parameters(a.scopes)
	err := tx.QueryRowContext(ctx, `SELECT count(*), count(CASE WHEN mode = ? THEN 1 END)
		FROM main.picket_protections, (SELECT ? AS scope`+strings.Repeat(" UNION ALL SELECT ?", len(args)-1)+`)
		WHERE '/' IN (prefix, scope) OR instr(scope || '/', prefix || '/') = 1 OR instr(prefix, scope || '/') = 1`,
		append([]any{wire.Observe}, args...)...).Scan(&tables, &observed)
	code := fence.CodeOf(rejection)
	if err == nil && tables == 0 && code == fence.StaleOrUnknownEpoch {
		return false, refusal{fence.Errorf(code, "No protected table of this file has rows in %s, so no grant there is open in it. See: picket protect", a.Scope)}
	}
	if err != nil || tables == 0 || observed < tables || a.request != nil {
		return false, rejection
	}
	owner := &fence.Entry{Epoch: a.Grant.Epoch(), Scope: a.Scope}
	if done, err := a.receipted(ctx, tx, owner); done || err != nil {
		return false, err
	}
	err = a.session(ctx, tx, code, func() error {
		if err := a.keepReceipt(ctx, tx, owner); err != nil {
			return unavailable("keep the receipt", err)
		}
		return a.change(tx)
	})
	return err == nil, err
}

// session opens the protected tables to do, and closes them again whatever
// happens, a panic included, so that the opening is never committed.
func (a attempt) session(ctx context.Context, tx *sql.Tx, observed fence.Code, do func() error) (err error) {
	if _, err := tx.ExecContext(ctx, `SAVEPOINT picket`); err != nil {
		return unavailable("set a savepoint", err)
	}
	finish := `ROLLBACK TO picket`
	defer func() {
		for _, statement := range []string{finish, `RELEASE picket`} {
			if _, failed := tx.ExecContext(context.WithoutCancel(ctx), statement); failed != nil {
				_ = tx.Rollback()
				err = errors.Join(err, ctx.Err(), fmt.Errorf("%w: %w", errEnded, failed))
				return
			}
		}
	}()

	for _, scope := range a.scopes {
		values := make([]any, 4+fence.MaxScopeSegments)
		segments := strings.FieldsFunc(string(scope), func(r rune) bool { return r == '/' })
		copy(values, []any{int64(a.Grant.Epoch()), string(scope), string(observed), len(segments)})
		for i, segment := range segments {
			values[4+i] = layout.Value(segment)
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO main.picket_session VALUES (?`+strings.Repeat(", ?", len(values)-1)+`)`, values...); err != nil {
			return unavailable("open the protected tables", err)
		}
	}
	if err = do(); err == nil {
		finish = endSession
	} else if raised := layout.Rejection(err); fence.CodeOf(err) == "" && fence.CodeOf(raised) != "" {
		err = refusal{raised}
	}
	return err
}

func (a attempt) record(ctx context.Context, tx *sql.Tx, code fence.Code) error {
	scope, err := fence.ParseScope(string(a.Scope))
	if err != nil {
		return err
	}
	insert, trim := layout.RecordRejection(`?, ?, ?, '', 0`)
	if _, err = tx.ExecContext(ctx, insert, string(code), int64(a.Grant.Epoch()), string(scope)); err == nil {
		_, err = tx.ExecContext(ctx, trim)
	}
	return err
}
