package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// objectsPerPoll bounds how many confirmed objects one poll reads, and how many
// unconfirmed ones it tries again.
const objectsPerPoll = 16

// Observe finishes what an interrupted install left, and checks the next objects in rotation.
func (t *Target) Observe(ctx context.Context, watch target.Watch) (target.Report, error) {
	s, err := t.load(ctx)
	if err != nil {
		return target.Report{}, err
	}
	t.mu.Lock()
	t.turn++
	due := append(inTurn(s.resources(), t.turn), inTurn(s.unconfirmed(), t.turn)...)
	t.mu.Unlock()
	report, err := t.report(ctx, s, due, watch)
	if err == nil {
		t.sweepAccounts(ctx, s)
	}
	return report, err
}

func inTurn(resources []string, turn int) []string {
	if len(resources) == 0 {
		return nil
	}
	pages := slices.Collect(slices.Chunk(resources, objectsPerPoll))
	return pages[turn%len(pages)]
}

func (s *state) unconfirmed() []string {
	return slices.DeleteFunc(s.resources(), func(resource string) bool { return s.Objects[resource].Confirmed })
}

// Install commits the batch by swapping the state, then fences the objects that it changed.
func (t *Target) Install(ctx context.Context, batch target.Batch) (target.Report, error) {
	s, err := t.update(ctx, func(s *state) error { return s.apply(batch) })
	if err != nil {
		return target.Report{}, err
	}
	// A busy target may get installs in place of polls, so they take their turn too.
	t.mu.Lock()
	t.turn++
	due := append(inTurn(s.resources(), t.turn), s.unconfirmed()...)
	t.mu.Unlock()
	return t.report(ctx, s, due, batch.Watch)
}

func (s *state) apply(batch target.Batch) error {
	if s.Position != batch.From || s.Boot != batch.Boot || s.Seal != target.Unsealed && !batch.Unseal {
		return target.ErrConflict
	}
	s.Position = batch.To
	if batch.Unseal {
		s.Seal, s.SealReason = target.Unsealed, ""
		maps.DeleteFunc(s.Objects, func(_ string, o *object) bool { return o.Stray && o.Confirmed })
		for _, o := range s.Objects {
			o.Restored = false
		}
	}
	if batch.Reset {
		s.Open = nil
	}
	coversNothing := func(scope fence.Scope) bool {
		for _, o := range s.Objects {
			if scope.Covers(o.scope()) {
				return false
			}
		}
		return true
	}
	for _, entry := range batch.Open {
		g := newGrant(entry)
		g.Also = slices.DeleteFunc(entry.Also.All(), coversNothing)
		if (len(g.Also) > 0 || !coversNothing(g.Scope)) && s.grant(g.Account) == nil {
			s.Open = append(s.Open, g)
			if len(g.Also) > 0 {
				s.Format = format
			}
		}
	}
	s.Open = slices.DeleteFunc(s.Open, func(g grant) bool { return slices.Contains(batch.Close, g.Epoch) })
	s.Holds = slices.DeleteFunc(slices.Clone(batch.Holds), coversNothing)
	return nil
}

// Seal also closes objects that have a policy and are not in the state, which may
// itself have been restored or deleted.
func (t *Target) Seal(ctx context.Context, reason string) error {
	guarded, err := t.guarded(ctx)
	if err != nil {
		return err
	}
	seal := func(s *state) error {
		s.Seal, s.SealReason, s.Boot, s.Open = target.Closed, reason, rand.Text(), nil
		s.adopt(guarded)
		for _, o := range s.Objects {
			o.Fence.Version = ""
		}
		return nil
	}
	s, err := t.update(ctx, seal)
	if errors.Is(err, target.ErrNotInstalled) && len(guarded) > 0 {
		s = newState(target.Owner{})
		err = cmp.Or(seal(s), t.save(ctx, s))
	}
	if err == nil {
		s, err = t.settle(ctx, s, s.resources())
	}
	if err != nil {
		return err
	}
	var left []string
	for _, resource := range s.unconfirmed() {
		left = append(left, resource+": "+t.trouble(s.Objects[resource]))
	}
	if len(left) > 0 {
		return fmt.Errorf("the target is sealed, but these objects may still be open: %s", strings.Join(left, "; "))
	}
	return nil
}

func (s *state) adopt(guarded []protected) {
	for _, p := range guarded {
		if s.Objects[p.Resource] == nil {
			s.Objects[p.Resource] = &object{protected: p, Stray: true}
		}
	}
}

// report settles the objects that are due, and says what the target cannot vouch for.
func (t *Target) report(ctx context.Context, s *state, due []string, watch target.Watch) (target.Report, error) {
	s, err := t.settle(ctx, s, due)
	if err != nil {
		return target.Report{}, err
	}
	unguarded, err := t.checkGuards(ctx, s, due)
	if err != nil {
		return target.Report{}, err
	}
	report := target.Report{Owner: s.owner(), Position: s.Position, Boot: s.Boot, Seal: s.Seal, SealReason: s.SealReason, Cursor: watch.Cursor}
	for _, p := range watch.Protections {
		obstacle := target.Obstacle{Scope: fence.Scope(p.Scope), Resource: p.Resource,
			Detail: "the cluster has no record of this protection; protect the object again"}
		if o := s.Objects[p.Resource]; o != nil && !o.Stray && sameProtection(o.Protection, p) {
			obstacle.Detail, obstacle.Restored = cmp.Or(t.trouble(o), unguarded[p.Resource]), o.Restored
		}
		if obstacle.Detail != "" {
			report.Obstacles = append(report.Obstacles, obstacle)
		}
	}
	return report, nil
}

func (t *Target) trouble(o *object) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.troubles[o.Resource] != "":
		return t.troubles[o.Resource]
	case !o.Confirmed:
		return "its fence has not been written yet"
	case o.Restored:
		return "it was found with an earlier fence, as after a restore, and was closed again; check its content, then run picket admit --target"
	}
	return ""
}
