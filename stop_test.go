package picket_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func wrapped(err error) error {
	for range 20 {
		err = fmt.Errorf("a run: %w", errors.Join(context.Canceled, fmt.Errorf("a tool: %w", err)))
	}
	return err
}

func TestAReasonToStopIsFoundAtAnyDepth(t *testing.T) {
	const denied = `configmaps "limits" is forbidden: ValidatingAdmissionPolicy 'picket-0a' with binding 'picket-0a' denied request: picket: receiver_held: Stop.`
	for _, c := range []struct{ err, want error }{
		{&picket.Error{Code: fence.EpochMoved}, fence.EpochMoved},
		{fence.Errorf(fence.OverBudget, "as pgfence returns it"), picket.ErrFenced},
		{&pgconn.PgError{Severity: "ERROR", Code: "PK403", Message: "picket: receiver_held: Stop."}, picket.ErrHeld},
		{errors.New(denied), picket.ErrHeld},
		{&picket.Error{Code: fence.Unavailable, OutcomeUnknown: true}, picket.ErrOutcomeUnknown},
		{&picket.Error{Code: fence.Unreconciled}, fence.Unreconciled},
		{errors.Join(&picket.Error{Code: fence.ScopeBusy}, fence.ReceiverHeld), picket.ErrHeld},
		{nil, nil},
		{&picket.Error{Code: fence.ScopeBusy}, nil},
		{&pgconn.PgError{Severity: "ERROR", Code: "PK503", Message: "picket: receiver_sealed: Wait."}, nil},
		{&pgconn.PgError{Severity: "ERROR", Code: "P0001", Message: "picket: receiver_held: a title that a user typed."}, nil},
	} {
		if got := picket.StopReason(wrapped(c.err)); !errors.Is(got, c.want) {
			t.Errorf("%v: got %v, want %v", c.err, got, c.want)
		}
	}
}

func TestSQLitesOwnErrorIsAReasonToStop(t *testing.T) {
	admin, path := pickettest.Start(t).Admin(), filepath.Join(t.TempDir(), "shop.db")
	db := ok(sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)"))(t)
	defer db.Close()
	ok(db.Exec("CREATE TABLE drafts (id INTEGER PRIMARY KEY); INSERT INTO drafts VALUES (1)"))(t)
	ok(admin.AddTarget(t.Context(), wire.TargetRequest{Name: "shop", TargetSource: wire.TargetSource{URL: "sqlite:" + path}}))(t)
	ok(admin.Protect(t.Context(), "shop", wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{id}"}))(t)
	_, err := db.Exec("DELETE FROM drafts")
	equal(t, fence.CodeOf(picket.StopReason(wrapped(err))), fence.GrantRequired)
}
