// The server applies proposed rows itself, as part of approving them. The approver's request waits
// for the rows' scopes, and the approval is recorded in the same step as the grant. So a proposal
// that meets a hold or an owner stays proposed, and no approval waits to be used later.
//
// The grant is the proposer's: a hold on that worker ends it, and its changes are undone with the
// worker's others. Its secret stays in the server, so after a load nobody has it, and it is ended.

package authority

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// rowsRequest starts the request id of such a grant. As with undoRequest, no worker can send it.
	rowsRequest = "rows\t"
	// RowsTime is how long applying rows may take.
	RowsTime = 5 * time.Minute
	// rowsWait is how long an approval waits for its scopes.
	rowsWait = 5 * time.Second
)

// rowsApproval is an approval of rows that waits for their scopes.
type rowsApproval struct {
	x   *action
	req wire.ProposalApproval
}

func (g *grant) appliesRows() bool { return g.Request != nil && g.Request.Method == target.MethodApply }

// rowScopes returns the scopes of an action's rows. The server wrote that list into the request.
func (x *action) rowScopes() []fence.Scope {
	var summary wire.RowSummary
	if json.Unmarshal([]byte(x.Request.Body), &summary) != nil || len(summary.Scopes) == 0 {
		return []fence.Scope{x.Scope}
	}
	return summary.Scopes
}

// RowsOutlook is what the ledger knows of an action of rows.
type RowsOutlook struct {
	wire.Approval
	Apply wire.TargetSource
	// Obstacle says why the rows can never be applied, and Blocked why they cannot be now.
	Obstacle, Blocked string
}

// Rows authorises staff or the proposer to read an action's rows.
func (a *Authority) Rows(id auth.Identity, name string) (o RowsOutlook, err error) {
	c := a.call(id, "read")
	defer c.done(&err)
	x, err := c.action(name, Anyone...)
	switch {
	case err != nil:
		return o, err
	case !x.OfRows():
		return o, fence.Errorf(fence.Invalid, "Action %s is one request, and has no rows. See it with: picket action show %[1]s", name)
	case id.Has(wire.Worker) && x.ProposedBy != id.Name:
		return o, fence.Errorf(fence.Forbidden, "%s did not propose action %s, and a worker can read only its own rows.", id.Name, name)
	}
	w := &waiter{call: c, scopes: x.rowScopes(), executor: x.ProposedBy, activated: true}
	if err := c.allowAll(w.scopes, Anyone...); err != nil {
		return o, err
	}
	o.Approval, o.Apply = a.actionView(x), a.ApplySource(x.Request.Target)
	if !x.hasHadNoGrant() {
		return o, nil
	}
	if err := a.cannotRun(x); err != nil {
		o.Obstacle = fence.DetailOf(err)
	} else if err := a.inTheWayOfRows(w); err != nil {
		o.Blocked = fence.DetailOf(err)
	}
	return o, nil
}

// ApplySource returns where a target's apply URL is. It is zero if there is none.
func (a *Authority) ApplySource(name string) wire.TargetSource {
	if t, err := a.targets.get(name); err == nil {
		return t.Apply
	}
	return wire.TargetSource{}
}

func (c *call) allowAll(scopes []fence.Scope, roles ...wire.Role) error {
	for _, scope := range slices.Backward(scopes) {
		if err := c.allow(scope, roles...); err != nil {
			return err
		}
	}
	return nil
}

// inTheWayOfRows returns what an approval would wait for in vain, or nil.
func (a *Authority) inTheWayOfRows(w *waiter) error {
	if err := a.stopsRows(w); err != nil {
		return err
	}
	if g := a.ownerAgainstRows(w); g != nil {
		return fence.Errorf(fence.ScopeBusy, "%s owns %s (epoch %d). The rows can be approved when that grant has ended.", g.Executor, fence.ScopesOf(g.scopes...), g.Epoch)
	}
	if b := a.handoverBlock(w); b != free && b != settling {
		return a.blockError(w, b)
	}
	return nil
}

// ownerAgainstRows returns a grant in the way that is no rehearsal's, or nil.
func (a *Authority) ownerAgainstRows(w *waiter) *grant {
	for g := range a.rivals(w) {
		if !g.rehearses() {
			return g
		}
	}
	return nil
}

// stopsRows returns an error if only an operator can clear the way for rows.
func (a *Authority) stopsRows(w *waiter) error {
	if h := a.holds.againstOwning(w.executor, w.scopes...); h != nil {
		return fence.Errorf(fence.ReceiverHeld, "%s. The rows can be approved when an operator has resumed it.", h)
	}
	for _, scope := range w.scopes {
		for other := range a.actions.overlapping(scope) {
			if other.State == wire.Unknown {
				return other.unreconciled()
			}
		}
	}
	return nil
}

// ApproveRows approves a proposal of rows, together with the grant that applies them. It is answered as
// [Authority.Acquire] is. With displace it ends the rehearsals in the way, if nothing else is.
func (a *Authority) ApproveRows(id auth.Identity, name string, req wire.ProposalApproval, displace bool, ticket Ticket) {
	c := a.call(id, "approve")
	if err := a.approveRows(c, name, req, displace, ticket); err != nil {
		c.done(&err)
		a.reply(ticket, wire.Lease{}, err)
	}
}

func (a *Authority) approveRows(c *call, name string, req wire.ProposalApproval, displace bool, ticket Ticket) error {
	x, err := c.toApprove(name, req)
	if err != nil {
		return err
	} else if !x.OfRows() {
		return fence.Errorf(fence.Invalid, "Action %s has no rows.", name)
	}
	w := &waiter{
		call: c, rows: &rowsApproval{x, req}, scopes: x.rowScopes(), executor: x.ProposedBy, activated: true,
		name: a.mac("rows", fmt.Sprint(ticket))[:16], since: a.now.Wall,
		req: wire.AcquireRequest{RequestID: rowsRequest + name, TTLMs: RowsTime.Milliseconds()},
	}
	if err := cmp.Or(c.allowAll(w.scopes, wire.Approver), a.refusal(w)); err != nil {
		return err
	}
	a.queue.number(w)
	w.place = 0
	if displace && a.inTheWayOfRows(w) == nil {
		for _, g := range slices.Collect(atMost(endingsPerStep, a.rivals(w))) {
			if g.ending == nil { // it may be listed twice
				a.end(g, causeDisplaced, c.id.Name, req.Reason)
			}
		}
	}
	a.wait(w, ticket, rowsWait.Milliseconds())
	return nil
}

// rowsRefusal returns the reason why an approval of rows cannot have its grant, or nil.
func (a *Authority) rowsRefusal(w *waiter) error {
	switch x := a.findAction(w.rows.x.Action); {
	case !x.hasHadNoGrant():
		return fence.Errorf(fence.KeyReused, "Proposal %s is already %s. Another try needs a new proposal.", x.Action, x.State)
	case x.State == wire.Proposed:
		return cmp.Or(a.mayApprove(x, nil), a.stopsRows(w))
	default:
		return cmp.Or(a.cannotRun(x), a.stopsRows(w))
	}
}

// recordRowsApproval comes just before the grant. The action is approved already if an earlier grant could not be opened.
func (a *Authority) recordRowsApproval(w *waiter) {
	if x := w.rows.x; x.State == wire.Proposed {
		a.approve(x, w.call.id.Name, w.rows.req)
		x.ClaimedBy = x.ProposedBy
	}
}

// bindRows limits a new grant to its action's target. Nobody renews it, so it needs no lifetime.
func (a *Authority) bindRows(x *action, g *grant) {
	g.Action, g.Request = x.Action, &fence.Request{Target: x.Request.Target, Method: target.MethodApply}
	x.State, x.Epoch = wire.Active, g.Epoch
	a.storeAction(x)
}

// EndRows ends the grant that applied an action's rows. The outcome is applied or not_applied if the target
// has said so, and otherwise empty, which leaves it to the receipt. Detail must hold no value of a row.
func (a *Authority) EndRows(name string, epoch fence.Epoch, outcome, detail string) {
	if !a.trusted() {
		return
	}
	if x := a.actions.byName[name]; x != nil && x.State == wire.Active && x.Epoch == epoch && outcome != "" {
		a.moveAction(x, outcome, self, "", detail)
	}
	if g := a.live(epoch); g != nil && g.appliesRows() {
		a.end(g, causeReleased, self, "")
	}
}

// dropRows ends the proposals of rows at a restored target, which may have been rehearsed on what it has lost.
func (a *Authority) dropRows(t *targetState, by, reason string, report *wire.Admission) {
	count := 0
	for _, x := range slices.Collect(a.proposals.overlapping(fence.Root)) {
		if x.OfRows() && x.Request.Target == t.Name {
			a.moveAction(x, wire.Expired, by, reason, "its target was restored, so its rows must be rehearsed again")
			count++
		}
	}
	if count > 0 {
		report.Lost = append(report.Lost, fmt.Sprintf("%d proposals of rows, which have now expired", count))
	}
}

// Unfinished returns those of some names that belong to unfinished actions.
func (a *Authority) Unfinished(names []string) (unfinished []string) {
	for _, name := range names {
		if a.actions.byName[name] != nil || a.proposals.byName[name] != nil {
			unfinished = append(unfinished, name)
		}
	}
	return unfinished
}

// NameTaken reports whether an action has a name, whatever its state.
func (a *Authority) NameTaken(name string) bool { return a.findAction(name) != nil }
