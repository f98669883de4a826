package authority

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// waiter is an acquire or a delegation that has no grant yet.
type waiter struct {
	call   *call
	req    wire.AcquireRequest
	name   string
	scopes []fence.Scope
	// executor is the caller, unless parent is delegating to another worker.
	executor  string
	logins    map[string]string
	parent    *grant
	since     time.Time
	action    *action
	activated bool
	cleared   bool  // an activation in advance has cleared its way
	undo      *Undo // set for the request of an undo
	// rehearsesAt is the target of a rehearsal, and rows are set for an approval of rows.
	rehearsesAt string
	rows        *rowsApproval
	// arrival counts the requests. Place is twice that, which leaves a free place just
	// ahead of each. A request that takes over from the holder has the place 0.
	arrival, place int64

	ticket   Ticket
	deadline time.Duration
	timer    timer
	// due and holdsBack say that the queue has it in the set of that name.
	due, holdsBack bool
	// noted says that the evidence has its waiting for a person.
	noted bool
}

func byPlace(a, b *waiter) int {
	return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(a.arrival, b.arrival))
}

func (w *waiter) job() string { return request{w.executor, w.req.Job}.key() }

// lineID tells apart the lines for one scope. Only requests with the same parent wait behind each other.
// Rehearsals have a line of their own, since a policy that keeps the others waiting does not keep them.
func (w *waiter) lineID() string {
	if w.rehearsesAt != "" {
		return "rehearsals"
	}
	if w.parent == nil {
		return ""
	}
	return epochKey(w.parent.Epoch)
}

// line is the waiters for one scope that have one parent, or none, in order. A request
// for several scopes stands in a line for each, and has the same place in all.
type line struct {
	scope   fence.Scope
	parent  *grant
	waiters []*waiter
	// The first stuck waiters were found not to keep their place when the queue had this version.
	stuck, version int
}

// queue holds the waiters, and remembers which of them need another look. It decides
// nothing; see dispatch.go. A change makes it look only at the front of each line that
// the change overlaps, so a handover costs the same however many wait behind.
type queue struct {
	lines    index[*line]
	byName   map[string]*waiter
	byTicket map[Ticket]*waiter
	byJob    ownedIndex[*waiter] // with job() for the executor
	arrivals int64
	places   int // in all the lines

	// holdsBack has the waiters that others were found to wait behind. Those others need a
	// look when such a waiter leaves, or stops keeping its place.
	holdsBack index[*waiter]
	// afterEpoch has the waiters that are refused as soon as anyone else takes their scope.
	afterEpoch index[*waiter]
	// settling has the waiters that lack only a target's acknowledgement.
	settling map[*waiter]bool

	changed []fence.Scope // the lines that overlap these need a look
	due     []*waiter     // and so do these waiters, wherever they stand
	// version counts the changes that may have freed a waiter.
	version int
	// looks counts the work done on waiters, and stepBegan is what it was when this step began.
	looks, stepBegan int
}

func newQueue() queue {
	return queue{
		lines: newIndex[*line](), holdsBack: newIndex[*waiter](), afterEpoch: newIndex[*waiter](),
		byName: map[string]*waiter{}, byTicket: map[Ticket]*waiter{}, byJob: newOwnedIndex[*waiter](), settling: map[*waiter]bool{},
	}
}

// looksAtWaiters bounds the work of one step, so that a long queue cannot delay a hold. Making a
// grant counts as looksPerGrant for each of its scopes. What is left over waits for the next step.
const (
	looksAtWaiters = 20_000
	looksPerGrant  = 40
)

func (q *queue) beginStep() { q.version, q.stepBegan = q.version+1, q.looks }

func (q *queue) stepHasRoom() bool { return q.looks-q.stepBegan < looksAtWaiters }

func (q *queue) hasWork() bool { return len(q.changed)+len(q.due) > 0 }

func (q *queue) len() int { return len(q.byName) }

// number gives a new request the last place.
func (q *queue) number(w *waiter) {
	q.arrivals++
	w.arrival, w.place = q.arrivals, 2*q.arrivals
}

func (q *queue) add(w *waiter) {
	q.byName[w.name], q.byTicket[w.ticket] = w, w
	q.places += len(w.scopes)
	for _, scope := range w.scopes {
		l, _ := q.lines.find(scope, w.lineID())
		if l == nil {
			l = &line{scope: scope, parent: w.parent}
			q.lines.set(scope, w.lineID(), l)
		}
		i, _ := slices.BinarySearchFunc(l.waiters, w, byPlace)
		l.waiters, l.stuck = slices.Insert(l.waiters, i, w), min(l.stuck, i)
		if w.req.AfterEpoch != nil {
			q.afterEpoch.set(scope, w.name, w)
		}
		if w.req.Job != "" {
			q.byJob.setFor(w.job(), scope, w.name, w)
		}
	}
	q.look(w)
}

func (q *queue) remove(w *waiter) {
	delete(q.byName, w.name)
	delete(q.byTicket, w.ticket)
	delete(q.settling, w)
	q.places -= len(w.scopes)
	for _, scope := range w.scopes {
		l, _ := q.lines.find(scope, w.lineID())
		i, _ := slices.BinarySearchFunc(l.waiters, w, byPlace)
		if i < l.stuck {
			l.stuck--
		}
		if i > 0 {
			l.waiters = slices.Delete(l.waiters, i, i+1)
		} else if l.waiters[0], l.waiters = nil, l.waiters[1:]; len(l.waiters) == 0 {
			q.lines.delete(scope, w.lineID())
		}
		if w.req.AfterEpoch != nil {
			q.afterEpoch.delete(scope, w.name)
		}
		if w.req.Job != "" {
			q.byJob.deleteFor(w.job(), scope, w.name)
		}
	}
	q.letPass(w)
}

func (q *queue) has(w *waiter) bool { return q.byName[w.name] == w }

// moveToFront puts a waiter ahead of all who wait their turn.
func (q *queue) moveToFront(w *waiter) {
	q.remove(w)
	w.place = 0
	q.add(w)
}

// overlapping yields the waiters whose scope overlaps a scope, line by line.
func (q *queue) overlapping(scope fence.Scope) iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		for l := range q.lines.overlapping(scope) {
			for _, w := range l.waiters {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// countAt returns the number of waiters for exactly one scope.
func (q *queue) countAt(scope fence.Scope) (count int) {
	for l := range q.lines.at(scope) {
		count += len(l.waiters)
	}
	return count
}

// holdBack takes note that someone waits behind w.
func (q *queue) holdBack(w *waiter) {
	if !w.holdsBack {
		w.holdsBack = true
		for _, scope := range w.scopes {
			q.holdsBack.set(scope, w.name, w)
		}
	}
}

// letPass gives those who waited behind w another look.
func (q *queue) letPass(w *waiter) {
	if w.holdsBack {
		w.holdsBack = false
		for _, scope := range w.scopes {
			q.holdsBack.delete(scope, w.name)
			q.changed = append(q.changed, scope)
		}
	}
}

// parentEnded takes note that the requests for a grant's children must be refused.
func (q *queue) parentEnded(parent *grant) {
	for l := range q.lines.overlapping(parent.scopes...) {
		if l.parent == parent {
			for _, w := range l.waiters {
				q.look(w)
			}
		}
	}
}

// look asks for a look at one waiter.
func (q *queue) look(w *waiter) {
	if !w.due {
		w.due, q.due = true, append(q.due, w)
	}
}

// recheck takes note of a change that may let the next in line have a scope.
func (q *queue) recheck(scope fence.Scope) {
	if q.version++; q.len() > 0 {
		q.changed = append(q.changed, scope)
	}
}

// recheckAll takes note of a change that may also refuse a waiter who is not next.
func (q *queue) recheckAll(scope fence.Scope) {
	q.recheck(scope)
	for w := range q.overlapping(scope) {
		q.look(w)
	}
}

// recheckSettling takes note that a target has acknowledged something.
func (q *queue) recheckSettling() {
	for w := range q.settling {
		q.look(w)
	}
	clear(q.settling)
}

// taken takes note that a scope was owned or held.
func (q *queue) taken(scope fence.Scope) {
	for w := range q.afterEpoch.overlapping(scope) {
		q.look(w)
	}
}

// takeChanged returns the scopes given to recheck, without those that another one covers.
func (q *queue) takeChanged() []fence.Scope {
	changed := newScopeSet(q.changed...)
	q.changed = nil
	return changed.widest()
}

// takeDue yields the waiters that need a look, in order, for as long as the step has room, and at least one.
func (q *queue) takeDue() iter.Seq[*waiter] {
	return func(yield func(*waiter) bool) {
		due := q.due
		q.due = nil
		slices.SortFunc(due, byPlace)
		for i, w := range due {
			if w.due = false; q.has(w) && !yield(w) || !q.stepHasRoom() {
				q.due = append(q.due, due[i+1:]...)
				return
			}
		}
	}
}
