// An event enters the backlog of each notification that wants it, in the commit that records the
// event, and leaves once the endpoint has taken it. So neither a crash nor a failover loses one.
// A backlog holds only events' numbers, and past a limit only counts, so a dead endpoint costs little.

package authority

import (
	"maps"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// listedPerKind bounds the events of one kind that a backlog names. A storm of one kind therefore hides no other.
const listedPerKind = 50

// Backlog is the events that an endpoint has yet to receive, by the notification's kind that they matched.
type Backlog struct {
	Listed map[string][]int64 `json:"listed,omitempty"`
	// Unlisted counts those for which Listed had no room, and Last is the seq of the newest event.
	Unlisted map[string]int64 `json:"unlisted,omitempty"`
	Last     int64            `json:"last,omitempty"`
}

// Counts returns how many events of each kind wait.
func (b Backlog) Counts() map[string]int64 {
	counts := map[string]int64{}
	maps.Copy(counts, b.Unlisted)
	for kind, seqs := range b.Listed {
		counts[kind] += int64(len(seqs))
	}
	return counts
}

// Len returns how many events wait.
func (b Backlog) Len() (n int64) {
	for _, count := range b.Counts() {
		n += count
	}
	return n
}

// Oldest returns the part of the backlog that is its first listed event.
func (b Backlog) Oldest() (first Backlog) {
	for kind, seqs := range b.Listed {
		if first.Last == 0 || seqs[0] < first.Last {
			first = Backlog{Listed: map[string][]int64{kind: {seqs[0]}}, Last: seqs[0]}
		}
	}
	return first
}

func (b *Backlog) add(kind string, seq int64) {
	if b.Listed == nil {
		b.Listed = map[string][]int64{}
	}
	if b.Unlisted == nil {
		b.Unlisted = map[string]int64{}
	}
	if b.Last = seq; len(b.Listed[kind]) < listedPerKind {
		b.Listed[kind] = append(b.Listed[kind], seq)
	} else {
		b.Unlisted[kind]++
	}
}

func (b *Backlog) subtract(sent Backlog) {
	for kind, seqs := range b.Listed {
		// The slice is copied because earlier results of Outboxes share it.
		if b.Listed[kind] = slices.DeleteFunc(slices.Clone(seqs), func(seq int64) bool { return seq <= sent.Last }); len(b.Listed[kind]) == 0 {
			delete(b.Listed, kind)
		}
	}
	for kind := range b.Unlisted {
		if b.Unlisted[kind] -= sent.Unlisted[kind]; b.Unlisted[kind] <= 0 {
			delete(b.Unlisted, kind)
		}
	}
}

// Outbox is a notification with its backlog.
type Outbox struct {
	Notification
	Backlog
	unsaved bool
}

// wanted returns the notification's kind that an event matches, or "".
func (n *Notification) wanted(e *wire.Event) string {
	kind := e.Kind
	if e.State == wire.Unknown && e.Kind != wire.EventLateReport && slices.Contains(n.Kinds, wire.NotifyUnknown) {
		kind = wire.NotifyUnknown
	} else if e.Kind == wire.EventRejected && e.Code == fence.OverBudget && slices.Contains(n.Kinds, wire.NotifyOverBudget) {
		kind = wire.NotifyOverBudget
	}
	if !slices.Contains(n.Kinds, kind) || e.Scope != "" && len(n.Scopes) > 0 && !slices.ContainsFunc(n.Scopes, e.Scope.Overlaps) {
		return ""
	}
	return kind
}

// outboxSet holds the outboxes in order of name.
type outboxSet struct {
	all     []*Outbox
	changed bool // in this step
}

func (s *outboxSet) search(name string) (int, bool) {
	return slices.BinarySearchFunc(s.all, name, func(o *Outbox, name string) int { return strings.Compare(o.Name, name) })
}

func (s *outboxSet) get(name string) *Outbox {
	if i, found := s.search(name); found {
		return s.all[i]
	}
	return nil
}

func (s *outboxSet) set(n *Notification) {
	i, found := s.search(n.Name)
	if !found {
		s.all = slices.Insert(s.all, i, &Outbox{})
	}
	s.all[i].Notification, s.changed = *n, true
}

func (s *outboxSet) remove(name string) Outbox {
	i, _ := s.search(name)
	removed := *s.all[i]
	s.all, s.changed = slices.Delete(s.all, i, i+1), true
	return removed
}

func (s *outboxSet) loadBacklog(name string, b *Backlog) {
	if o := s.get(name); o != nil {
		o.Backlog = *b
	}
}

// fillOutboxes puts a step's events into the backlogs.
func (a *Authority) fillOutboxes() {
	for _, o := range a.outboxes.all {
		for i := range a.out.Events {
			if kind := o.wanted(&a.out.Events[i]); kind != "" {
				o.add(kind, a.out.Events[i].Seq)
				o.unsaved = true
			}
		}
		if o.unsaved {
			a.put(kindBacklog, o.Name, o.Backlog)
			o.unsaved, a.outboxes.changed = false, true
		}
	}
	a.out.OutboxesChanged, a.outboxes.changed = a.outboxes.changed, false
}

// Outboxes returns a copy of every outbox.
func (a *Authority) Outboxes() []Outbox {
	copies := make([]Outbox, len(a.outboxes.all))
	for i, o := range a.outboxes.all {
		copies[i] = Outbox{Notification: o.Notification, Backlog: Backlog{maps.Clone(o.Listed), maps.Clone(o.Unlisted), o.Last}}
	}
	return copies
}

// Delivered takes events out of a backlog, unless the settings under which they were sent have been replaced.
func (a *Authority) Delivered(to Notification, sent Backlog) {
	if o := a.outboxes.get(to.Name); o != nil && o.Changed == to.Changed {
		o.subtract(sent)
		o.unsaved = true
	}
}
