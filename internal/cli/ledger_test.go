package cli_test

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/cli"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/ledger"
	lt "github.com/picket/picket/internal/ledger/ledgertest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// ledgerMove expects an exit code and a phrase, and returns all that was printed.
func ledgerMove(t *testing.T, code int, phrase string, args ...string) string {
	t.Helper()
	var out bytes.Buffer
	got := cli.Run(t.Context(), append([]string{"ledger", "move"}, args...), strings.NewReader(""), &out, &out)
	if got != code || !strings.Contains(out.String(), phrase) || strings.Contains(out.String(), "hunter2") {
		t.Fatalf("exit code %d, want %d with %q and no password:\n%s", got, code, phrase, &out)
	}
	return out.String()
}

func TestLedgerMoveKeepsGrantsReceiptsAndHolds(t *testing.T) {
	ctx, pg := t.Context(), testserver.Postgres(t)
	url := pg.URL("postgres", pg.NewDatabase(t))
	url = strings.Replace(url, "postgres@", "postgres:hunter2@", 1)
	s := daemontest.Start(t, daemontest.Options{})
	acquire := func(scope string) wire.Write {
		lease, err := s.Worker("agent-a").AcquireGrant(ctx, wire.AcquireRequest{Scope: scope, RequestID: scope, TTLMs: 3_600_000})
		lt.OK(t, err)
		return wire.Write{Method: "PUT", Path: scope, Body: "1.50", Grant: lease.Grant, Key: "first"}
	}
	open, held := acquire("open"), acquire("held")
	write := func(key, status string, revision int64) {
		t.Helper()
		open.Key = key
		written, err := s.Worker("agent-a").Write(ctx, open)
		lt.OK(t, err)
		testserver.Equal(t, "write", written, wire.Written{Status: status, Path: "open", Revision: revision})
		_, err = s.Worker("agent-a").Write(ctx, held)
		lt.Is(t, err, fence.ReceiverHeld)
	}
	_, err := s.Client().Hold(ctx, wire.HoldRequest{Scope: "held", Reason: "before the move"})
	lt.OK(t, err)
	write("first", wire.Applied, 1)

	ledgerMove(t, 1, "stop every server", s.Data, url)
	s.Stop()
	ledgerMove(t, 2, "two different places", s.Data, s.Data)
	ledgerMove(t, 1, "no ledger", t.TempDir(), url)
	ledgerMove(t, 1, "malformed", s.Data, "host=127.0.0.1 password=hunter2")
	ledgerMove(t, 0, "1 revision and 1 receipt", s.Data, url)
	lt.Is(t, s.TryStart(), ledger.ErrMoved, "it went to postgres://127.0.0.1")

	s.Config.Store = daemon.Store{Ledger: url, Witness: s.Witness, Backends: backends.All()}
	s.Start()
	write("first", wire.AlreadyApplied, 1)
	write("second", wire.Applied, 2)
	s.Stop()

	ledgerMove(t, 1, "empty destination", url, s.Data)
	back := filepath.Join(t.TempDir(), "back")
	var result ledger.Contents
	lt.OK(t, json.Unmarshal([]byte(ledgerMove(t, 0, `"to"`, url, back, "--json")), &result))
	testserver.Equal(t, "revisions", result.Revisions, 2)
	lt.Is(t, s.TryStart(), ledger.ErrMoved, back)
	s.Config.Store = daemon.Store{Data: back, Witness: s.Witness}
	s.Start()
	write("third", wire.Applied, 3)
}
