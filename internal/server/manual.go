package server

import (
	"context"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Manual is a server that starts no goroutine. The simulation calls the writer's, the
// witness's and the targets' loops one turn at a time, and so decides what happens when.
type Manual struct {
	*Server
	w *writer
}

// Scheduler is the simulation, as a [Manual] server sees it.
type Scheduler interface {
	// Await suspends the caller, whose request is queued, until done has the writer's answer.
	Await(done <-chan error) error
	// Committed is told of each step that has committed, before any request is answered.
	Committed(out authority.Output)
	// Now stands in for the real clock, and NewBoot for the random salt of each load.
	Now() time.Time
	NewBoot() string
}

// StartManual loads the ledger. Checkpoints are not signed, which would take most of the simulation's time.
func StartManual(ctx context.Context, cfg Config, by Scheduler) (*Manual, error) {
	s := &Server{
		cfg: cfg, scheduler: by, realNow: by.Now, newBoot: by.NewBoot,
		sign:           func(tree tlog.Tree) (string, error) { return string(tlog.FormatTree(tree)), nil },
		openCheckpoint: func(text, _ string) (tlog.Tree, error) { return tlog.ParseTree([]byte(text)) },
	}
	s.runners.s = s
	w, err := s.prepare(ctx, 64)
	if err != nil {
		return nil, err
	}
	s.ledgerID, _, _ = w.a.Keys()
	return &Manual{s, w}, nil
}

// Turn lets the writer run one group, and reports whether it had any work.
func (m *Manual) Turn(ctx context.Context) bool {
	if !m.w.urgentWaits() && !m.w.othersWait() {
		return false
	}
	m.w.justHeld = false // it would wait for the witness by the real clock
	m.w.turn(ctx, nil)
	return true
}

// Authority returns the state between steps, after loading it again if a step has failed.
func (m *Manual) Authority(ctx context.Context) *authority.Authority {
	if m.w.a == nil {
		m.w.reload(ctx)
	}
	return m.w.a
}

// Do runs fn in a step, and returns once that has committed. With waitForWitness it
// returns once the witness has that step too. Calls run in the order in which they are made.
func (m *Manual) Do(ctx context.Context, waitForWitness bool, fn func(*authority.Authority) error) error {
	if !waitForWitness {
		return m.do(ctx, ordinary, func(st *step) error { return fn(st.Authority) })
	}
	worker := auth.Identity{Identity: wire.Identity{Roles: []wire.Role{wire.Worker}}}
	_, err := witnessed(m.Server, ctx, worker, func(st *step) (struct{}, error) { return struct{}{}, fn(st.Authority) })
	return err
}

// OpenUndo asks for the grant of an undo, as a running undo does.
func (m *Manual) OpenUndo(ctx context.Context, id auth.Identity, u authority.Undo) (wire.Lease, error) {
	return m.awaitGrant(ctx, func(st *step, ticket authority.Ticket) { st.OpenUndo(id, u, ticket) })
}

// GrantRows approves proposed rows, and returns the grant under which the server would apply them.
func (m *Manual) GrantRows(ctx context.Context, id auth.Identity, action string, req wire.ProposalApproval) (wire.Lease, error) {
	return m.grantRows(ctx, id, action, req)
}

// WitnessWanted reports whether the witness's loop has been woken since it was last asked.
func (m *Manual) WitnessWanted() bool {
	select {
	case <-m.witness.kicks:
		return true
	default:
		return false
	}
}

// WitnessRound is one turn of the witness's loop.
func (m *Manual) WitnessRound(ctx context.Context, poll bool) { m.witness.round(ctx, poll) }

// TargetRound is one turn of a target's loop.
func (m *Manual) TargetRound(ctx context.Context, name string, t target.Target, poll bool) {
	(&runner{s: m.Server, conn: authority.Connection{Name: name}, target: t}).work(ctx, poll, false)
}
