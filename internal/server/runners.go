package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
)

const (
	taskTimeout = 15 * time.Second
	// taskOverdue is how long a call may take before the target is shown as unreachable.
	taskOverdue = 1500 * time.Millisecond
	// retryPause keeps a target that fails at once from being called in a tight loop.
	retryPause = 50 * time.Millisecond
)

// runners has one runner for each target in the ledger.
type runners struct {
	s      *Server
	ctx    context.Context
	mu     sync.Mutex
	byName map[string]*runner
	all    sync.WaitGroup
}

// runner makes the calls that the authority asks for on one target, one at a time.
type runner struct {
	s     *Server
	conn  authority.Connection
	wakes chan struct{}
	stop  context.CancelFunc
	done  chan struct{}

	record recordKeeper
	// overdue is how long a call may take before the target is shown as unreachable.
	overdue time.Duration

	mu     sync.Mutex
	url    string
	target target.Target
}

// update starts and stops runners to match the ledger, and wakes those named, or with nil all. It never waits.
func (rs *runners) update(conns []authority.Connection, wake []string) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.s.cfg.Offline || rs.s.scheduler != nil || rs.ctx.Err() != nil {
		return
	}
	for name, r := range rs.byName {
		if !slices.ContainsFunc(conns, func(c authority.Connection) bool { return c.Name == name }) {
			r.stop()
			delete(rs.byName, name)
		}
	}
	for _, conn := range conns {
		r := rs.byName[conn.Name]
		if r == nil || r.conn != conn {
			rs.start(conn, r)
		} else if wake == nil || slices.Contains(wake, conn.Name) {
			select {
			case r.wakes <- struct{}{}:
			default:
			}
		}
	}
}

func (rs *runners) start(conn authority.Connection, previous *runner) {
	r := &runner{s: rs.s, conn: conn, wakes: make(chan struct{}, 1), done: make(chan struct{})}
	r.record.turn = make(chan struct{}, 1)
	ctx, stop := context.WithCancel(rs.ctx)
	r.stop, rs.byName[conn.Name] = stop, r
	rs.all.Go(func() {
		defer close(r.done)
		defer stop()
		if previous != nil {
			previous.stop()
			<-previous.done
		}
		r.run(ctx)
	})
}

// wait returns when the runners have ended, after their context has.
func (rs *runners) wait() {
	rs.mu.Lock() // an update that began before the context ended may still start one
	clear(rs.byName)
	rs.mu.Unlock()
	rs.all.Wait()
}

// target returns the connection to a target, for calls outside its runner.
func (rs *runners) target(name string) (target.Target, error) {
	r, err := rs.get(name)
	if err != nil {
		return nil, err
	}
	return r.connect(false)
}

func (rs *runners) get(name string) (*runner, error) {
	rs.mu.Lock()
	r := rs.byName[name]
	rs.mu.Unlock()
	if r == nil {
		return nil, fence.Errorf(fence.NotFound, "The target %.128q is unknown, missing or retired. Connect it with: picket target add NAME URL", name)
	}
	return r, nil
}

// connect opens the target. With again it first reads the URL's source anew, since a password may have changed.
func (r *runner) connect(again bool) (target.Target, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.target != nil && !again {
		return r.target, nil
	}
	driver, url, err := r.s.resolve(r.conn.Source)
	if err != nil || url == r.url {
		return r.target, err
	}
	if driver.Kind != r.conn.Kind {
		return nil, fence.Errorf(fence.Invalid, "the URL of the %s target %s now names a %s one", r.conn.Kind, r.conn.Name, driver.Kind)
	}
	opened, err := openTarget(driver, url, r.conn.Key)
	if err != nil {
		return nil, err
	}
	if old := r.target; old != nil {
		go func() { _ = old.Close() }() // it may wait for calls under way
	}
	r.url, r.target = url, opened
	return opened, nil
}

func (r *runner) run(ctx context.Context) {
	defer func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.target != nil {
			_ = r.target.Close()
		}
	}()
	var keeping sync.WaitGroup
	defer keeping.Wait()
	keeping.Go(func() { r.keepRecord(ctx) })
	keeping.Go(func() { r.keepMeter(ctx) })
	interval, _ := r.pace()
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for poll, failures := true, 0; ; {
		failed := r.work(ctx, poll, failures > 0)
		if failures++; !failed {
			failures = 0
		}
		now, paced := r.pace()
		if now != interval { // its URL has changed
			interval = now
			tick.Reset(interval)
		}
		if failed && paced {
			if poll = true; !r.backOff(ctx, interval, failures) {
				return
			}
			tick.Reset(interval)
			continue
		}
		if failed && !sleep(ctx, retryPause) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-r.wakes:
			poll = false
		case <-tick.C:
			poll = true
		}
	}
}

// work runs tasks until there is none, or one fails.
func (r *runner) work(ctx context.Context, poll, reconnect bool) (failed bool) {
	task, err := call(r.s, ctx, urgent, func(st *step) (authority.Task, error) { return st.NextTask(r.conn.Name, poll), nil })
	for conflicts := 0; err == nil && task.Kind != authority.Idle && ctx.Err() == nil; reconnect = false {
		done, outcome := task, r.await(ctx, task, reconnect)
		if ctx.Err() != nil {
			break
		}
		if errors.Is(outcome.Err, target.ErrConflict) || done.Kind == authority.Seal {
			conflicts++
		}
		failed := conflicts > 2 || outcome.Err != nil && !errors.Is(outcome.Err, target.ErrConflict)
		task, err = call(r.s, ctx, urgent, func(st *step) (authority.Task, error) {
			if st.TaskDone(done, outcome); failed {
				return authority.Task{}, nil
			}
			return st.NextTask(r.conn.Name, false), nil
		})
		if failed {
			return true
		}
	}
	return err != nil
}

// await performs a task, and tells the authority if it takes too long.
func (r *runner) await(ctx context.Context, task authority.Task, reconnect bool) authority.Outcome {
	if r.s.scheduler != nil {
		return r.perform(ctx, task, reconnect)
	}
	told := make(chan struct{})
	timer := time.AfterFunc(r.overdue, func() {
		defer close(told)
		_ = r.s.do(ctx, urgent, func(st *step) error {
			st.TaskOverdue(task)
			return nil
		})
	})
	outcome := r.perform(ctx, task, reconnect)
	if !timer.Stop() {
		<-told // so that it cannot reach the authority after the outcome
	}
	return outcome
}

func (r *runner) perform(ctx context.Context, task authority.Task, reconnect bool) (o authority.Outcome) {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	defer func() {
		if p := recover(); p != nil { // one target's driver must not take the others down
			o.Err = fmt.Errorf("the driver failed: %v", p)
		}
	}()
	t, err := r.connect(reconnect)
	if err != nil {
		return authority.Outcome{Err: err}
	}
	_, counts := t.(target.Meter)
	if !counts {
		task.Batch.Open = withoutBudgets(task.Batch.Open)
	}
	switch task.Kind {
	case authority.Observe:
		o.Report, o.Err = t.Observe(ctx, task.Batch.Watch)
	case authority.Install:
		o.Report, o.Err = t.Install(ctx, task.Batch)
	case authority.Seal:
		o.Err = t.Seal(ctx, task.Reason)
	case authority.FindReceipt:
		o.Receipt, o.Err = target.Receipt(ctx, t, task.Scope, task.Key)
	case authority.Idle:
	}
	o.Report.Counts = counts
	return o
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
