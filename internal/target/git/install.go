package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// maxGrants bounds the grants that are open at one repository, since every push and fetch lists their refs.
	maxGrants = 5000
	// changeTries bounds how often one change is refused before it fails.
	changeTries = 4
)

func (r *repository) Observe(ctx context.Context, watch target.Watch) (target.Report, error) {
	if err := r.turn.take(ctx); err != nil {
		return target.Report{}, err
	}
	defer r.turn.release()
	r.watched = watch.Protections
	if err := r.look(ctx); err != nil {
		return target.Report{}, err
	}
	return r.report(r.known.state, watch), nil
}

func (r *repository) report(s *state, watch target.Watch) target.Report {
	return target.Report{
		Owner: s.owner(), Position: s.Position, Boot: s.Boot, Seal: s.Seal, SealReason: s.SealReason, Restored: s.Restored,
		Obstacles: s.obstacles(watch.Protections), InForce: r.inForce(),
	}
}

// look reads the fence into r.known. If the grants' refs are not those of the state, some of them
// came back from a copy. It then seals the fence, on the condition that they are still as it saw them:
// a host that is halfway through a push shows the same for a moment.
func (r *repository) look(ctx context.Context) (err error) {
	for range changeTries {
		began := time.Now()
		v, failed := r.read(ctx, r.known, true)
		if r.known = nil; failed != nil {
			return failed
		}
		r.record.notice(v.refs, began)
		stray := v.stray()
		if stray == "" {
			r.remember(v)
			return nil
		}
		next := *v.state
		next.seal(stray+" did not agree with the fence's state, as after a restore or a push from a mirror", true)
		if err = r.write(ctx, v, &next, update{ref: stray, leased: true, from: v.refs[stray]}); !isRefused(err) {
			return err
		}
	}
	return err
}

func (r *repository) remember(v *view) {
	r.known = v
	r.latest.Store(v.state)
}

// stray returns a grant's ref that should not exist, or else one that should and does not.
func (v *view) stray() (missing string) {
	open := map[string]bool{}
	for _, e := range v.Grants {
		if open[grantRef(e.Epoch)] = true; v.refs[grantRef(e.Epoch)] == "" {
			missing = grantRef(e.Epoch)
		}
	}
	for ref := range v.refs {
		if strings.HasPrefix(ref, grantRefs) && !open[ref] {
			return ref
		}
	}
	return missing
}

func (s *state) seal(reason string, restored bool) {
	s.Boot, s.Seal, s.SealReason, s.Restored, s.Grants = rand.Text(), target.Closed, reason, restored, nil
}

func (r *repository) Seal(ctx context.Context, reason string) error {
	_, err := r.change(ctx, func(s *state) error {
		s.seal(reason, false)
		s.ensure(r.watched) // a restore may have taken some away, and a seal stops pushes only to protected branches
		return nil
	})
	return err
}

func (r *repository) Install(ctx context.Context, b target.Batch) (target.Report, error) {
	var excess []fence.Entry
	s, err := r.change(ctx, func(s *state) error {
		if s.Position != b.From || s.Boot != b.Boot || s.Seal != target.Unsealed && !b.Unseal {
			return target.ErrConflict
		}
		open := map[fence.Epoch]fence.Entry{}
		if b.Reset {
			s.Grants = nil
		}
		for _, e := range slices.Concat(s.Grants, b.Open) {
			open[e.Epoch] = e
		}
		for _, epoch := range b.Close {
			delete(open, epoch)
		}
		all := slices.SortedFunc(maps.Values(open), func(a, b fence.Entry) int { return cmp.Compare(a.Epoch, b.Epoch) })
		s.Grants, excess = all[:min(len(all), maxGrants)], all[min(len(all), maxGrants):]
		s.Position, s.Holds, s.Seal, s.SealReason, s.Restored = b.To, b.Holds, target.Unsealed, "", false
		return nil
	})
	if err != nil {
		return target.Report{}, err
	}
	report := r.report(s, b.Watch)
	for _, e := range excess { // the obstacle makes the authority refuse the grant
		for _, scope := range e.Scopes() {
			report.Obstacles = append(report.Obstacles, target.Obstacle{Scope: scope, Detail: fmt.Sprintf("it has %d open grants, which is the limit", maxGrants)})
		}
	}
	return report, nil
}

// change edits a copy of the state, and stores that by compare-and-swap. Edit may be called
// several times, and must replace the state's lists instead of writing to them.
func (r *repository) change(ctx context.Context, edit func(*state) error) (*state, error) {
	if err := r.turn.take(ctx); err != nil {
		return nil, err
	}
	defer r.turn.release()
	// The first attempt goes by the last look, so that a change is normally one push.
	for refusals, fresh := 0, r.known == nil; ; fresh = true {
		if fresh {
			if err := r.look(ctx); err != nil {
				return nil, err
			}
		}
		next := *r.known.state
		if err := edit(&next); err != nil && fresh {
			return &next, err
		} else if err != nil {
			continue
		}
		var err error
		if refusals > 0 {
			err = r.markClosing(ctx, &next)
		}
		if err == nil {
			err = r.write(ctx, r.known, &next)
		}
		if refusals++; !isRefused(err) || refusals == changeTries {
			return &next, err
		}
	}
}

// markClosing tells the helpers and the hook to begin no more pushes under the grants that next closes.
func (r *repository) markClosing(ctx context.Context, next *state) error {
	v := r.known
	_, closed := v.differences(next)
	var marks []update
	for _, ref := range closed {
		if mark := closingRefs + strings.TrimPrefix(ref, grantRefs); v.refs[mark] == "" && len(marks) < refsAtOnce {
			marks = append(marks, update{ref: mark, to: placeholder(v.format()).id})
		}
	}
	if len(marks) == 0 {
		return nil
	}
	marked := *v.state
	marked.Holds = next.Holds
	return r.swap(ctx, v, &marked, marks)
}

// placeholder is the commit of a ref that only needs to exist.
func placeholder(f format) commit { return f.commit("Picket", nil, time.Time{}) }

// differences returns the grants' refs to create and to delete.
func (v *view) differences(next *state) (opened, closed []string) {
	open := map[string]bool{}
	for _, e := range next.Grants {
		if open[grantRef(e.Epoch)] = true; v.refs[grantRef(e.Epoch)] == "" {
			opened = append(opened, grantRef(e.Epoch))
		}
	}
	for ref := range v.refs {
		if strings.HasPrefix(ref, grantRefs) && !open[ref] {
			closed = append(closed, ref)
		}
	}
	slices.Sort(closed)
	return opened, closed
}

// write takes the fence from v to next, with some more updates in its last push. Many grants are
// changed in steps that stay at the old position, closings first, so a failure loses no progress.
func (r *repository) write(ctx context.Context, v *view, next *state, more ...update) error {
	for {
		opened, closed := v.differences(next)
		closed = slices.DeleteFunc(closed, func(ref string) bool { return len(more) > 0 && ref == more[0].ref })
		last := len(opened)+len(closed) <= refsAtOnce
		closed = closed[:min(len(closed), refsAtOnce)]
		opened = opened[:min(len(opened), refsAtOnce-len(closed))]
		updates := []update{{ref: noRef}}
		for _, ref := range closed {
			updates = append(updates, update{ref: ref})
			if mark := closingRefs + strings.TrimPrefix(ref, grantRefs); v.refs[mark] != "" {
				updates = append(updates, update{ref: mark})
			}
		}
		for _, ref := range opened {
			updates = append(updates, update{ref: ref, to: placeholder(v.format()).id})
		}
		if last {
			return r.swap(ctx, v, next, append(updates, more...))
		}
		if err := r.swap(ctx, v, v.partway(next, updates), updates); err != nil {
			return err
		}
		v = r.known
	}
}

// partway returns the state that has the grants whose refs exist after some updates.
func (v *view) partway(next *state, updates []update) *state {
	step, after := *v.state, v.refs.after(updates)
	if step.Grants, step.Holds = nil, next.Holds; next.Seal == target.Unsealed {
		step.Seal, step.SealReason, step.Restored = next.Seal, next.SealReason, next.Restored
	}
	for _, e := range slices.Concat(next.Grants, v.Grants) {
		if ref := grantRef(e.Epoch); after[ref] != "" {
			step.Grants = append(step.Grants, e)
			delete(after, ref)
		}
	}
	return &step
}

func (all refs) after(updates []update) refs {
	after := maps.Clone(all)
	for _, u := range updates {
		if after[u.ref] = u.to; u.to == "" {
			delete(after, u.ref)
		}
	}
	return after
}

// swap replaces the state, if it is still that of v, in one push with some updates.
func (r *repository) swap(ctx context.Context, v *view, next *state, updates []update) error {
	f := v.format()
	next.Nonce = rand.Text()
	written, rules := next.commit(f), next.rules(f)
	updates = append(updates, update{ref: stateRef, to: written.id, leased: true, from: v.refs[stateRef]}, update{ref: rulesRef, to: rules.id})
	r.known = nil
	err := r.push(ctx, f, []commit{written, rules, placeholder(f)}, updates...)
	if err == nil {
		r.remember(&view{next, v.refs.after(updates)})
	}
	return err
}

// Credential tells picket run where the repository is. Its token holds no secret: it is as much
// of the state as the helper needs for this grant, and saves the helper a fetch.
func (r *repository) Credential(_ context.Context, grant fence.Entry) (wire.Credential, error) {
	c := wire.Credential{Kind: kind, Server: r.address, ExpiresAt: grant.NotAfter}
	if s := r.latest.Load(); s != nil {
		c.Token = string(encode(state{Format: s.Format, Ledger: s.Ledger, Name: s.Name, Protections: s.Protections, Grants: []fence.Entry{grant}}))
	}
	return c, nil
}

// errUnchanged ends a change that has nothing to do.
var errUnchanged = errors.New("nothing to change")
