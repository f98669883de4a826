package authority

import (
	"time"

	"github.com/tidwall/btree"
)

// timersPerStep keeps a mass expiry from delaying a hold. A grant that is
// overdue but not yet reached ends when it is next used.
const (
	timersPerStep     = 512
	timerBytesPerStep = 512 << 10
)

// timer is a deadline on the monotonic clock. The zero timer is not set.
type timer struct {
	at  time.Duration
	id  uint64
	run func()
}

type timers struct {
	tree *btree.BTreeG[timer]
	last uint64
}

func newTimers() timers {
	less := func(a, b timer) bool { return a.at < b.at || a.at == b.at && a.id < b.id }
	return timers{tree: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// set arms t, replacing its earlier deadline.
func (ts *timers) set(t *timer, at time.Duration, run func()) {
	ts.stop(t)
	ts.last++
	*t = timer{at, ts.last, run}
	ts.tree.Set(*t)
}

func (ts *timers) stop(t *timer) {
	if t.id != 0 {
		ts.tree.Delete(*t)
		*t = timer{}
	}
}

func (ts *timers) due(now time.Duration) bool {
	t, ok := ts.tree.Min()
	return ok && t.at <= now
}

// fire runs the timers that are due, as long as the step has room.
func (ts *timers) fire(now time.Duration, hasRoom func() bool) {
	for i := 0; i < timersPerStep && ts.due(now) && hasRoom(); i++ {
		t, _ := ts.tree.PopMin()
		t.run()
	}
}
