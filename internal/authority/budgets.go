// A budget is enforced where the write lands. Each receiver counts by itself, so that no write
// waits for the authority: the built-in documents here, and a target that is a [target.Meter] in
// its own fence. The authority reads a target's counts afterwards, to show them and to hold an
// executor that has passed its hourly limit.

package authority

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// noLimit is the size of a pool that only counts, for an hourly limit.
const noLimit = 1 << 53

type budgetSet struct {
	pools map[fence.Epoch]*pool
	rates map[string]rate // by executor
}

// pool is what has been spent of a [fence.Pool].
type pool struct {
	Epoch fence.Epoch      `json:"epoch"`
	Spent map[string]int64 `json:"spent,omitempty"` // by receiver
	// Hourly, if set, is the limit above which Executor is held.
	Hourly   int64  `json:"hourly,omitempty"`
	Executor string `json:"executor,omitempty"`
	// A pool with an hourly limit outlasts its grant until the Awaited targets have given their
	// last counts. Otherwise an executor could escape the limit by releasing each grant quickly.
	Ended   fence.Epoch `json:"ended,omitempty"`
	Awaited []string    `json:"awaited,omitempty"`
}

// rate is what an executor has changed under hourly limits, by the minute since 1970.
type rate map[int64]int64

func validRows(field string, rows int64) error {
	if rows < 0 || rows > wire.MaxBudget {
		return fence.Errorf(fence.Invalid, "%s is %d; it must be from 1 to %d, or 0 for no limit", field, rows, int64(wire.MaxBudget))
	}
	return nil
}

// lowerLimit takes 0 for no limit.
func lowerLimit(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// limitsOf returns the limits on a request, apart from its ancestors' pools. None binds an undo, or approved rows, whose rehearsal they bound.
func (a *Authority) limitsOf(w *waiter) (rows, hourly int64) {
	if w.undo != nil || w.rows != nil {
		return 0, 0
	}
	p := a.policies.strictest(w.scopes, w.parent)
	if w.req.Supervise { // it writes nothing, and each child has the hourly limit of its own executor
		p.MaxRowsHourly = 0
	}
	return lowerLimit(p.MaxRows, w.req.MaxRows), p.MaxRowsHourly
}

func (a *Authority) budgeted(w *waiter) bool {
	rows, hourly := a.limitsOf(w)
	return rows+hourly > 0 || w.parent != nil && w.parent.Budget != fence.Budget{}
}

// giveBudget lets a new grant draw on its ancestors' pools, and gives it one of its own if those would not do.
func (a *Authority) giveBudget(g *grant, w *waiter) {
	if w.parent != nil {
		g.Budget = w.parent.Budget
	}
	rows, hourly := a.limitsOf(w)
	inherited := g.Budget.Pools()
	if hourly == 0 && (rows == 0 || slices.ContainsFunc(inherited, func(p fence.Pool) bool { return p.Rows <= rows })) {
		return
	}
	g.Budget[len(inherited)] = fence.Pool{Epoch: g.Epoch, Rows: cmp.Or(rows, noLimit)}
	a.head.Version = max(a.head.Version, undoFormat)
	a.storePool(&pool{Epoch: g.Epoch, Hourly: hourly, Executor: g.Executor})
}

func (a *Authority) storePool(p *pool) {
	if p.Ended != 0 && len(p.Awaited) == 0 {
		delete(a.budgets.pools, p.Epoch)
		a.remove(kindPool, epochKey(p.Epoch))
		return
	}
	a.budgets.pools[p.Epoch] = p
	a.put(kindPool, epochKey(p.Epoch), p)
}

// endPool is called as the end of a grant is recorded.
func (a *Authority) endPool(g *grant) {
	p := a.budgets.pools[g.Epoch]
	if p == nil {
		return
	}
	p.Ended = g.ending.Epoch
	for _, t := range a.targets.all {
		if p.Hourly > 0 && t.opens(g) && !t.isGate() && (t.link.counts || t.link.seen == nil) {
			p.Awaited = append(p.Awaited, t.Name)
		}
	}
	a.storePool(p)
}

// WithinBudget refuses a permitted write that the grant's budget has no room for.
func (p Clearance) WithinBudget() error {
	for _, limit := range p.budget.Pools() {
		if counted := p.call.a.budgets.pools[limit.Epoch]; counted == nil || counted.Spent[wire.DocumentsReceiver] >= limit.Rows {
			return p.Refuse(fence.Errorf(fence.OverBudget, "This grant may change documents %d times, and has done so. Stop this work and do not retry.", limit.Rows))
		}
	}
	return nil
}

func (a *Authority) countDocument(b fence.Budget) {
	for _, limit := range b.Pools() { // the grant's own comes last, and may end it
		p := a.budgets.pools[limit.Epoch]
		a.count(p, wire.DocumentsReceiver, p.Spent[wire.DocumentsReceiver]+1)
	}
}

// count takes a receiver's new total for a pool, and holds the executor if that passes its hourly limit.
func (a *Authority) count(p *pool, receiver string, total int64) {
	more := total - p.Spent[receiver]
	if more <= 0 {
		return
	}
	if p.Spent == nil {
		p.Spent = map[string]int64{}
	}
	p.Spent[receiver] = total
	a.storePool(p)
	if p.Hourly == 0 {
		return
	}
	minute, sum := a.now.Wall.Unix()/60, more
	r := rate{minute: more}
	for at, rows := range a.budgets.rates[p.Executor] {
		if minute-at < int64(time.Hour/time.Minute) {
			r[min(at, minute)] += rows // the clock may have been set back
			sum += rows
		}
	}
	a.budgets.rates[p.Executor] = r
	a.put(kindRate, p.Executor, r)
	if sum > p.Hourly && a.holds.onExecutors[p.Executor] == nil {
		reason := fmt.Sprintf("it changed %d rows and documents within an hour, and its limit is %d", sum, p.Hourly)
		a.placeHold(&hold{Executor: p.Executor, By: self, Reason: reason}, causeHeld)
	}
}

// forgetRate starts an executor's hour afresh. Otherwise its first write after a resume would hold it again.
func (a *Authority) forgetRate(executor string) {
	if a.budgets.rates[executor] != nil {
		delete(a.budgets.rates, executor)
		a.remove(kindRate, executor)
	}
}

// Budgets reports whether any grant has a budget, so that targets have counts to read.
func (a *Authority) Budgets() bool { return len(a.budgets.pools) > 0 }

// Metered takes a target's counts, and returns the pools that the target may forget.
// A target that counts nothing gives the last epoch, and no pools.
func (a *Authority) Metered(name string, m target.Reading) (forget []fence.Epoch) {
	t, err := a.targets.get(name)
	if err != nil || a.Ready() != nil || t.Restored != nil {
		return nil
	}
	for _, epoch := range slices.Sorted(maps.Keys(m.Pools)) {
		if p := a.budgets.pools[epoch]; p != nil {
			a.count(p, name, min(m.Pools[epoch].Spent, noLimit))
		} else {
			forget = append(forget, epoch)
		}
	}
	var settled []*pool
	for _, p := range a.budgets.pools {
		before := len(p.Awaited)
		p.Awaited = slices.DeleteFunc(p.Awaited, func(awaited string) bool {
			other, err := a.targets.get(awaited)
			return err != nil || other.Retired || awaited == name && m.At >= p.Ended && !m.Pools[p.Epoch].InUse
		})
		if len(p.Awaited) < before {
			settled = append(settled, p)
		}
	}
	slices.SortFunc(settled, func(x, y *pool) int { return cmp.Compare(x.Epoch, y.Epoch) })
	for _, p := range settled {
		a.storePool(p)
	}
	return forget
}

// budgetView shows the pool of a grant that has the least left, or nil if none limits it.
func (a *Authority) budgetView(g *grant) (view *wire.Budget) {
	for _, limit := range g.Budget.Pools() {
		b := wire.Budget{MaxRows: limit.Rows}
		if p := a.budgets.pools[limit.Epoch]; p != nil {
			for _, spent := range p.Spent {
				b.Spent = max(b.Spent, spent)
			}
		}
		if limit.Rows != noLimit && (view == nil || b.MaxRows-b.Spent < view.MaxRows-view.Spent) {
			view = &b
		}
	}
	for _, t := range a.targets.all {
		if view != nil && !t.Retired && t.coversAny(g.scopes) && (!t.link.counts || slices.ContainsFunc(g.scopes, t.observed.overlaps)) {
			view.Uncounted = append(view.Uncounted, t.Name)
		}
	}
	return view
}
