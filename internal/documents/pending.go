package documents

import (
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	// QuickBytes is the most JSON that the server's writer parses for one write, and
	// quickSteps the most that it spends on a patch. Each takes a millisecond or two.
	QuickBytes = 32 << 10
	quickSteps = 16 << 10
	// slotCount bounds the prepared documents that wait in memory for their commits.
	slotCount = 16
	// prepareWait bounds a write's wait for its slot and its turn.
	prepareWait = 10 * time.Second
)

// ErrNotPrepared means that a write is too costly for the server's writer, which a
// hold may be waiting for. Call [Pending.Prepare] elsewhere, and then try again.
var ErrNotPrepared = errors.New("the write has to be prepared first")

// Preparer does the work of costly writes, one at a time: a megabyte of JSON can
// take fifty when parsed, and the other processors stay free for holds.
type Preparer struct {
	turn  chan struct{}
	seed  maphash.Seed
	slots [slotCount]slot
}

// slot is a lock that a write keeps from the start of its preparation until its commit.
// A path always has the same slot. Other writes to that path wait for it, so that
// they cannot keep changing the revision from which the write was prepared.
type slot struct {
	taken chan struct{}
	path  atomic.Pointer[fence.Scope]
}

// NewPreparer returns an idle Preparer.
func NewPreparer() *Preparer {
	p := &Preparer{turn: make(chan struct{}, 1), seed: maphash.MakeSeed()}
	for i := range p.slots {
		p.slots[i].taken = make(chan struct{}, 1)
	}
	return p
}

func (p *Preparer) slotOf(path fence.Scope) *slot {
	return &p.slots[maphash.Comparable(p.seed, path)%slotCount]
}

// Pending is a write on its way to a commit. Nothing of it is parsed until
// [Pending.Parse], which the server calls only after the fence has let it pass.
// It is for one goroutine at a time, and must end with [Pending.Release].
type Pending struct {
	preparer *Preparer
	write    *wire.Write
	path     fence.Scope
	slot     *slot

	// change and invalid are what Prepare found the write to be.
	change  *Change
	invalid error
}

// outcome is what a patch makes of one revision.
type outcome struct {
	revision int64
	body     []byte
	err      error
}

// Begin starts a write to a path, which is the canonical form of w.Path.
func (p *Preparer) Begin(path fence.Scope, w *wire.Write) Pending {
	return Pending{preparer: p, write: w, path: path}
}

// Parse is the package's [Parse] for the writer. It, or the change's Apply,
// returns [ErrNotPrepared] rather than take long.
func (p *Pending) Parse() (*Change, error) {
	if p.change != nil || p.invalid != nil {
		return p.change, p.invalid
	}
	if busy := p.preparer.slotOf(p.path).path.Load(); len(p.write.Body) > QuickBytes || busy != nil && *busy == p.path {
		return nil, ErrNotPrepared
	}
	c, err := Parse(*p.write)
	if err == nil {
		c.quick, c.size = true, len(p.write.Body)
	}
	return c, err
}

// Prepare parses the write, and applies a patch to the revision that newest
// returns. It keeps the result, and not what it parsed. An error is that of newest,
// or says that the write did not get its turn; what is wrong with the write itself
// is left to [Pending.Parse] and [Change.Apply].
func (p *Pending) Prepare(ctx context.Context, newest func() (*wire.Revision, error)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, prepareWait)
	defer cancel()
	if p.slot == nil {
		slot := p.preparer.slotOf(p.path)
		if err := take(ctx, slot.taken); err != nil {
			return err
		}
		p.slot = slot
		slot.path.Store(new(p.path))
	}
	var current *wire.Revision
	if p.write.Method == "PATCH" {
		if current, err = newest(); err != nil {
			return err
		}
	}
	if err := take(ctx, p.preparer.turn); err != nil {
		return err
	}
	defer func() { <-p.preparer.turn }()
	if p.change, p.invalid = Parse(*p.write); p.invalid == nil && p.change.NeedsBody() {
		body, err := p.change.Apply(current)
		p.change = &Change{prepared: &outcome{revisionOf(current), body, err}}
	}
	return nil
}

func take(ctx context.Context, lock chan struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fence.Errorf(fence.RateLimited, "The server is busy with other large writes, and did not take this one. Nothing was changed; retry shortly.")
	}
}

func revisionOf(r *wire.Revision) int64 {
	if r == nil {
		return 0
	}
	return r.Revision
}

// Release gives back the write's slot and memory. It may be called again.
func (p *Pending) Release() {
	if p.slot != nil {
		p.slot.path.Store(nil)
		<-p.slot.taken
	}
	p.slot, p.change, p.invalid = nil, nil, nil
}
