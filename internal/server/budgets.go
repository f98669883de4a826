package server

import (
	"context"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// keepMeter brings a target's counts to the authority at each poll, while any grant has
// a budget. It runs beside the target's runner, so that no hold waits for it.
func (r *runner) keepMeter(ctx context.Context) {
	for leftovers, failing := true, false; sleep(ctx, r.s.cfg.Poll); {
		wanted, err := call(r.s, ctx, ordinary, func(st *step) (bool, error) { return st.Budgets(), nil })
		if err != nil || !wanted && !leftovers {
			continue
		}
		if leftovers, err = r.readMeter(ctx); err != nil && wanted && !failing && ctx.Err() == nil {
			r.s.cfg.Log.Warn("a target's counts for budgets were not read, so hourly limits wait; trying again", "target", r.conn.Name, "error", err)
		}
		leftovers, failing = leftovers || wanted, err != nil // the last grant's counts need one more turn
	}
}

// readMeter reports whether the target still had counts.
func (r *runner) readMeter(ctx context.Context) (leftovers bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	t, err := r.connect(false)
	if err != nil {
		return false, err
	}
	reading := target.Reading{At: fence.MaxEpoch}
	meter, counts := t.(target.Meter)
	if counts {
		if reading, err = meter.ReadMeter(ctx); err != nil {
			return false, err
		}
	}
	forget, err := call(r.s, ctx, ordinary, func(st *step) ([]fence.Epoch, error) { return st.Metered(r.conn.Name, reading), nil })
	if err == nil && len(forget) > 0 {
		err = meter.ForgetPools(ctx, forget)
	}
	return len(reading.Pools) > 0, err
}

func withoutBudgets(entries []fence.Entry) []fence.Entry {
	entries = slices.Clone(entries)
	for i := range entries {
		entries[i].Budget = fence.Budget{}
	}
	return entries
}
