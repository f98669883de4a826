package sqlite_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

func TestALargeInstallThatFailsKeepsItsClosingsAndItsProgress(t *testing.T) {
	f, d := fenced(t)
	entries := make([]fence.Entry, target.StepSize+2)
	for i := range entries {
		entries[i] = fence.Entry{Epoch: fence.Epoch(i + 1), Scope: fence.Scope(fmt.Sprint(`drafts/"é<`, i)), Executor: "agent"}
	}
	install := func(to fence.Epoch, open []fence.Entry) error {
		at := got(d.Observe(t.Context(), target.Watch{}))
		_, err := d.Install(t.Context(), target.Batch{From: at.Position, Boot: at.Boot, To: fence.Position{Epoch: to}, Reset: true, Unseal: true, Open: open})
		return err
	}
	want := func(state string) {
		t.Helper()
		if found := f.text(t, `SELECT (SELECT epoch FROM picket_state) || ': ' || min(epoch) || ' to ' || max(epoch) FROM picket_grants`); found != state {
			t.Fatalf("the position and the open grants are %s, want %s", found, state)
		}
	}
	refuse := func(condition string) {
		f.exec(t, `DROP TRIGGER IF EXISTS fault; CREATE TRIGGER fault BEFORE INSERT ON picket_grants WHEN `+condition+` BEGIN SELECT RAISE(ABORT, 'fault'); END`)
	}
	must(t, install(1, entries[:1]))
	refuse("NEW.epoch = 5002")
	if install(2, entries[1:]) == nil {
		t.Fatal("the last grant was opened")
	}
	want("1: 2 to 5001")
	refuse("NEW.epoch < 5002") // what is done is not done again
	must(t, install(2, entries[1:]))
	want("2: 2 to 5002")
	if scope := f.text(t, `SELECT scope FROM picket_grants WHERE epoch = 2`); scope != string(entries[1].Scope) {
		t.Fatalf("the scope is %s", scope)
	}
}

func TestASealOutwaitsAnInstall(t *testing.T) {
	f, d := fenced(t)
	tx := got(f.open(t).Begin())
	got(tx.Exec(`UPDATE picket_state SET epoch = 7`))
	sealed := make(chan error, 1)
	go func() { sealed <- d.Seal(t.Context(), "emergency") }()
	// The lock stays until two ordinary writes in a row have given up on it.
	for range 2 {
		if d.Unprotect(t.Context(), drafts) == nil {
			t.Fatal("the file was not locked")
		}
	}
	must(t, tx.Commit())
	must(t, <-sealed)
	if seal := got(d.Observe(t.Context(), target.Watch{})).Seal; seal != target.Closed {
		t.Fatalf("the seal is %q", seal)
	}
}

func TestPruningReceiptsTakesEveryStretchOfKeys(t *testing.T) {
	f, d := fenced(t)
	f.exec(t, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
		INSERT INTO picket_receipts SELECT 'key' || (i / 3), 'drafts/' || i, '', 'drafts/' || i, i, 'agent', i % 2 * 10, '' FROM n;
		INSERT INTO picket_grants VALUES (2, 'drafts/2', '{}')`)
	if n := got(d.(target.Pruner).PruneReceipts(t.Context(), time.UnixMicro(5))); n != 5999 {
		t.Fatalf("pruned %d, want the 6,000 old ones less that of the open grant", n)
	}
}
