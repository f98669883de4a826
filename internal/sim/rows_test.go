package sim

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

func TestSimulationOfRows(t *testing.T) {
	some := append(besideProposals(), &kind{"", 60, (*world).proposeRows})
	simulate(t, (*schedules+3)/4, func(seed uint64) []move { return generateFrom(seed, some, faults) },
		map[string]int{"grant of a proposal": 2000, "rows applied: ok": 1000, "rows refused: receiver_held": 100, "action applied": 500, "action not_applied": 200})
}

// applyRows is the request to which the grant of approved rows is limited.
var applyRows = fence.Request{Target: "shop", Method: target.MethodApply}

// proposeRows takes the latest proposal of rows one step on. The server applies rows itself, and
// may be paused at any point of that, so here it goes on for as long as it has the grant.
func (w *world) proposeRows(m move) {
	x := w.proposed
	if x == nil || m.x%8 == 0 {
		w.offerRows(m)
		return
	}
	i := slices.IndexFunc(w.grants, func(g *grant) bool { return g.action == x })
	switch n := m.x % 16; {
	case n == 1:
		w.decline(m, x)
	case i < 0 || n < 5:
		w.approveRows(m, x)
	case n < 12:
		w.commitRows(w.grants[i])
	default:
		w.endRows(m, w.grants[i])
	}
}

func (w *world) offerRows(m move) {
	rows := pick(m.y, []fence.Scope{"a/1"}, []fence.Scope{"a/2"}, []fence.Scope{"a/1", "a/2"})
	summary, _ := json.Marshal(wire.RowSummary{Scopes: rows})
	x := &action{name: w.name("p"), request: applyRows, proposal: &proposal{proposer: pick(m.z, w.workers...), admits: w.admits, rows: rows}}
	w.offer(m, x, rows[0], fence.Request{Target: applyRows.Target, Method: wire.MethodRows, Path: "1", Body: string(summary)})
}

func (w *world) approveRows(m move, x *action) {
	req := wire.ProposalApproval{Digest: pick(m.z, x.digest, x.digest, x.digest, "of something else"), TTLMs: 600_000, Reason: why}
	w.send(m, request{text: fmt.Sprintf("op approves the rows %s, right digest %t", x.name, req.Digest == x.digest), acquire: func(s *server, _ bool) {
		x.approved = x.approved || req.Digest == x.digest
		lease, err := s.GrantRows(ctx, op, x.name, req)
		if w.logf("    %s is answered %s, grant %d", x.name, outcome(err), lease.Epoch); err != nil {
			w.count("rows refused: " + outcome(err))
			return
		}
		request := requestFor(m, x.rows...)
		request.RequestID = w.name("r")
		w.handedOut(s, &grant{Lease: lease, executor: x.proposer.id.Name, request: request, action: x})
	}})
}

func (w *world) commitRows(g *grant) {
	t, now := w.sites[0], dawn.Add(w.now)
	_, err := t.Write(fence.Attempt{Grant: g.Grant, Executor: g.executor, Scope: g.Scope, Request: &applyRows}, now)
	w.logf("%s: the server applies the rows %s with grant %d -> %s", t.name, g.action.name, g.Epoch, outcome(err))
	if w.count("rows applied: " + outcome(err)); err != nil {
		return
	}
	if g.action.applied = true; !t.facts.blind {
		w.accepted(g.Grant, g.executor, g.Scope, &applyRows, now, t.facts.closed|t.facts.acknowledged)
	}
}

// endRows reports that the rows were applied if the server has heard so, and otherwise leaves that to the receipt.
func (w *world) endRows(m move, g *grant) {
	heard := ""
	if g.action.applied && m.y%2 == 0 {
		heard = wire.Applied
	}
	w.send(m, request{text: fmt.Sprintf("the server ends grant %d of the rows, having heard %q", g.Epoch, heard), run: func(s *server) (func(), error) {
		s.a.EndRows(g.action.name, g.Epoch, heard, "")
		return nil, nil
	}})
}
