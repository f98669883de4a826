package server

import (
	"context"
	"time"

	"github.com/picket/picket/internal/target"
)

const (
	// backOffSteps is how many steps of a back-off make one poll interval.
	backOffSteps = 5
	// maxDoublings bounds a back-off, at about 13 poll intervals.
	maxDoublings = 6
	// pacedOverdue allows for a hosted service, to which a healthy call can take seconds.
	pacedOverdue = 5 * time.Second
)

// pollInterval is the time between two looks at a receiver, which may be nil.
func (s *Server) pollInterval(receiver any) time.Duration {
	if paced, ok := receiver.(target.Paced); ok {
		return max(s.cfg.Poll, paced.Pace())
	}
	return s.cfg.Poll
}

// pace returns the time between two polls of the runner's target, and sets r.overdue to suit it.
func (r *runner) pace() (interval time.Duration, paced bool) {
	t, _ := r.connect(false) // a task reports the error
	r.overdue = taskOverdue
	if _, paced = t.(target.Paced); paced {
		r.overdue = pacedOverdue
	}
	return r.s.pollInterval(t), paced
}

// backOff leaves a [target.Paced] target alone, for twice as long after each failure in a row.
// A hold waits no longer than one interval. It reports false if ctx has ended.
func (r *runner) backOff(ctx context.Context, interval time.Duration, failures int) bool {
	for waited := range 1 << min(failures-1, maxDoublings) {
		if waited >= backOffSteps {
			holding, _ := call(r.s, ctx, prompt, func(st *step) (bool, error) { return st.HoldWaitsFor(r.conn.Name), nil })
			if holding {
				break
			}
		}
		if !sleep(ctx, interval/backOffSteps) {
			return false
		}
	}
	return true
}
