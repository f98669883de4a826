package authority_test

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// rows runs the lines about rehearsals and proposed rows, which are all at the target shop:
//
//	A rehearses SCOPE…       gives A a rehearsal's grant
//	A offers x SCOPE…        proposes rows
//	op applies x             approves them, and the server's grant becomes the actor's
//	op commits x             writes them and their receipt under that grant
//	op ends x [OUTCOME]      ends that grant
func (w *world) rows(who *actor, l line) (known bool, err error) {
	ask := func(request func()) error {
		who.ticket, who.answer = authority.Ticket(len(w.tickets)+1), errWaiting
		w.tickets[who.ticket] = who
		w.step(request)
		w.settle()
		return who.answer
	}
	switch name := l.arg(0); l.verb {
	case "rehearses":
		err = ask(func() {
			w.a.Rehearse(who.id, wire.RehearsalRequest{
				Target: cmp.Or(l.named["at"], "shop"), Scope: name, Also: fence.ScopesOf(l.args[1:]...),
				RequestID: cmp.Or(l.named["request"], fmt.Sprint(who.ticket)), WaitMs: l.millis("wait"), LifetimeMs: l.millis("lifetime"),
			}, who.ticket)
		})
	case "offers":
		body, _ := json.Marshal(wire.RowSummary{Scopes: fence.ScopesOf(l.args[1:]...).All()})
		request := fence.Request{Target: "shop", Method: wire.MethodRows, Path: "1", Body: string(body)}
		w.step(func() {
			var x wire.Approval
			x, err = w.a.Propose(who.id, wire.ProposalRequest{Action: name, Scope: l.arg(1), Request: request, Reason: "it is better"})
			w.shown[name] = shown{digest: x.Digest}
		})
	case "applies":
		approval := wire.ProposalApproval{Digest: cmp.Or(l.named["digest"], w.shown[name].digest), TTLMs: 600_000, Reason: "it is right"}
		err = ask(func() { w.a.ApproveRows(who.id, name, approval, l.named["displace"] != "", who.ticket) })
	case "commits":
		var x wire.Approval
		w.step(func() { x, _ = w.a.Approval(who.id, name) })
		attempt := fence.Attempt{Grant: who.lease.Grant, Executor: x.ProposedBy, Scope: x.Scope, Request: &fence.Request{Target: "shop", Method: target.MethodApply}}
		_, err = w.targets["shop"].Write(attempt, w.now.Wall)
	case "ends":
		w.step(func() { w.a.EndRows(name, who.lease.Epoch, l.arg(1), "") })
	case "reads":
		w.step(func() {
			var o authority.RowsOutlook
			if o, err = w.a.Rows(who.id, name); o.Blocked != "" {
				err = said("blocked")
			}
		})
	default:
		return false, nil
	}
	return true, err
}
