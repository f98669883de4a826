package postgres_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

const (
	stressWriters = 18
	stressScopes  = 3
	stressHolds   = 150
)

// stressWrites meet both kinds of trigger, with one row and with many.
var stressWrites = []string{
	"INSERT INTO writes VALUES ($1, $2)", "INSERT INTO writes SELECT $1, $2 FROM generate_series(1, 50)",
	"INSERT INTO parts SELECT $1, $2 FROM generate_series(1, 5)", "INSERT INTO parts_all VALUES ($1, $2)",
}

// term is one grant's time as the owner of a scope.
type term struct {
	grant fence.Grant
	// held is closed once a hold has ended the grant and its rows have been counted.
	held    chan struct{}
	commits atomic.Int64
	// Until the hold has returned, doze makes one writer sit on its snapshot, and stall one on its write.
	doze, stall atomic.Bool
	rows        int
}

// stress has writers race holds. A write is late if it is not there when its
// grant's hold returns full, or its successor is granted, and is there afterwards.
type stress struct {
	*database
	site    *site
	current [stressScopes]atomic.Pointer[term]
	ended   []*term
	commits [3]atomic.Int64 // by isolation level
}

func TestNoWriteCommitsAfterAHold(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		version version
		holds   int
		remove  []func(*database)
	}{
		{"newest", versions[0], stressHolds, nil},
		{"oldest", versions[1], stressHolds / 5, nil},
		{"without the row lock", versions[0], 4, []func(*database){(*database).removeRowLock}},
		{"without the advisory lock", versions[0], 4, []func(*database){(*database).removeAdvisoryLock}},
		{"without either lock", versions[0], 4, []func(*database){(*database).removeRowLock, (*database).removeAdvisoryLock}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &stress{site: newSite(t), database: newDatabase(t, c.version.shared(t))}
			s.exec(s.owner, `CREATE TABLE writes (child int, epoch bigint); CREATE TABLE parts (LIKE writes) PARTITION BY RANGE (child);
				CREATE TABLE parts_all PARTITION OF parts DEFAULT; CREATE INDEX ON writes (epoch); CREATE INDEX ON parts (epoch)`)
			s.site.picket("target", "add", "shop", s.url(s.owner))
			s.site.picket("protect", "shop", "writes", "--scope", "stress/{child}")
			s.site.picket("protect", "shop", "parts", "--scope", "stress/{child}")
			for _, remove := range c.remove {
				remove(s.database)
			}
			late := s.run(c.holds)
			commits := [...]int64{s.commits[0].Load(), s.commits[1].Load(), s.commits[2].Load()}
			t.Logf("%d holds, %v commits by isolation level, %d late", c.holds, commits, late)
			if (late > 0) != (len(c.remove) > 0) || min(commits[0], commits[1], commits[2]) == 0 {
				t.Fail()
			}
		})
	}
}

func (s *stress) run(holds int) (late int) {
	ctx, stop := context.WithCancel(s.ctx)
	var writers sync.WaitGroup
	defer func() { stop(); writers.Wait() }()
	for child := range stressScopes {
		s.grant(child)
	}
	for i := range stressWriters {
		writers.Go(func() { s.write(ctx, i) })
	}
	reader := s.connect(superuser)
	count := func(t *term) (rows int) {
		s.must(reader.QueryRow(s.ctx, "SELECT count(*) FROM (TABLE writes UNION ALL TABLE parts) t WHERE epoch = $1", t.grant.Epoch()).Scan(&rows))
		return rows
	}
	for round := range holds {
		scope, children := "stress", []int{0, 1, 2}
		if round%2 == 1 {
			children = children[round%stressScopes:][:1]
			scope += fmt.Sprint("/", children[0])
		}
		first := s.current[children[0]].Load()
		testserver.Eventually(s.t, "a permitted write", func() bool { return first.commits.Load() > 0 })
		if round%50 < 2 {
			first.doze.Store(true)
			first.stall.Store(true)
			testserver.Eventually(s.t, "two writers to pause", func() bool { return !first.doze.Load() && !first.stall.Load() })
		}
		if round%10 == 9 { // a handover without a hold, which takes the driver's short way
			must(s.site.agent.Release(s.ctx, wire.GrantRequest{Scope: scope, Grant: first.grant}))
			s.grant(children[0])
			first.rows, s.ended = count(first), append(s.ended, first)
			close(first.held)
			continue
		}
		hold := must(s.site.admin.Hold(s.ctx, wire.HoldRequest{Scope: scope, Reason: "stress", WaitMs: new(int64(60000))}))
		if !full(hold) {
			s.t.Fatalf("the hold is %+v", hold)
		}
		for _, child := range children {
			t := s.current[child].Load()
			t.rows, s.ended = count(t), append(s.ended, t)
			close(t.held)
		}
		must(s.site.admin.Resume(s.ctx, wire.ResumeRequest{Scope: scope, ExpectEpoch: &hold.Epoch, Reason: "stress"}))
		for _, child := range children {
			s.grant(child)
		}
	}
	stop()
	writers.Wait()
	for _, t := range s.ended {
		late += count(t) - t.rows
	}
	return late
}

func (s *stress) grant(child int) {
	s.current[child].Store(&term{grant: s.site.acquire(fmt.Sprint("stress/", child)), held: make(chan struct{})})
}

// write is one writer. Each scope has two at each isolation level.
func (s *stress) write(ctx context.Context, i int) {
	child, level, random := i%stressScopes, i/stressScopes%len(levels), rand.New(rand.NewPCG(1, uint64(i)))
	for ctx.Err() == nil {
		conn, err := pgx.Connect(s.ctx, s.url(s.worker))
		if err != nil {
			s.t.Error(err)
			return
		}
		for ctx.Err() == nil && !conn.IsClosed() {
			t := s.current[child].Load()
			// A pause ends early when the hold returns, which is the worst moment to wake.
			pause := func(limit time.Duration) {
				select {
				case <-t.held:
				case <-ctx.Done():
				case <-time.After(limit):
				}
			}
			err := pgx.BeginTxFunc(s.ctx, conn, pgx.TxOptions{IsoLevel: levels[level]}, func(tx pgx.Tx) error {
				if _, err := tx.Exec(s.ctx, "SELECT set_config('picket.current_grant', $1, true)", string(t.grant)); err != nil {
					return err
				}
				if level > 0 && t.doze.CompareAndSwap(true, false) {
					pause(testserver.Patience)
				}
				pause(time.Duration(random.IntN(3)) * 15 * time.Millisecond) // with a snapshot, and no lock yet
				if _, err := tx.Exec(s.ctx, stressWrites[random.IntN(len(stressWrites))], child, t.grant.Epoch()); err != nil {
					return err
				}
				if level == 0 && t.stall.CompareAndSwap(true, false) {
					pause(testserver.Patience)
				}
				pause(time.Duration(random.IntN(5000)) * time.Microsecond)
				return nil
			})
			switch {
			case err == nil:
				t.commits.Add(1)
				s.commits[level].Add(1)
			case fence.CodeOf(pgfence.Translate(err)).Fenced():
				time.Sleep(10 * time.Millisecond)
			case sqlState(err) != "40001" && !conn.IsClosed():
				s.t.Error(err)
			}
		}
		_ = conn.Close(s.ctx)
	}
}
