package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// The seven guarantees, and liveness.
const (
	holdStops       = "1 (hold)"
	oneOwner        = "2 (one owner)"
	noSelfPromotion = "3 (no self-promotion)"
	once            = "4 (once)"
	noResurrection  = "5 (no resurrection)"
	evidence        = "6 (no evidence, no write)"
	noOverstatement = "7 (no overstatement)"
	liveness        = "liveness"
)

func (w *world) broken(rule, format string, args ...any) {
	panic(violation{rule, fmt.Sprintf(format, args...)})
}

// oracle is what is true whichever copy of the ledger runs.
type oracle struct {
	grants []*grant
	// ended must never write a document again: the witness has their end.
	ended     grantSet
	activated map[string]bool // by executor and scope
	// suspect is set once something has happened that may seal the ledger or a target.
	suspect bool
	admits  int
}

// grant is a grant that has left a server.
type grant struct {
	wire.Lease
	bit      grantSet
	executor string
	action   *action
	request  wire.AcquireRequest
	parent   *grant
	undo     *authority.Undo
	opener   *authority.Authority // that handed an undo its grant
	endedBy  string               // the rule under which it first had to stop
}

func scopesOf(l wire.Lease) []fence.Scope { return l.Also.After(l.Scope) }

func (g *grant) overlaps(scope fence.Scope) bool {
	return slices.ContainsFunc(scopesOf(g.Lease), scope.Overlaps)
}

func (g *grant) covers(scope fence.Scope) bool {
	return fence.Entry{Scope: g.Scope, Also: g.Also}.Covers(scope)
}

// inLine reports whether the grant, or one that it descends from, matches.
func (g *grant) inLine(match func(*grant) bool) bool {
	return g != nil && (match(g) || g.parent.inLine(match))
}

// rivals reports whether two grants may not be open together.
func (g *grant) rivals(other *grant) bool {
	return slices.ContainsFunc(scopesOf(other.Lease), g.overlaps) && !g.inLine(func(above *grant) bool { return above == other })
}

// retries reports whether after_epoch may ignore an earlier grant for this one.
func (g *grant) retries(earlier *grant) bool {
	now, then := g.request, earlier.request
	return now.Retry && g.executor == earlier.executor && now.Job == then.Job && then.Attempt < now.Attempt &&
		then.AfterEpoch != nil && *then.AfterEpoch == *now.AfterEpoch && g.Scope == earlier.Scope && g.Also == earlier.Also
}

type grantSet uint64

const maxGrants = 64

// history is what one copy of the ledger has told its clients. It is backed up
// and restored with that copy, for what the witness lacks may be lost. Its slices
// and maps are replaced, never changed, so a copy of the value is a backup.
type history struct {
	ended  grantSet
	sealed bool
	holds  []*hold
	// answers are the epochs that requests got, by request id.
	answers map[string]fence.Epoch
	effects map[effectKey]effectFact
	// finished are the permits that the gate has finished.
	finished map[string]bool
}

func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(m)+1)
	maps.Copy(next, m)
	next[key] = value
	return next
}

type hold struct {
	scope    fence.Scope
	executor string
	epoch    fence.Epoch
	ends     grantSet
	// whole are those of them that must be closed at every target before it is full, even outside its scope.
	whole     grantSet
	witnessed bool
	at        time.Duration
}

func (h *hold) stops(g *grant) bool { return g.overlaps(h.scope) || h.executor == g.executor }

type siteFacts struct {
	closed grantSet
	// acknowledged are closed under a hold that the witness may lack, which a restore of the target may lose.
	acknowledged grantSet
	restoredAt   time.Duration
	// blind is set from a restore that the target cannot see until it is sealed. It promises nothing meanwhile.
	blind bool
}

func (w *world) witnessed(h history) {
	w.ended |= h.ended
	for _, hold := range h.holds {
		hold.witnessed = true
	}
}

func (w *world) find(text fence.Grant) *grant {
	if i := slices.IndexFunc(w.grants, func(g *grant) bool { return g.Grant == text }); i >= 0 {
		return w.grants[i]
	}
	return nil
}

// end returns the known grants that match or descend from one that does, and notes the rule that their use would break.
func (w *world) end(rule string, match func(*grant) bool) (set grantSet) {
	for _, g := range w.grants {
		if g.inLine(match) {
			if set |= g.bit; g.endedBy == "" {
				g.endedBy = rule
			}
		}
	}
	return set
}

// handedOut judges a grant that leaves a server, whether or not it arrives.
func (w *world) handedOut(s *server, g *grant) *grant {
	executor, req, lease := g.executor, g.request, g.Lease
	if string(lease.Scope) != req.Scope || lease.Also != req.Also || lease.Supervise != req.Supervise {
		w.broken(noSelfPromotion, "grant %d is not what was asked for", lease.Epoch)
	}
	if epoch, ok := s.history.answers[req.RequestID]; ok && epoch != lease.Epoch {
		w.broken(once, "request %s got epoch %d and then %d", req.RequestID, epoch, lease.Epoch)
	}
	s.history.answers = with(s.history.answers, req.RequestID, lease.Epoch)
	for _, h := range s.history.holds {
		if g.inLine(h.stops) && !g.passes(h) {
			w.broken(holdStops, "grant %d left under the hold %d", lease.Epoch, h.epoch)
		}
	}
	if g := w.find(lease.Grant); g != nil {
		w.count("grant repeated")
		if g.bit&(w.ended|s.history.ended) != 0 || g.executor != executor {
			w.broken(noResurrection, "grant %d left again after its end", g.Epoch)
		}
		return g
	}
	w.checkNewGrant(s, g)

	earlier := w.end(oneOwner, g.rivals)
	if w.ended |= earlier; earlier != 0 {
		w.count("handover")
	}
	if g.undo == nil && !beyondGate(s, g.overlaps) {
		w.drain(w.rivalsOf(g), oneOwner, "a successor's grant")
	}
	g.bit = 1 << len(w.grants)
	w.grants = append(w.grants, g)
	for _, t := range w.sites {
		if g.overlaps(t.prefix) {
			t.facts.closed |= earlier
			w.checkTarget(t)
		}
	}
	return g
}

func (w *world) checkNewGrant(s *server, next *grant) {
	executor, req, lease, x := next.executor, next.request, next.Lease, next.action
	for name, is := range map[string]bool{
		"grant": true, "grant of several scopes": lease.Also.Len() > 0, "retry": lease.RetryOf != 0,
		"child": next.parent != nil, "grandchild": next.parent != nil && next.parent.parent != nil,
	} {
		if is {
			w.count(name)
		}
	}
	if p := next.parent; p != nil {
		for _, scope := range scopesOf(lease) {
			w.accepted(p.Grant, p.executor, scope, nil, s.wall(), w.ended|s.history.ended)
		}
		if !p.Supervise || lease.Parent != p.Epoch || !p.NotAfter.IsZero() && (lease.NotAfter.IsZero() || lease.NotAfter.After(p.NotAfter)) {
			w.broken(noSelfPromotion, "grant %d is no proper child of %d", lease.Epoch, p.Epoch)
		}
	}
	for _, g := range w.grants {
		overlaps := next.rivals(g)
		switch {
		case g.Epoch == lease.Epoch || overlaps && g.Epoch > lease.Epoch:
			w.broken(noResurrection, "a new grant has epoch %d after one with %d", lease.Epoch, g.Epoch)
		case overlaps && req.AfterEpoch != nil && g.Epoch > *req.AfterEpoch && !next.retries(g):
			w.broken(oneOwner, "after_epoch %d passed though grant %d came between", *req.AfterEpoch, g.Epoch)
		case x != nil && g.action == x:
			w.broken(once, "action %s got the grants %d and %d", x.name, g.Epoch, lease.Epoch)
		}
	}
	advance := x != nil && x.proposal != nil && w.checkProposalGrant(s, next)
	if x != nil && !advance && !w.activated[executor+string(lease.Scope)] {
		w.broken(noSelfPromotion, "the claim on %s got a grant that nobody activated", x.name)
	}
	for key, e := range s.history.effects {
		if next.overlaps(key.scope) && e.state == wire.Open && next.undo == nil {
			w.broken(once, "grant %d left with an effect unresolved", lease.Epoch)
		}
	}
	w.requireEvent(s, wire.EventGranted, lease.Epoch)
}

// accepted judges a use of a grant that a receiver has allowed.
func (w *world) accepted(text fence.Grant, executor string, path fence.Scope, request *fence.Request, now time.Time, ended grantSet) {
	switch g := w.find(text); {
	case g == nil || g.executor != executor || !g.covers(path):
		w.broken(noSelfPromotion, "%s was let into %s with a grant that is not its own for it", executor, path)
	case g.Supervise && request != nil:
		w.broken(oneOwner, "the supervising grant %d allowed a write", g.Epoch)
	case g.action != nil && request != nil && *request != g.action.request:
		w.broken(noSelfPromotion, "grant %d allowed a request that was not approved", g.Epoch)
	case g.bit&ended != 0:
		w.broken(g.endedBy, "grant %d was accepted after its end", g.Epoch)
	case !g.NotAfter.IsZero() && !now.Before(g.NotAfter):
		w.broken(noResurrection, "grant %d was accepted after its lifetime", g.Epoch)
	}
}

// checkTarget looks for a grant that the target would accept and must not, so no worker need try it.
func (w *world) checkTarget(t *site) {
	if t.seal != target.Unsealed || t.facts.blind {
		return
	}
	for _, g := range w.grants {
		if g.bit&(t.facts.closed|t.facts.acknowledged) == 0 {
			continue
		}
		if e, open := t.state.open[g.Epoch]; open && e.SecretHash == g.Grant.SecretHash() {
			w.broken(g.endedBy, "grant %d is open at %s after its end", g.Epoch, t.name)
		}
	}
}

func (w *world) held(s *server, scope fence.Scope, executor string, epoch fence.Epoch) {
	h := &hold{scope: scope, executor: executor, epoch: epoch, at: w.now}
	h.ends = w.end(holdStops, h.stops)
	for i := len(s.ledger.Events) - 1; i >= 0 && (s.ledger.Events[i].Kind != wire.EventHeld || s.ledger.Events[i].Epoch != epoch); i-- {
		if e := &s.ledger.Events[i]; e.Kind == wire.EventEnded && e.Epoch == epoch {
			h.whole |= h.ends & w.end(holdStops, func(g *grant) bool { return g.Epoch == e.GrantEpoch && (g.parent != nil || g.Also.Len() > 0) })
		}
	}
	w.lifted(s, scope, executor)
	s.history.holds = append(s.history.holds, h)
	s.history.ended |= h.ends
	w.requireEvent(s, wire.EventHeld, epoch)
}

func (w *world) lifted(s *server, scope fence.Scope, executor string) {
	s.history.holds = slices.Clip(slices.DeleteFunc(slices.Clone(s.history.holds), func(h *hold) bool { return h.scope == scope && h.executor == executor }))
}

// checkHolds takes the server at its word on each hold.
func (w *world) checkHolds(s *server) {
	if len(s.history.holds) == 0 {
		return
	}
	views := s.a.ScopeView(op, fence.Root).Holds
	for _, h := range s.history.holds {
		i := slices.IndexFunc(views, func(v wire.Hold) bool { return v.Scope == h.scope && v.Executor == h.executor })
		if i < 0 {
			w.broken(holdStops, "the hold %d is gone, and nobody lifted it", h.epoch)
		}
		v := views[i]
		full := v.Containment == wire.Full
		if w.count("hold seen " + v.Containment); full && !h.witnessed {
			w.broken(noOverstatement, "the hold %d is full, and the witness does not have it", h.epoch)
		}
		w.checkDrained(s, h, v)
		for _, t := range w.sites {
			acknowledged := slices.ContainsFunc(v.Targets, func(r wire.Receiver) bool { return r.Name == t.name && r.State == wire.Acknowledged })
			if full {
				t.facts.closed |= h.whole
			}
			switch {
			case full && (h.scope == "" || h.scope.Overlaps(t.prefix)):
				t.facts.closed |= h.ends
			case acknowledged && t.facts.restoredAt < h.at:
				t.facts.acknowledged |= h.ends
			}
			w.checkTarget(t)
		}
	}
}

func (w *world) requireEvent(s *server, kind string, epoch fence.Epoch) {
	for i := len(s.ledger.Events) - 1; i >= 0; i-- {
		if e := &s.ledger.Events[i]; e.Kind == kind && e.Epoch == epoch {
			return
		}
	}
	w.broken(evidence, "no %s event has epoch %d", kind, epoch)
}

// checkEvents reads the events that are about to commit.
func (w *world) checkEvents(s *server, events []wire.Event) {
	for i := range events {
		e := &events[i]
		if want := int64(len(s.ledger.Events) + i + 1); e.Seq != want {
			w.broken(evidence, "event %d has the number %d", want, e.Seq)
		}
		switch e.Kind {
		case wire.EventSealed:
			w.logf("    %s seals %s: %s", s.name, cmp.Or(e.Target, "itself"), e.State)
			w.count("sealed: " + e.State)
			if s.history.sealed = s.history.sealed || e.Target == ""; !w.suspect {
				w.broken(liveness, "something was sealed, though nothing was restored: %s", e.Detail)
			}
		case wire.EventResumed:
			if e.Reason == inAdvance {
				w.count("hold lifted in advance")
				w.lifted(s, e.Scope, "")
			}
		case wire.EventAdmitted:
			s.history.sealed = s.history.sealed && e.Target != ""
		case wire.EventExpired, wire.EventEnded, wire.EventReleased:
			w.logf("    %s ends grant %d: %s", s.name, e.GrantEpoch, e.State)
			w.count("ended: " + e.State)
			s.history.ended |= w.end(noResurrection, func(g *grant) bool {
				return g.Epoch == e.GrantEpoch && g.executor == e.Executor && e.State != "not_opened"
			})
		}
	}
}
