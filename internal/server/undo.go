// An undo goes through these steps, all away from the writer:
//
//  1. Each receiver says which scopes it would write. A plan then asks each what it would do, and ends.
//  2. The undo gets its grant on those scopes. From then on no worker writes there.
//  3. If several receivers have changes, all are planned, so that a conflict in one changes nothing in any.
//  4. One receiver after another takes its changes back in one transaction. The first failure ends the undo.

package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// undo is one plan, or one undo that is applied.
type undo struct {
	authority.Undo
	s         *Server
	req       wire.UndoRequest
	sel       *selection
	receivers []receiver
	done      chan struct{}

	mu   sync.Mutex
	view wire.Undo
}

func (u *undo) run(ctx context.Context) {
	defer close(u.done)
	err := u.work(ctx)
	u.show(func(v *wire.Undo) {
		changed := slices.ContainsFunc(v.Parts, func(p wire.UndoPart) bool {
			return p.State == wire.UndoFailed || p.State == wire.UndoDone && p.Changes() > 0
		})
		switch v.Progress = nil; {
		case err == nil && u.req.Apply:
			v.State = wire.UndoDone
		case err == nil:
			v.State = wire.UndoPlanned
		case changed:
			v.State = wire.UndoFailed
		default:
			v.State = wire.UndoRefused
		}
		if err != nil {
			v.Code, v.Detail = cmp.Or(fence.CodeOf(err), fence.Unavailable), fence.DetailOf(err)
		}
	})
}

func (u *undo) work(ctx context.Context) (err error) {
	defer func() {
		if p := recover(); p != nil { // one target's driver must not take the fence down
			err = fmt.Errorf("the undo failed: %v", p)
		}
	}()
	writing, idle, err := u.findScopes(ctx)
	if err != nil {
		return err
	}
	if !u.req.Apply || len(writing) == 0 {
		return u.plan(ctx, writing, idle)
	}
	lease, err := u.s.awaitGrant(ctx, func(st *step, ticket authority.Ticket) { st.OpenUndo(u.sel.id, u.Undo, ticket) })
	if err != nil {
		return err
	}
	u.show(func(v *wire.Undo) { v.Epoch = lease.Epoch })
	ctx, release := u.keepGrant(ctx, lease.Epoch)
	defer release()
	if err = u.prepare(ctx, writing, idle); err == nil {
		err = u.apply(ctx, writing, lease.Grant)
	}
	if fence.CodeOf(err) == fence.PreconditionFailed {
		u.record(ctx, func(st *step) { st.UndoRefused(u.sel.id, u.Undo, err) })
	}
	return err
}

// findScopes works out the grant's scopes. It returns the receivers that have something to
// take back, and as idle those whose selected changes need nothing more.
func (u *undo) findScopes(ctx context.Context) (writing, idle []receiver, err error) {
	var all []fence.Scope
	for _, r := range u.receivers {
		u.progress(r)("finding the changes", 0, 0)
		var scopes []fence.Scope
		if err = r.trouble; err == nil {
			scopes, err = r.UndoScopes(ctx, u.sel.Selection, fence.MaxGrantScopes)
		}
		var counts []wire.ChangeCount
		if err == nil && len(scopes) == 0 {
			counts, err = r.CountChanges(ctx, u.sel.Selection)
		}
		if err != nil {
			return nil, nil, r.unreadable(ctx, err)
		}
		if all = append(all, scopes...); len(scopes) > 0 {
			writing = append(writing, r)
		} else if len(counts) > 0 {
			idle = append(idle, r)
		}
	}
	u.Scopes, err = authority.UndoScopes(u.sel.id, all)
	u.show(func(v *wire.Undo) { v.Scopes = append(v.Scopes, u.Scopes...) })
	return writing, idle, err
}

// unreadable is the error of a call that could have changed nothing.
func (r receiver) unreadable(ctx context.Context, err error) error {
	if err = cmp.Or(context.Cause(ctx), err); fence.CodeOf(err) != "" && fence.CodeOf(err) != fence.Unavailable {
		return err
	}
	return fence.Errorf(fence.Unavailable, "The changes at %s cannot be read: %s. Nothing was changed. Try again, or undo the other receivers one at a time with --target.",
		r.name, strings.TrimSuffix(fence.DetailOf(err), "."))
}

// plan says what the undo would do.
func (u *undo) plan(ctx context.Context, writing, idle []receiver) error {
	if u.req.Apply { // there is nothing to take back, so whatever the plan was is of no account
		return u.describe(ctx, writing, idle, false)
	}
	name, err := u.planName(ctx)
	if err != nil {
		return err
	}
	blocked, err := read(u.s, ctx, u.sel.id, func(st *step) (blocked string, _ error) {
		if err := st.InTheWayOfUndo(u.Scopes); err != nil {
			blocked = fence.DetailOf(err)
		}
		return blocked, nil
	})
	if err != nil {
		return err
	}
	u.show(func(v *wire.Undo) { v.Plan, v.Blocked = name, blocked })
	return u.describe(ctx, writing, idle, true)
}

// prepare makes the checks that come between getting the grant and the first change.
func (u *undo) prepare(ctx context.Context, writing, idle []receiver) error {
	grown, err := u.s.addDescendants(ctx, u.sel)
	name := u.req.Plan
	if err == nil && name != "" {
		name, err = u.planName(ctx)
	}
	if err == nil && (grown || name != u.req.Plan) {
		err = fence.Errorf(fence.PreconditionFailed, "The selected changes are no longer those of the plan. Nothing was changed. Stop the work with a hold, and look at a new plan.")
	}
	if err != nil {
		return err
	}
	return u.describe(ctx, writing, idle, len(writing) > 1)
}

// planName returns a name that changes whenever the number of selected changes does.
func (u *undo) planName(ctx context.Context) (string, error) {
	var all []wire.ChangeCount
	for _, r := range u.receivers {
		counts, err := r.CountChanges(ctx, u.sel.Selection)
		if err != nil {
			return "", r.unreadable(ctx, err)
		}
		all = append(all, r.named(counts)...)
	}
	text, err := json.Marshal([]any{u.what(), all})
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12]), err
}

// describe shows the effects and permits, and a part for each receiver that has selected changes. Without
// planWriting it leaves the writing ones to be applied. A conflict is an error.
func (u *undo) describe(ctx context.Context, writing, idle []receiver, planWriting bool) error {
	effects, err := u.effects(ctx)
	if err != nil {
		return err
	}
	permits, unsearched, err := u.permits(ctx)
	if err != nil {
		return err
	}
	u.show(func(v *wire.Undo) {
		v.Effects, v.Permits, v.Unrecorded = append(v.Effects, effects...), permits, append(v.Unrecorded, unsearched...)
	})
	if planWriting {
		idle = slices.Concat(writing, idle)
	}
	var conflicts error
	for i, r := range idle {
		part, err := u.ask(ctx, r, "")
		if err != nil {
			return r.unreadable(ctx, err)
		}
		if part.Changes()+part.Already+part.ConflictCount == 0 && part.State != wire.UndoRefused {
			continue
		}
		if u.req.Apply && part.State == wire.UndoPlanned && (!planWriting || i >= len(writing)) {
			if part.Changes() > 0 {
				return fence.Errorf(fence.PreconditionFailed, "Changes are still being made at %s. Nothing was changed. Stop the work with a hold, and run the undo again.", r.name)
			}
			part.State = wire.UndoDone
		}
		u.showPart(part)
		conflicts = cmp.Or(conflicts, conflictOf(part))
	}
	return conflicts
}

func conflictOf(part wire.UndoPart) error {
	if part.State != wire.UndoRefused {
		return nil
	}
	return fence.Errorf(fence.PreconditionFailed, "Some changes at %s cannot be taken back exactly, so nothing was changed there. "+
		"Repair what the conflicts name, or leave their transactions as they are with --skip-conflicts.", part.Target)
}

func (u *undo) apply(ctx context.Context, writing []receiver, grant fence.Grant) error {
	for _, r := range writing {
		// This stands unless the receiver says otherwise, also if its driver panics.
		unknown := r.complete(wire.UndoPart{State: wire.UndoRunning})
		u.showPart(unknown)
		unknown.State, unknown.Detail = wire.UndoFailed, "it is unknown whether this part was applied"
		part, err := func() (wire.UndoPart, error) {
			defer u.showPart(unknown)
			return u.ask(ctx, r, grant)
		}()
		if code := fence.CodeOf(err); code != "" && code != fence.Unavailable { // the receiver's own word that it changed nothing
			u.showPart(r.complete(wire.UndoPart{State: wire.UndoRefused, Detail: fence.DetailOf(err)}))
			return u.whyEnded(ctx, grant.Epoch(), err)
		}
		if err != nil {
			err = u.whyEnded(ctx, grant.Epoch(), err)
			return fence.Errorf(cmp.Or(fence.CodeOf(err), fence.Unavailable), "The undo broke off at %s, which is now wholly undone or untouched: %s. "+
				"Run the same undo again: it changes nothing twice.", r.name, strings.TrimSuffix(fence.DetailOf(err), "."))
		}
		if u.showPart(part); part.State == wire.UndoRefused {
			return conflictOf(part)
		}
		u.record(ctx, func(st *step) { st.Undid(u.sel.id, u.Undo, grant.Epoch(), u.what(), part) })
	}
	return nil
}

// whyEnded prefers the end of the undo's grant to the error that it caused at a receiver.
func (u *undo) whyEnded(ctx context.Context, epoch fence.Epoch, err error) error {
	if ended := u.renew(context.WithoutCancel(ctx), epoch); fence.CodeOf(ended).Fenced() {
		return ended
	}
	return err
}

// ask has a receiver take its changes back, or without a grant plan that.
func (u *undo) ask(ctx context.Context, r receiver, grant fence.Grant) (wire.UndoPart, error) {
	call := target.Undo{Selection: u.sel.Selection, SkipConflicts: u.req.SkipConflicts, Grant: grant, Progress: u.progress(r)}
	if _, applies := r.history.(target.Applier); applies {
		if r.apply == (wire.TargetSource{}) {
			return wire.UndoPart{}, fence.Errorf(fence.Invalid, "An undo at %s needs an ordinary login to write as. Give one: picket target add %[1]s URL --apply-url URL", r.name)
		}
		var err error
		if call.ApplyURL, err = readSource(r.apply); err != nil {
			return wire.UndoPart{}, fence.Errorf(fence.Invalid, "The apply URL of %s: %s", r.name, fence.DetailOf(err))
		}
	}
	call.Progress("starting", 0, 0)
	part, err := r.Undo(ctx, call)
	return r.complete(part), err
}

// complete names the receiver in its part, and leaves no list null.
func (r receiver) complete(part wire.UndoPart) wire.UndoPart {
	part.Target, part.Counts, part.Conflicts = r.name, r.named(part.Counts), append([]wire.Conflict{}, part.Conflicts...)
	return part
}

func (u *undo) showPart(part wire.UndoPart) {
	u.show(func(v *wire.Undo) {
		if i := slices.IndexFunc(v.Parts, func(p wire.UndoPart) bool { return p.Target == part.Target }); i >= 0 {
			v.Parts[i] = part
		} else {
			v.Parts = append(v.Parts, part)
		}
	})
}

func (u *undo) progress(r receiver) func(stage string, done, total int64) {
	return func(stage string, done, total int64) {
		u.show(func(v *wire.Undo) {
			v.Progress = &wire.UndoProgress{Target: r.name, Stage: stage, Done: done, Total: total}
		})
	}
}

// keepGrant renews the undo's grant until release is called. The context ends when the grant does.
func (u *undo) keepGrant(ctx context.Context, epoch fence.Epoch) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for sleep(ctx, u.s.cfg.Poll) {
			if err := u.renew(ctx, epoch); fence.CodeOf(err).Fenced() {
				cancel(err)
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		renewing.Wait()
		// If this fails, the grant's lease runs out.
		_, _ = callThen(u.s, context.WithoutCancel(ctx), prompt, releaseWait, func(st *step) (then[struct{}], error) {
			st.CloseUndo(epoch)
			return closed(struct{}{}, st.Epoch(), u.Scopes...), nil
		})
	}
}

func (u *undo) renew(ctx context.Context, epoch fence.Epoch) error {
	return u.s.do(ctx, prompt, func(st *step) error { return st.RenewUndo(epoch) })
}

// record adds to the evidence what has happened, even if the undo's grant has ended since.
func (u *undo) record(ctx context.Context, emit func(*step)) {
	err := u.s.do(context.WithoutCancel(ctx), prompt, func(st *step) error {
		emit(st)
		return nil
	})
	if err != nil {
		u.s.cfg.Log.Warn("an undo's result is missing from the evidence", "undo", u.ID, "error", err)
	}
}

// what describes the selection, for the evidence.
func (u *undo) what() string {
	var words []string
	add := func(given bool, name string, value any) {
		if given {
			words = append(words, fmt.Sprint(name, " ", value))
		}
	}
	add(u.sel.Scope != "", "scope", u.sel.Scope)
	add(u.req.Epoch != 0, "epoch", u.req.Epoch)
	add(u.req.Executor != "", "executor", u.req.Executor)
	add(!u.req.Since.IsZero(), "since", u.req.Since.Format("2006-01-02T15:04:05.999999999Z"))
	return "the changes of " + strings.Join(words, ", ")
}
