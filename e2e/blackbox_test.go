//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var rounds = flag.Int("rounds", 1, "how often TestLostUpdates goes through its faults")

const (
	workerCount = 5
	// calm is the number of acknowledged updates between faults.
	calm       = 20
	listsTable = "CREATE TABLE lists (id int PRIMARY KEY, items text[]); INSERT INTO lists VALUES (1, '{" + firstID + "}'); " +
		"GRANT SELECT, UPDATE ON lists TO PUBLIC"
)

// TestLostUpdates runs one workload and one list of faults under Picket, and under a lock alone.
func TestLostUpdates(t *testing.T) {
	slow(t)
	// Side by side whatever -parallel says, since they mostly wait for leases to end.
	var runs sync.WaitGroup
	defer runs.Wait()
	for name, start := range map[string]func(*testing.T) system{"documents": fencedDocuments, "postgres": fencedTable} {
		runs.Go(func() {
			t.Run(name, func(t *testing.T) {
				if v, stale := runFaults(t, start(t)); v.result != porcupine.Ok || v.lost > 0 || stale[applied] > 0 || stale[refused] == 0 {
					t.Error("want a linearizable history, nothing lost, and the stale writes rejected")
				}
			})
		})
	}
	t.Run("etcd-lock", func(t *testing.T) {
		if v, _ := runFaults(t, lockedTable(t)); v.result != porcupine.Illegal || v.lost == 0 {
			t.Error("the faults cost an unfenced writer nothing, so they prove nothing about Picket")
		}
	})
}

// system is what the workers use, and its lock server.
type system struct {
	setup
	process func() *testserver.Process
	start   func()
}

func (s *site) system(database string) system {
	return system{
		setup:   setup{Picket: s.URL, Token: s.workerToken, Database: database},
		process: func() *testserver.Process { return s.Process },
		start:   func() { s.Start(s.t) },
	}
}

func fencedDocuments(t *testing.T) system {
	s := newSite(t, "")
	lease := s.acquire(listScope)
	_, err := s.worker.Write(t.Context(), putList(lease.Grant, []string{firstID}))
	testserver.Check(t, err)
	_, err = s.worker.Release(t.Context(), wire.GrantRequest{Scope: listScope, Grant: lease.Grant})
	testserver.Check(t, err)
	return s.system("")
}

func fencedTable(t *testing.T) system {
	s := newSite(t, "")
	return s.system(s.protectTable("lists", "lists/{id}", listsTable))
}

func lockedTable(t *testing.T) system {
	etcd, db := testserver.Etcd(t), testserver.SharedPostgres(t)
	database := db.NewDatabase(t)
	db.SQL(t, database, listsTable)
	return system{
		setup:   setup{Etcd: etcd.URL, Database: db.URL("postgres", database)},
		process: func() *testserver.Process { return etcd.Process },
		start:   func() { etcd.Start(t) },
	}
}

// runFaults returns the verdict, and the outcomes of the writes that were sent after a successor had the lock.
func runFaults(t *testing.T, s system) (verdict, map[string]int) {
	r := &run{t: t, system: s, began: time.Now(), lines: make(chan line, 64), index: map[string]int{}, stale: map[string]int{}}
	for range workerCount {
		r.startWorker()
	}
	faults := []func(holder line){r.pausePastAWrite, r.pausePastARead, r.pauseOverACrash, r.killWorker, r.killServer, r.pauseServer}
	for range *rounds {
		for _, fault := range faults {
			r.calm()
			fault(r.until(line.hasRead))
		}
	}
	r.calm()
	for _, w := range r.workers {
		w.Kill()
	}

	c, err := s.connect()
	testserver.Check(t, err)
	defer c.close()
	final, err := c.read(t.Context())
	testserver.Check(t, err)
	v := judge(r.updates, final)
	t.Logf("%d faults; writes %v; of them stale %v; acknowledged and lost %d; porcupine %s", *rounds*len(faults), v.outcomes, r.stale, v.lost, v.result)
	return v, r.stale
}

// Each fault begins with a worker that has the lock, has read, and is about to write.

// pausePastAWrite wakes the holder after its successor has written.
func (r *run) pausePastAWrite(holder line) {
	r.signal(holder.from.Process, syscall.SIGSTOP)
	r.until(func(l line) bool { return l.Turn > holder.Turn && l.Outcome == applied })
	r.wake(holder)
}

// pausePastARead wakes it between its successor's read and write, where a check of the highest token seen would pass it.
func (r *run) pausePastARead(holder line) {
	r.signal(holder.from.Process, syscall.SIGSTOP)
	successor := r.until(func(l line) bool { return l.Turn > holder.Turn && l.hasRead() })
	r.wake(holder)
	r.proceed(successor)
}

func (r *run) pauseOverACrash(holder line) {
	r.signal(holder.from.Process, syscall.SIGSTOP)
	r.process().Kill()
	r.start()
	r.pausePastAWrite(holder)
}

func (r *run) killWorker(holder line) {
	r.duringWrite(holder)
	holder.from.Kill()
	r.startWorker()
}

func (r *run) killServer(holder line) {
	r.duringWrite(holder)
	r.process().Kill()
	r.start()
}

func (r *run) pauseServer(holder line) {
	r.duringWrite(holder)
	r.signal(r.process(), syscall.SIGSTOP)
	time.Sleep(leaseTerm + leaseTerm/4) // the fault itself: every lease runs out
	r.signal(r.process(), syscall.SIGCONT)
}

// duringWrite returns at some moment in or near the holder's write. Any moment must be safe.
func (r *run) duringWrite(holder line) {
	r.proceed(holder)
	time.Sleep(rand.N(2 * time.Millisecond))
}

func (r *run) wake(holder line) {
	r.signal(holder.from.Process, syscall.SIGCONT)
	r.proceed(holder)
	r.stale[r.until(func(l line) bool { return l.ID == holder.ID }).Outcome]++
}

// run is the workers and their history. Only the test's goroutine uses it.
type run struct {
	system
	t       *testing.T
	began   time.Time
	workers []*worker
	lines   chan line
	updates []update
	index   map[string]int // of updates, by id
	stale   map[string]int
}

type worker struct {
	*testserver.Process
	input io.Writer
}

type line struct {
	report
	from *worker
	at   int64
}

func (l line) hasRead() bool { return l.Outcome == "" && !l.from.Exited() }

func (r *run) now() int64 { return int64(time.Since(r.began)) }

func (r *run) signal(p *testserver.Process, s syscall.Signal) { testserver.Check(r.t, p.Signal(s)) }

func (r *run) startWorker() {
	s := r.setup
	s.Name = fmt.Sprint("w", len(r.workers))
	text, _ := json.Marshal(s)
	self, err := os.Executable()
	testserver.Check(r.t, err)
	output, stdout, err := os.Pipe()
	testserver.Check(r.t, err)
	defer stdout.Close()
	cmd := exec.Command(self)
	cmd.Env, cmd.Stdout = []string{envWorker + "=" + string(text)}, stdout
	input, err := cmd.StdinPipe()
	testserver.Check(r.t, err)
	w := &worker{testserver.Run(r.t, cmd), input}
	r.workers = append(r.workers, w)
	go func() {
		defer output.Close()
		for decoder := json.NewDecoder(output); ; {
			l := line{from: w}
			if decoder.Decode(&l.report) != nil {
				return
			}
			l.at = r.now()
			r.lines <- l // a worker is at most two lines ahead
		}
	}()
}

// proceed lets a worker write. The update stays unanswered until the worker says otherwise.
func (r *run) proceed(l line) {
	u := update{report: l.report, sent: r.now()}
	u.Outcome = unanswered
	r.index[u.ID], r.updates = len(r.updates), append(r.updates, u)
	_, _ = io.WriteString(l.from.input, "\n") // it may have been killed
}

// until lets the workers go on, and returns the first line that matches. If that is a read, its worker still waits.
func (r *run) until(match func(line) bool) line {
	for timeout := time.After(testserver.Patience); ; {
		select {
		case <-timeout:
			r.t.Fatalf("the workers are stuck after %d updates", len(r.updates))
		case l := <-r.lines:
			if l.Outcome != "" {
				u := &r.updates[r.index[l.ID]]
				u.Outcome, u.answered = l.Outcome, l.at
			}
			if match(l) {
				return l
			}
			if l.hasRead() {
				r.proceed(l)
			}
		}
	}
}

func (r *run) calm() {
	for range calm {
		r.until(func(l line) bool { return l.Outcome == applied })
	}
}
