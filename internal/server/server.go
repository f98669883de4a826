// Package server runs the authority against a ledger, a witness and targets.
//
// One goroutine, the writer, owns the authority. It takes requests in groups,
// commits each group in one transaction, and only then answers. Holds have a
// lane of their own. The witness and each target have a goroutine that does the
// slow talking and hands the results to the writer as further requests.
//
// If a commit fails, every request in it fails as unavailable and the authority
// is loaded again from the ledger, so memory never outruns the disk. If another
// server has taken the ledger, this one stops.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/singleflight"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

const defaultPoll = 500 * time.Millisecond

// Config is what a server runs on. The caller closes Ledger and Witness after [Server.Close].
type Config struct {
	Ledger  ledger.Ledger
	Witness witness.Witness
	Drivers []target.Driver
	Clock   clock.Clock
	Log     *slog.Logger
	Version string
	// AdmitManual seals the ledger at the start.
	AdmitManual bool
	// Poll is how often the witness and the targets are read.
	Poll time.Duration
	// Retain, if set, prunes what is older once an hour.
	Retain time.Duration
	// Offline is for one-off changes while no server runs. It contacts no target.
	Offline bool
}

// Server is a running authority. Its methods are safe for concurrent use, and their errors are [*fence.Error].
type Server struct {
	*documents.Receiver

	cfg                 Config
	ledgerID, publicKey string
	signer              evidence.Signer

	// A [Manual] server replaces these. Deadlines that protect the server follow realNow
	// even in tests that move Config.Clock by hand.
	realNow        func() time.Time
	newBoot        func() string
	sign           func(tlog.Tree) (string, error)
	openCheckpoint func(checkpoint, publicKey string) (tlog.Tree, error)
	scheduler      Scheduler

	lanes      [laneCount]chan *op
	published  atomic.Pointer[snapshot]
	keyring    atomic.Pointer[authority.Keyring]
	tickets    atomic.Uint64
	anonymous  atomic.Int64 // failed sign-ins not yet recorded
	confirming singleflight.Group
	fullAt     atomic.Pointer[time.Time]
	draining   chan struct{}
	drainOnce  sync.Once

	witness     witnessLoop
	runners     runners
	undos       undoSet
	rowTurns    rowTurns
	actionWaits actionWaits
	couriers    couriers
	changing    chan struct{} // one change to a target's set-up at a time

	stopLoops  context.CancelFunc
	loops      sync.WaitGroup
	stopWriter context.CancelFunc
	done       chan struct{}
	err        error // set before done closes
	closeOnce  sync.Once
}

// Init makes a new installation in an empty ledger and an empty witness, and returns its first token: the given one, or for "" a new one.
func Init(ctx context.Context, l ledger.Ledger, w witness.Witness, token string) (string, error) {
	if _, err := w.Lock(ctx); err != nil {
		return "", err
	}
	if _, err := w.Load(ctx); !errors.Is(err, witness.ErrMissing) {
		return "", cmp.Or(err, errors.New("the witness has a record, so a ledger exists or existed; restore that ledger"))
	}
	token = cmp.Or(token, auth.NewToken())
	g := authority.Genesis{Ledger: strings.ToLower(rand.Text()), GrantKey: make([]byte, 32), TokenHash: auth.HashToken(token)}
	_, _ = rand.Read(g.GrantKey) // never fails
	var err error
	if g.SignerKey, g.PublicKey, err = evidence.NewKey(g.Ledger); err != nil {
		return "", err
	}
	signer, err := evidence.NewSigner(g.SignerKey)
	if err != nil {
		return "", err
	}
	log, err := evidence.Open(ctx, l)
	if err != nil {
		return "", err
	}
	if log.Size() != 0 {
		return "", ledger.ErrExists
	}
	a, out := authority.Create(g, authority.Now{Wall: time.Now().UTC()})
	tx, err := l.Begin(ctx)
	if err != nil {
		return "", err
	}
	if err := commit(tx, log, out); err != nil {
		return "", err
	}
	record, err := witnessRecord(g.Ledger, signer.Sign, 1, a.Progress(), log.Tree())
	if err != nil {
		return "", err
	}
	return token, w.Swap(ctx, record)
}

// Start loads the ledger and returns after a first look at the witness. A server
// whose witness is out of reach starts, and opens nothing until it is back. If
// another server has the witness the error is [witness.ErrLocked].
func Start(ctx context.Context, cfg Config) (*Server, error) {
	cfg.Poll, cfg.Log = cmp.Or(cfg.Poll, defaultPoll), cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	if cfg.Clock == nil {
		cfg.Clock = clock.Real()
	}
	if cfg.Retain != 0 && cfg.Retain < authority.MinRetention {
		return nil, fmt.Errorf("the retention is %s; it must be at least %s", cfg.Retain, authority.MinRetention)
	}
	s := &Server{cfg: cfg, realNow: time.Now, newBoot: rand.Text, openCheckpoint: evidence.OpenCheckpoint, rowTurns: newRowTurns()}
	s.Receiver = documents.NewReceiver(s.documentsHost(), cfg.Ledger)
	w, err := s.prepare(ctx, laneCapacity)
	if err != nil {
		return nil, err
	}
	ledgerID, signerKey, publicKey := w.a.Keys()
	signer, err := evidence.NewSigner(signerKey)
	if err != nil {
		return nil, err
	}
	s.ledgerID, s.publicKey, s.signer, s.sign = ledgerID, publicKey, signer, signer.Sign
	if err := s.witness.checkOwner(ctx); err != nil {
		return nil, err
	}

	var writerCtx, loopCtx context.Context
	writerCtx, s.stopWriter = context.WithCancel(context.WithoutCancel(ctx))
	loopCtx, s.stopLoops = context.WithCancel(writerCtx)
	s.runners = runners{s: s, ctx: loopCtx, byName: map[string]*runner{}}
	s.undos.ctx = loopCtx
	go w.run(writerCtx)
	if err := s.open(ctx); err != nil {
		s.stop()
		return nil, err
	}
	s.loops.Go(func() { s.witness.run(loopCtx) })
	s.loops.Go(func() { s.recordEventTimes(loopCtx) })
	if !cfg.Offline {
		s.loops.Go(func() { s.keepAudited(loopCtx) })
		s.loops.Go(func() { s.keepNotifying(loopCtx) })
	}
	if cfg.Retain > 0 && !cfg.Offline {
		s.loops.Go(func() { s.retain(loopCtx) })
	}
	return s, nil
}

// prepare makes the queues and the writer, and loads the ledger.
func (s *Server) prepare(ctx context.Context, capacity int) (*writer, error) {
	s.draining, s.changing, s.done = make(chan struct{}), make(chan struct{}, 1), make(chan struct{})
	for i := range s.lanes {
		s.lanes[i] = make(chan *op, capacity)
	}
	s.witness = witnessLoop{s: s, kicks: make(chan struct{}, 1), began: s.realNow()}
	w := &writer{s: s, tickets: map[authority.Ticket]*op{}}
	return w, w.load(ctx)
}

func (s *Server) open(ctx context.Context) error {
	if !s.cfg.Offline {
		if err := s.do(ctx, urgent, func(st *step) error {
			st.Started(s.cfg.Version, s.cfg.AdmitManual)
			return nil
		}); err != nil {
			return err
		}
	}
	s.witness.round(ctx, true)
	return ctx.Err()
}

// Drain prepares a shutdown: the server is no longer ready, and waiting requests are sent away.
func (s *Server) Drain() {
	s.drainOnce.Do(func() {
		close(s.draining)
		_ = s.do(context.Background(), urgent, func(st *step) error {
			st.Drain(errStopping)
			return nil
		})
	})
}

var errStopping = fence.Errorf(fence.Unavailable, "This server is stopping. Send the same request again, to another server if there is one.")

func (s *Server) isDraining() bool {
	select {
	case <-s.draining:
		return true
	default:
		return false
	}
}

// Close records what is pending, brings the witness up to date and stops.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.Drain()
		s.stopLoops()
		s.loops.Wait()
		s.undos.wait()
		s.runners.wait()
		ctx, cancel := context.WithTimeout(context.Background(), witnessTimeout)
		defer cancel()
		if err := s.do(ctx, urgent, func(st *step) error {
			st.FlushRejections()
			return nil
		}); err == nil && s.witness.sure {
			s.witness.round(ctx, false)
		}
		s.stop()
	})
	return nil
}

func (s *Server) stop() {
	s.stopWriter()
	<-s.done
	s.runners.wait()
}

// Done is closed when the server has stopped, also by itself.
func (s *Server) Done() <-chan struct{} { return s.done }

// Err returns why the server stopped by itself, such as [ledger.ErrDeposed], or nil.
func (s *Server) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// Health returns a recent status without waiting for the writer.
func (s *Server) Health() wire.Status { return s.finishStatus(s.published.Load().status) }

func (s *Server) finishStatus(status wire.Status) wire.Status {
	status.Version, status.NotificationsFailing = s.cfg.Version, s.couriers.failing()
	switch {
	case s.isDraining() || s.Err() != nil:
		status.Ready, status.Detail = false, fence.DetailOf(errStopping)
	case status.Ready && s.DiskFull():
		status.Ready, status.Detail = false, fence.DetailOf(errDiskFull)
	case status.Ready && s.witness.lapsed():
		status.Ready, status.Detail = false, authority.TroubleLapsed
	}
	return status
}

// Authenticate returns the identity of a token. A refusal is final, so a server
// that may have been replaced, and lack newer tokens, first asks the ledger.
func (s *Server) Authenticate(token string) (auth.Identity, error) {
	wall, _ := s.cfg.Clock.Now()
	id, err := s.keyring.Load().Authenticate(token, wall)
	if err != nil && s.witness.lapsed() {
		// Unauthenticated callers share one check of the ledger, so that a flood of
		// bad tokens cannot fill the writer's queue.
		_, replaced, _ := s.confirming.Do("", func() (any, error) { return nil, s.Confirm(context.Background(), auth.Local) })
		err = cmp.Or(replaced, err)
	}
	return id, err
}

// Confirm fails unless this server still has the ledger. It is for answers that come from memory alone.
func (s *Server) Confirm(ctx context.Context, id auth.Identity) error {
	return s.do(ctx, laneFor(id, prompt), func(*step) error { return nil })
}

// Unauthenticated counts a failed sign-in for the evidence. It queues nothing and
// keeps none of the caller's text, so that a flood of them costs no more than a counter.
func (s *Server) Unauthenticated() { s.anonymous.Add(1) }

// Sync returns once everything that is due by the clock is committed.
func (s *Server) Sync(ctx context.Context) error {
	_, err := callThen(s, ctx, ordinary, wire.SettleTime, func(*step) (then[struct{}], error) {
		return func(a *authority.Authority, overdue bool) (struct{}, bool, error) {
			return struct{}{}, overdue || !a.Due(s.now()), nil
		}, nil
	})
	return err
}

func (s *Server) now() authority.Now {
	wall, mono := s.cfg.Clock.Now()
	return authority.Now{Wall: wall, Mono: mono}
}
