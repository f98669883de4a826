package mcp

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// own returns the handle from take_scope or delegate_scope, which must be granted.
func (m *model) own(tool string, arguments fields) any {
	m.t.Helper()
	reply := m.verdict(tool, arguments)
	m.has(reply, "status", "owned")
	return reply["handle"]
}

// loseFirstGrant ends the first grant of the test behind the MCP server's back, as a lease that runs out would.
func (m *model) loseFirstGrant(scope string, epoch fence.Epoch) {
	m.t.Helper()
	client, err := picket.New(picket.Config{URLs: []string{m.picket.URL}, Token: m.token})
	m.must(err)
	defer client.Close()
	var grant fence.Grant
	m.link.locked(func() { grant = fence.NewGrant(epoch, m.link.secrets[0]) })
	_, err = client.Release(m.t.Context(), wire.GrantRequest{Scope: scope, Grant: grant})
	m.must(err)
}

func TestSeveralScopesAreOwnedAndLostTogether(t *testing.T) {
	m := start(t, Config{})
	h := m.own("take_scope", fields{"scope": "orders/7", "also": []string{"stock/9"}})
	m.ok("write_document", put(h, "orders/7", "k", "1"))
	m.ok("write_document", put(h, "stock/9", "k", "1"))
	m.refused(fence.ScopeBusy, "take_scope", fields{"scope": "free", "also": []string{"stock"}})

	pay := fields{"handle": h, "key": "pay", "description": "pay"}
	m.refused(fence.Invalid, "begin_effect", pay)
	effect := m.ok("begin_effect", with(pay, "scope", "stock/9"))
	m.has(effect, "scope", "stock/9")
	m.ok("finish_effect", fields{"handle": h, "effect": effect["effect"], "outcome": "done"})

	m.hold("stock/9")
	m.stopped(fence.ReceiverHeld, "write_document", put(h, "stock/9", "k2", "2"))
	m.stopped(fence.StaleOrUnknownEpoch, "write_document", put(h, "orders/7", "k2", "2"))
	m.resume("stock/9")
	m.has(m.try("stock/9"), "code", "epoch_moved")
	m.has(m.verdict("take_scope", fields{"scope": "free", "also": []string{"stock/9"}}), "code", "epoch_moved")
}

func TestBadScopesChangeNothing(t *testing.T) {
	m := start(t, Config{})
	m.has(m.verdict("take_scope", fields{"scope": "a", "also": []string{"a/1"}}), "code", "invalid")
	var many []string
	for i := range fence.MaxGrantScopes {
		many = append(many, fmt.Sprint("many/", i))
	}
	if _, text, isError := m.call("take_scope", fields{"scope": "a", "also": many}); !isError || !strings.Contains(text, "31") {
		t.Error(text)
	}
	if state := m.scope("a"); state.Epoch != 0 {
		t.Errorf("a has changed: %+v", state)
	}
	plain := m.own("take_scope", fields{"scope": "a", "also": many[1:]})
	m.refused(fence.Invalid, "delegate_scope", fields{"handle": plain, "scope": "a/1"})

	h := m.own("take_scope", fields{"scope": "fleet", "supervise": true})
	outside := m.verdict("delegate_scope", fields{"handle": h, "scope": "depot"})
	m.has(outside, "code", "invalid")
	m.has(outside, "stop", false)
	m.refused(fence.Invalid, "recall_scope", fields{"handle": h, "child": plain})
	m.ok("write_document", put(plain, "a", "k", "1"))
	for range wire.MaxDepth {
		h = m.own("delegate_scope", fields{"handle": h, "scope": "fleet", "supervise": true})
	}
	m.has(m.verdict("delegate_scope", fields{"handle": h, "scope": "fleet"}), "code", "invalid")
}

func TestASupervisorRecallsOneChildAndAHoldStopsTheRest(t *testing.T) {
	m := start(t, Config{})
	lead := m.own("take_scope", fields{"scope": "fleet", "supervise": true})
	m.has(m.refused(fence.Invalid, "write_document", put(lead, "fleet/1", "k", "1")), "stop", false)
	delegate := func(scope string) fields { return fields{"handle": lead, "scope": scope} }
	one, two := m.own("delegate_scope", delegate("fleet/1")), m.own("delegate_scope", delegate("fleet/2"))
	m.ok("write_document", put(one, "fleet/1", "k", "1"))
	m.stopped(fence.OutOfScope, "write_document", put(one, "fleet/2", "k", "1"))
	m.refused(fence.Invalid, "recall_scope", fields{"handle": one, "child": two})

	queued := m.ok("delegate_scope", delegate("fleet/1"))
	m.has(queued, "status", "waiting")
	m.ok("recall_scope", fields{"handle": lead, "child": queued["handle"]})
	testserver.Eventually(t, "an empty queue", func() bool { return len(m.scope("fleet/1").Waiters) == 0 })

	for range 2 {
		m.has(m.ok("recall_scope", fields{"handle": lead, "child": one}), "status", "recalled")
	}
	m.stopped(fence.StaleOrUnknownEpoch, "write_document", put(one, "fleet/1", "late", "2"))
	events, err := m.picket.Client().Events(t.Context(), wire.EventQuery{Scope: "fleet/1", Kind: wire.EventRejected})
	m.must(err)
	if !slices.ContainsFunc(events.Events, func(e wire.Event) bool { return e.Code == fence.StaleOrUnknownEpoch }) {
		t.Errorf("the late write left no evidence: %+v", events.Events)
	}
	successor := m.own("delegate_scope", delegate("fleet/1"))
	m.ok("write_document", put(successor, "fleet/1", "k2", "3"))
	m.ok("write_document", put(two, "fleet/2", "k", "1"))

	m.hold("fleet")
	m.stopped(fence.ReceiverHeld, "write_document", put(successor, "fleet/1", "k3", "4"))
	m.stopped(fence.ReceiverHeld, "write_document", put(two, "fleet/2", "k3", "4"))
	m.has(m.verdict("delegate_scope", delegate("fleet/3")), "code", "receiver_held")
	m.stopped(fence.ReceiverHeld, "release_scope", fields{"handle": lead})
	m.resume("fleet")
	m.has(m.try("fleet/2"), "code", "epoch_moved")
}

func TestAFamilysOwnChildrenDoNotKeepItFromComingBack(t *testing.T) {
	m := start(t, Config{})
	supervise := fields{"scope": "fleet", "supervise": true}
	lead := m.own("take_scope", supervise)
	epoch := m.scope("fleet").Holder.Epoch
	child := m.own("delegate_scope", fields{"handle": lead, "scope": "fleet/1"})
	m.ok("recall_scope", fields{"handle": lead, "child": child})
	m.own("delegate_scope", fields{"handle": lead, "scope": "fleet/1"})
	m.loseFirstGrant("fleet", epoch)
	m.stopped(fence.StaleOrUnknownEpoch, "recall_scope", fields{"handle": lead, "child": child})

	lead = m.own("take_scope", supervise)
	child = m.own("delegate_scope", fields{"handle": lead, "scope": "fleet/1"})
	m.ok("release_scope", fields{"handle": lead})
	m.stopped(fence.GrantRequired, "write_document", put(child, "fleet/1", "k", "1"))
	m.must(m.other("fleet").Release())
	m.take("fleet/1") // it was released, so nothing was lost
}

func TestARetakeWhoseReplyWasLostIsRetried(t *testing.T) {
	m := start(t, Config{Wait: time.Second}) // for so long the client repeats the request itself
	h := m.take("a")
	m.loseFirstGrant("a", m.scope("a").Holder.Epoch)
	m.stopped(fence.StaleOrUnknownEpoch, "write_document", put(h, "a", "k", "1"))
	m.link.locked(func() { m.link.loseGrants = true })
	m.has(m.try("a"), "code", "unavailable")
	if m.scope("a").Holder == nil {
		t.Fatal("the request whose reply was lost was not granted")
	}
	m.link.locked(func() { m.link.loseGrants = false })
	h = m.take("a")
	m.ok("write_document", put(h, "a", "k", "1"))

	m.hold("a")
	m.stopped(fence.ReceiverHeld, "write_document", put(h, "a", "k2", "2"))
	m.resume("a")
	m.has(m.try("a"), "code", "epoch_moved")
}
