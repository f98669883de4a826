package demo

import (
	"os"
	"path/filepath"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

const witnessFile = "data.witness"

// backUp copies the stopped server's data folder and witness.
func (s *stage) backUp() {
	must(s.stop())
	must(os.CopyFS(s.path("backup/data"), os.DirFS(s.path("data"))))
	s.copy(witnessFile, "backup/"+witnessFile)
	s.start()
}

// restore leaves the server stopped. It keeps the history that is about to be lost.
func (s *stage) restore(withWitness bool) {
	s.export("events-before-restore.jsonl")
	must(s.stop())
	must(os.Rename(s.path("data"), s.path("data-before-restore")))
	must(os.CopyFS(s.path("data"), os.DirFS(s.path("backup/data"))))
	if withWitness {
		s.copy("backup/"+witnessFile, witnessFile)
	}
}

func (s *stage) copy(from, to string) {
	must(os.WriteFile(s.path(to), got(os.ReadFile(s.path(from))), 0o600))
}

func (s *stage) seal() string {
	if seal := got(s.operator.Status(s.ctx)).Seal; seal != nil {
		return "sealed: " + seal.Cause
	}
	return ""
}

// addSettings makes a protected SQLite table in the folder, and returns the request that changes it.
func (s *stage) addSettings(file string) fence.Request {
	must(os.Mkdir(filepath.Dir(file), 0o700))
	must(os.WriteFile(file, nil, 0o600))
	db := got(sqlite.Connect(file))
	defer db.Close()
	got(db.ExecContext(s.ctx, `PRAGMA journal_mode = WAL;
		CREATE TABLE settings (name TEXT PRIMARY KEY, days INTEGER); INSERT INTO settings VALUES ('retention', 30)`))
	got(s.operator.AddTarget(s.ctx, wire.TargetRequest{Name: "settings", TargetSource: wire.TargetSource{URL: "sqlite:" + file}}))
	got(s.operator.Protect(s.ctx, "settings", wire.ProtectRequest{Resource: "settings", Scope: "settings/{name}"}))
	return got(sqlitefence.Statement{SQL: `UPDATE settings SET days = 45 WHERE name = 'retention' AND days = 30`, Rows: 1}.Request("settings", retention))
}

func (s *stage) days(file string) (days string) {
	db := got(sqlite.Connect(file))
	defer db.Close()
	must(db.QueryRowContext(s.ctx, `SELECT days || ' days' FROM settings`).Scan(&days))
	return days
}

func restoredLedger(s *stage) {
	near, far := s.path("target"), s.path("out-of-reach")
	a := s.worker("agent-a")
	request := s.addSettings(filepath.Join(near, "settings.db"))
	s.approve("retention-45", "", request)
	s.backUp()
	s.activate(a, "retention-45")
	s.expect("After the backup A claims the change; a hold follows", "containment "+s.hold(retention).Containment, "containment "+wire.Full)

	s.restore(true)
	must(os.Rename(near, far))
	s.start()
	claim := a.try(order{Claim: "retention-45"})
	s.summary.RestoredLedgerAcceptedClaim = claim.accepted()
	s.expect("Cut off from the target, the old ledger gets A's claim", claim.String(), accepted)

	// The old ledger can open no grant at a target that it cannot reach, so A
	// brings the one it has for this very request.
	file := filepath.Join(far, "settings.db")
	work := a.try(order{SQL: &request, File: file})
	s.summary.HeldReceiverAcceptedRestoredWork = work.accepted()
	s.expect("A takes the change to the target", work.String()+", "+s.days(file), rejected(fence.ReceiverHeld)+", 30 days")

	must(os.Rename(far, near))
	s.await(func() bool { return s.seal() != "" })
	s.expect("The old ledger reaches the target", s.seal(), "sealed: "+wire.SealTargetAhead)
}

// reviveGrant ends A's grant with a hold, restores a backup from before the
// hold, and has A use the grant again.
func (s *stage) reviveGrant(withWitness bool) answer {
	a := s.worker("agent-a")
	a.do(acquire(retention, ""))
	a.do(put(retention, thirtyDays))
	s.backUp()
	s.hold(retention)
	s.expect("A writes after a hold", a.try(put(retention, fortyFiveDays)).String(), rejected(fence.ReceiverHeld))
	s.restore(withWitness)
	s.start()
	return a.try(put(retention, fortyFiveDays))
}

const afterRestore = "A writes once a backup from before the hold is restored"

func restoredWithWitness(s *stage) {
	write := s.reviveGrant(true)
	s.summary.RestoredReceiverCopyAcceptedOldGrant = write.accepted()
	s.expect(afterRestore, write.String(), accepted)
	s.say("So keep the witness out of the backup: on another volume, etcd or PostgreSQL.")
}

func witnessedRestore(s *stage) {
	write := s.reviveGrant(false)
	s.summary.WitnessedRestoreAcceptedOldGrant = write.accepted()
	s.expect(afterRestore, write.String(), rejected(fence.ReceiverSealed))
}
