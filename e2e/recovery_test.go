//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// realWitness is a witness and what can befall it.
type realWitness struct {
	location          string
	stop, start, lose func()
}

var witnesses = map[string]func(*testing.T) realWitness{"file": fileWitness, "etcd": etcdWitness, "postgres": postgresWitness}

// A link to itself, in the lock's place, makes the file system answer with an error.
func fileWitness(t *testing.T) realWitness {
	path := t.TempDir() + "/witness"
	return realWitness{
		location: path,
		stop: func() {
			testserver.Check(t, os.Symlink(path+".lock", path+".loop"))
			testserver.Check(t, os.Rename(path+".loop", path+".lock"))
		},
		start: func() { testserver.Check(t, os.Remove(path+".lock")) },
		lose:  func() { testserver.Check(t, os.Remove(path)) },
	}
}

func etcdWitness(t *testing.T) realWitness {
	s := testserver.Etcd(t)
	return realWitness{
		location: "etcd://" + s.Addr + "/picket/witness",
		stop:     s.Stop,
		start:    func() { s.Start(t) },
		lose: func() {
			body, _ := json.Marshal(map[string][]byte{"key": []byte("/picket/witness")})
			_, _, err := testserver.Fetch(nil, "POST", s.URL+"/v3/kv/deleterange", nil, bytes.NewReader(body))
			testserver.Check(t, err)
		},
	}
}

func postgresWitness(t *testing.T) realWitness {
	s := testserver.Postgres(t)
	return realWitness{
		location: s.URL("postgres", "postgres"),
		stop:     s.Crash,
		start:    func() { s.Start(t) },
		lose:     func() { s.SQL(t, "postgres", "DROP TABLE picket_witness") },
	}
}

func TestRecoveryWithEachWitness(t *testing.T) {
	slow(t)
	stories := map[string]func(*site, realWitness){
		"restore": restoredFolder, "outage": witnessOutage, "loss": witnessLoss, "clone": runningClone,
	}
	for kind, start := range witnesses {
		for name, story := range stories {
			t.Run(kind+"/"+name, func(t *testing.T) {
				t.Parallel()
				w := start(t)
				story(newSite(t, w.location), w)
			})
		}
	}
}

// snapshot copies a folder across an ordinary restart, which needs no person and keeps the grant.
func (s *site) snapshot(dir string, live wire.Lease) string {
	s.t.Helper()
	s.Stop(s.t)
	copied := copyOf(s.t, dir)
	s.Start(s.t)
	s.want("writing after a restart", s.write(live), nil)
	return copied
}

func (s *site) restore(dir, snapshot string) {
	s.t.Helper()
	s.Stop(s.t)
	replaceDir(s.t, dir, snapshot)
	s.Start(s.t)
}

// Dir stands for the whole machine, and the witness is outside it.
func restoredFolder(s *site, _ realWitness) {
	old := s.acquire("drafts/17")
	snapshot := s.snapshot(s.Dir, old)
	hold := s.hold(old)
	s.restore(s.Dir, snapshot)
	s.sealed(wire.SealWitnessAhead, old)
	s.Stop(s.t)
	s.Start(s.t)
	s.sealed(wire.SealWitnessAhead, old)
	s.admit(old, hold.Epoch)
}

// The documented limit of the default witness. If this test fails, the docs can claim more.
func TestCounterexampleAWitnessRestoredWithItsLedgerAcceptsTheOldGrant(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	old := s.acquire("drafts/17")
	machine := s.snapshot(s.Dir, old)
	s.hold(old)
	s.restore(s.Dir, machine)
	s.want("the old grant on the restored machine", s.write(old), nil)
}

func TestManualAdmissionClosesThatCounterexample(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	old := s.acquire("drafts/17")
	machine := s.snapshot(s.Dir, old)
	hold := s.hold(old)
	s.Stop(t)
	replaceDir(t, s.Dir, machine)
	s.Start(t, "--admit", "manual")
	s.sealed(wire.SealManual, old)
	s.admit(old, hold.Epoch)
}

func witnessOutage(s *site, w realWitness) {
	held, bystander := s.acquire("drafts/17"), s.acquire("drafts/18")
	w.stop()
	testserver.Eventually(s.t, "the outage to show", func() bool { return s.status().WitnessError != "" })
	_, err := s.tryAcquire("drafts/19")
	s.want("acquiring in the outage", err, fence.Unavailable)
	s.Expect(s.t, 3, "hold", "drafts/17", "--reason", "it misbehaves")
	s.want("writing in the outage", s.write(held), fence.Unavailable)
	_, err = s.worker.Renew(s.t.Context(), wire.GrantRequest{Scope: "drafts/17", Grant: held.Grant})
	s.want("renewing under the partial hold", err, fence.ReceiverHeld)

	w.start()
	testserver.Eventually(s.t, "full containment", func() bool {
		scope, err := s.admin.Scope(s.t.Context(), "drafts/17")
		return err == nil && len(scope.Holds) == 1 && scope.Holds[0].Containment == "full" && s.Ready()
	})
	s.want("writing under the hold", s.write(held), fence.ReceiverHeld)
	s.want("the bystander's write", s.write(bystander), nil)
	s.acquire("drafts/19")
}

func witnessLoss(s *site, w realWitness) {
	old := s.acquire("drafts/17")
	s.Stop(s.t)
	w.lose()
	s.Start(s.t)
	s.sealed(wire.SealWitnessMissing, old)
	s.admit(old, fence.Epoch(time.Now().UnixMicro()))

	live := s.acquire("drafts/18")
	s.snapshot(s.Data, live) // the new witness vouches for the next start
	w.lose()
	testserver.Eventually(s.t, "the running server to seal", func() bool { return s.status().Seal != nil })
	s.sealed(wire.SealWitnessMissing, live)
}

func (s *site) cloneOf(data string) *site {
	clone := testserver.NewPicket(s.t, s.Witness)
	clone.Token = s.Token
	replaceDir(s.t, clone.Data, data)
	return siteAt(s.t, clone, s.workerToken)
}

// refusesToServe shows that picket serve exits with 1 and says why.
func (s *site) refusesToServe(says string, flags ...string) {
	s.t.Helper()
	_, stderr := s.Expect(s.t, 1, s.Serve(flags...).Args[1:]...)
	testserver.Contains(s.t, stderr, says)
}

func runningClone(s *site, _ realWitness) {
	old := s.acquire("drafts/17")
	clone := s.cloneOf(s.snapshot(s.Data, old))
	clone.refusesToServe("another server holds the witness")
	s.want("writing at the original", s.write(old), nil)
	s.hold(old)

	s.Stop(s.t)
	clone.Start(s.t)
	clone.sealed(wire.SealWitnessAhead, old)
}

func TestAPausedServerWakesToFindThatACloneHasTheWitness(t *testing.T) {
	slow(t)
	for _, kind := range []string{"etcd", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, witnesses[kind](t).location)
			old := s.acquire("drafts/17")
			clone := s.cloneOf(s.snapshot(s.Data, old))
			issued := s.status().Epoch
			testserver.Check(t, s.Process.Signal(syscall.SIGSTOP))
			clone.Start(t)
			if clone.status().Seal == nil { // the witness had not seen the last write yet
				clone.hold(old)
			} else {
				clone.admit(old, issued)
			}
			testserver.Check(t, s.Process.Signal(syscall.SIGCONT))
			testserver.Fails(t, s.write(old)) // its successor has ended that grant
			if _, err := s.tryAcquire("drafts/18"); err == nil {
				t.Error("the woken server granted")
			}
			clone.acquire("drafts/18")
		})
	}
}

func TestATokenMadeOfflineAdmitsASealedLedger(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	old := s.acquire("drafts/17")
	snapshot := s.snapshot(s.Data, old)
	hold := s.hold(old)
	create := []string{"token", "create", "rescue", "--role", "recovery", "--role", "operator", "--data", s.Data}
	_, stderr := s.Expect(t, 1, create...)
	testserver.Contains(t, stderr, "another server")
	s.Stop(t)
	replaceDir(t, s.Data, snapshot)
	var rescue wire.Token
	s.Token = ""
	s.JSON(t, &rescue, create...)
	s.Token = rescue.Token
	s.Start(t)
	s.sealed(wire.SealWitnessAhead, old)
	s.admit(old, hold.Epoch)
}

func TestALostDataFolderIsNeverMadeAgain(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	s.Stop(t)
	testserver.Check(t, os.RemoveAll(s.Data))
	s.refusesToServe("backup")
	s.refusesToServe("backup", "--init")
	_, err := os.Stat(s.Data + "/ledger.db")
	testserver.Is(t, err, os.ErrNotExist)
}
