package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

const (
	// maxRunningUndos bounds the undos and plans under way, and maxKeptUndos those whose results can still be read.
	maxRunningUndos = 8
	maxKeptUndos    = 64
	undoTimeout     = 2 * time.Hour
	defaultUndoWait = 20 * time.Second
)

// undoSet has the undos that run beside the requests which began them, and the latest that have ended.
// It is only in memory. A restart ends them all, and running one again changes nothing twice.
type undoSet struct {
	ctx     context.Context // ends when the server stops
	mu      sync.Mutex
	all     []*undo // oldest first
	running sync.WaitGroup
}

// add starts an undo, or returns the one that an earlier copy of its request started.
func (us *undoSet) add(u *undo) (*undo, error) {
	us.mu.Lock()
	defer us.mu.Unlock()
	running := 0
	for _, other := range us.all {
		if u.req.RequestID != "" && other.req.RequestID == u.req.RequestID && other.sel.id.Name == u.sel.id.Name {
			if other.req != u.req {
				return nil, fence.Errorf(fence.KeyReused, "This request_id was used for another undo. Make a new random one for each request.")
			}
			return other, nil
		}
		if !other.ended() {
			running++
		}
	}
	if us.ctx.Err() != nil {
		return nil, errStopping
	}
	if running == maxRunningUndos {
		return nil, fence.Errorf(fence.RateLimited, "%d undos or plans are under way, which is the limit. Try again when one has ended.", running)
	}
	if len(us.all) == maxKeptUndos {
		oldest := slices.IndexFunc(us.all, (*undo).ended)
		us.all = slices.Delete(us.all, oldest, oldest+1)
	}
	us.all = append(us.all, u)
	us.running.Go(func() {
		ctx, cancel := context.WithTimeout(us.ctx, undoTimeout)
		defer cancel()
		u.run(ctx)
	})
	return u, nil
}

// runBeside runs other work that outlasts its request, and that a stopping server must end and wait for.
func (us *undoSet) runBeside(limit time.Duration, work func(context.Context)) error {
	us.mu.Lock()
	defer us.mu.Unlock()
	if us.ctx.Err() != nil {
		return errStopping
	}
	us.running.Go(func() {
		ctx, cancel := context.WithTimeout(us.ctx, limit)
		defer cancel()
		work(ctx)
	})
	return nil
}

func (us *undoSet) find(id string) *undo {
	us.mu.Lock()
	defer us.mu.Unlock()
	if i := slices.IndexFunc(us.all, func(u *undo) bool { return u.ID == id }); i >= 0 {
		return us.all[i]
	}
	return nil
}

// wait returns when every undo has ended, after their context has.
func (us *undoSet) wait() {
	us.mu.Lock() // an add that began before the context ended may still start one
	defer us.mu.Unlock()
	us.running.Wait()
}

// Undo plans an undo or applies it. It waits a while for the end, and the undo goes on if that is not enough.
func (s *Server) Undo(ctx context.Context, id auth.Identity, req wire.UndoRequest) (wire.Undo, error) {
	type allowed struct {
		parts []fence.Scope
		epoch fence.Epoch
	}
	may, err := read(s, ctx, id, func(st *step) (allowed, error) {
		parts, err := st.MayUndo(id, req)
		return allowed{parts, st.Epoch()}, err
	})
	waitMs := *cmp.Or(req.WaitMs, new(defaultUndoWait.Milliseconds()))
	if err = cmp.Or(err, authority.ValidMillis("wait_ms", waitMs, 0, maxEventWait)); err != nil {
		return wire.Undo{}, err
	}
	sel, err := s.selectChanges(ctx, id, may.parts, wire.ChangeQuery{Scope: req.Scope, Epoch: int64(req.Epoch), Executor: req.Executor, Since: req.Since, Target: req.Target})
	if err != nil {
		return wire.Undo{}, err
	}
	receivers, unrecorded, err := s.receivers(ctx, sel)
	if err != nil {
		return wire.Undo{}, err
	}
	req.WaitMs, req.Since = nil, req.Since.UTC() // so that two copies of the request are equal
	u := &undo{s: s, req: req, sel: sel, receivers: receivers, done: make(chan struct{})}
	u.ID, u.Reason, u.Began = strings.ToLower(rand.Text()), req.Reason, may.epoch
	u.view = wire.Undo{ID: u.ID, State: wire.UndoRunning, Scopes: []fence.Scope{}, Parts: []wire.UndoPart{}, Effects: []wire.Effect{}, Unrecorded: unrecorded}
	if u, err = s.undos.add(u); err != nil {
		return wire.Undo{}, err
	}
	return u.await(ctx, waitMs), nil
}

// UndoState returns an undo's progress or result, after waiting a while for its end.
func (s *Server) UndoState(ctx context.Context, id auth.Identity, undoID string, waitMs int64) (wire.Undo, error) {
	u := s.undos.find(undoID)
	err := s.do(ctx, laneFor(id, prompt), func(st *step) error {
		if _, err := st.Visible(id, "changes", "", authority.Staff...); err != nil || u == nil {
			return err
		}
		// Its conflicts may show a row that has since moved anywhere within the prefixes of whoever asked for it.
		for _, scope := range u.sel.Within {
			if _, err := st.Allow(id, "changes", string(scope), authority.Staff...); err != nil {
				return err
			}
		}
		return nil
	})
	if err = cmp.Or(err, authority.ValidMillis("wait_ms", waitMs, 0, maxEventWait)); err != nil {
		return wire.Undo{}, err
	}
	if u == nil {
		return wire.Undo{}, fence.Errorf(fence.NotFound, "This server knows no undo %.64q. A restart ends an undo, and leaves each receiver wholly undone or untouched. "+
			"Run the same undo again: it changes nothing twice.", undoID)
	}
	return u.await(ctx, waitMs), nil
}

func (u *undo) await(ctx context.Context, waitMs int64) wire.Undo {
	select {
	case <-u.done:
	case <-ctx.Done():
	case <-u.s.draining:
	case <-time.After(time.Duration(waitMs) * time.Millisecond):
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	view := u.view
	view.Parts = slices.Clone(view.Parts)
	return view
}

func (u *undo) ended() bool {
	select {
	case <-u.done:
		return true
	default:
		return false
	}
}

// show changes what readers of the undo see.
func (u *undo) show(change func(*wire.Undo)) {
	u.mu.Lock()
	defer u.mu.Unlock()
	change(&u.view)
}
