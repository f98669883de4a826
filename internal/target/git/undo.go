package git

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// maxUndoneBranches bounds one undo, which is one atomic push.
const maxUndoneBranches = 1000

// undoable returns the pushes with only those of their moves that an undo of the selection would take back,
// and counts those that are undone already. Only its own epoch selects the push of an undo.
func undoable(entries []entry, s target.Selection) (chosen []entry, already int64) {
	undone := undoneBy(entries)
	for _, e := range entries {
		if len(e.Undoes) > 0 && len(s.Epochs) == 0 {
			continue
		}
		var moves []move
		for _, m := range e.Moves {
			switch {
			case !selects(s, e, m):
			case undone[moveID{e.ID, m.Ref}] != 0:
				already++
			default:
				moves = append(moves, m)
			}
		}
		if e.Moves = moves; len(moves) > 0 {
			chosen = append(chosen, e)
		}
	}
	return chosen, already
}

func (r *repository) UndoScopes(ctx context.Context, s target.Selection, _ int) ([]fence.Scope, error) {
	entries, err := r.allEntries(ctx)
	chosen, _ := undoable(entries, s)
	if err != nil || len(chosen) == 0 {
		return nil, err
	}
	v, err := r.fetchState(ctx, formatOf(chosen[0].ID))
	if err != nil {
		return nil, err
	}
	var scopes []fence.Scope
	for _, e := range chosen {
		for _, m := range e.Moves {
			if p := v.protection(m.Ref); p != nil { // its scope may have changed since
				now, _ := scopeOf(p, m.Ref)
				m.Scope = cmp.Or(now, m.Scope)
			}
			scopes = append(scopes, m.Scope)
		}
	}
	return authority.Covering(scopes), nil
}

// undoPlan is what an undo does.
type undoPlan struct {
	wire.UndoPart
	// restored has the commit to which each branch goes back, or nothing for one that goes away.
	restored refs
	undoes   []moveID
}

// planUndo returns a plan that Git can carry out in one push. Leaving a branch deleted
// keeps its whole push, which may block another branch, so it plans until none is left.
func planUndo(chosen []entry, tips refs, s *state, skipConflicts bool) undoPlan {
	blockedBy := map[string]string{}
	for {
		plan := planAround(blockedBy, chosen, tips, s, skipConflicts)
		blocked := plan.blocked(tips)
		if len(blocked) == 0 {
			return plan
		}
		maps.Copy(blockedBy, blocked)
	}
}

// blocked maps each deleted branch that the plan cannot bring back to a branch in its way. Git cannot
// have both a and a/b, and refuses to make one even in the push that deletes the other.
func (plan *undoPlan) blocked(tips refs) map[string]string {
	all, blockedBy := maps.Clone(tips), map[string]string{}
	for ref, id := range plan.restored {
		all[ref] = cmp.Or(all[ref], id)
	}
	for _, ref := range slices.Sorted(maps.Keys(all)) {
		for above := path.Dir(ref); all[ref] != "" && above != "."; above = path.Dir(above) {
			switch {
			case all[above] == "":
			case tips[above] == "":
				blockedBy[above] = ref
			case tips[ref] == "":
				blockedBy[ref] = above
			}
		}
	}
	return blockedBy
}

// planAround goes back through the pushes, newest first. It takes one back only if each of its branches
// is by then where that push left it, so it never loses what anyone pushed later or in between.
func planAround(blockedBy map[string]string, chosen []entry, tips refs, s *state, skipConflicts bool) undoPlan {
	plan := undoPlan{UndoPart: wire.UndoPart{State: wire.UndoPlanned}, restored: refs{}}
	keptBy := map[string]string{} // for each branch that cannot go back further, the push that stays on it
	for _, e := range slices.Backward(chosen) {
		why := ""
		for _, m := range e.Moves {
			now, moved := plan.restored[m.Ref]
			if !moved {
				now = tips[m.Ref]
			}
			switch {
			case keptBy[m.Ref] != "":
				why = cmp.Or(why, "the push "+keptBy[m.Ref]+" has built on it")
			case s.protection(m.Ref) == nil:
				why = plan.conflict(e, m, m.New, "the branch is no longer protected; protect it again")
			case now != m.New && now != m.Old: // one that is back already loses nothing
				why = plan.conflict(e, m, now, "someone else has pushed to the branch since")
			case blockedBy[m.Ref] != "" && m.Old != "":
				why = plan.conflict(e, m, m.New, "the branch "+strings.TrimPrefix(blockedBy[m.Ref], branchRefs)+
					" is in its way; undo again once that is gone, as it is after --skip-conflicts if these changes made it")
			}
		}
		for _, m := range e.Moves {
			if why != "" {
				keptBy[m.Ref] = cmp.Or(keptBy[m.Ref], e.name())
				continue
			}
			plan.restored[m.Ref], plan.undoes, plan.Counts = m.Old, append(plan.undoes, moveID{e.ID, m.Ref}), count(plan.Counts, m)
		}
		if why == "" {
			plan.Transactions++
		} else if skipConflicts {
			if plan.SkippedCount++; len(plan.Skipped) < wire.MaxListed {
				plan.Skipped = append(plan.Skipped, wire.Skipped{Transaction: e.name(), Epoch: e.Epoch, Changes: int64(len(e.Moves)), Detail: why})
			}
		}
	}
	if plan.ConflictCount > 0 && !skipConflicts {
		plan.State = wire.UndoRefused
	}
	return plan
}

func (plan *undoPlan) conflict(e entry, m move, now, detail string) (why string) {
	if plan.ConflictCount++; len(plan.Conflicts) < wire.MaxListed {
		c := wire.Conflict{Resource: m.Resource, Transaction: e.name(), Key: m.key(), Detail: detail}
		if now != m.New {
			c.Left, c.Now = wire.Row{commitColumn: commitRow(m.New)[commitColumn]}, wire.Row{commitColumn: commitRow(now)[commitColumn]}
		}
		plan.Conflicts = append(plan.Conflicts, c)
	}
	return "it conflicts"
}

func (r *repository) Undo(ctx context.Context, u target.Undo) (wire.UndoPart, error) {
	entries, err := r.allEntries(ctx)
	if err != nil {
		return wire.UndoPart{}, err
	}
	v, err := r.read(ctx, nil, false)
	if err != nil {
		return wire.UndoPart{}, err
	}
	tips, err := r.list(ctx, branchRefs)
	if err != nil {
		return wire.UndoPart{}, err
	}
	chosen, already := undoable(entries, u.Selection)
	plan := planUndo(chosen, tips, v.state, u.SkipConflicts)
	if plan.Already = already; len(plan.restored) > maxUndoneBranches {
		return wire.UndoPart{}, fence.Errorf(fence.TooLarge, "These changes are on %d branches, and one undo can move %d. Undo one scope at a time.", len(plan.restored), maxUndoneBranches)
	}
	if u.Grant == "" || plan.State == wire.UndoRefused {
		return plan.UndoPart, nil
	}
	if plan.State = wire.UndoDone; len(plan.undoes) > 0 {
		err = r.applyUndo(ctx, u, v, plan, tips)
	}
	return plan.UndoPart, err
}

// applyUndo is a fenced push like a worker's. So it is recorded, and its record keeps the undone commits reachable.
func (r *repository) applyUndo(ctx context.Context, u target.Undo, v *view, plan undoPlan, tips refs) error {
	var commands []command
	var needed []string
	for _, ref := range slices.Sorted(maps.Keys(plan.restored)) {
		if c := (command{tips[ref], plan.restored[ref], ref}); c.old != c.new {
			commands, needed = append(commands, c), append(needed, c.old, c.new)
		}
	}
	epoch := u.Grant.Epoch()
	verdict, open := v.judge(pusher{grant: u.Grant}, commands, time.Now()), v.grant(epoch)
	if err := cmp.Or(verdict.rejection, verdict.observed); err != nil {
		return err
	}
	if open == nil || v.refs[grantRef(epoch)] == "" {
		return fence.Errorf(fence.StaleOrUnknownEpoch, "The undo's grant (epoch %d) is not open at the repository. Run the undo again.", epoch)
	}
	s, err := r.scratch(v.format())
	if err != nil {
		return err
	}
	defer s.remove()
	if u.Progress != nil {
		u.Progress("fetching the commits", 0, 0)
	}
	// Git pushes only commits that it has. A host that gives none by its id must send their whole history.
	if needed = slices.DeleteFunc(needed, isZero); len(needed) > 0 && s.fetch(ctx, true, needed...) != nil {
		if err := s.fetch(ctx, false, recordRefs+"*", branchRefs+"*"); err != nil {
			return err
		}
	}
	added, record := push{
		Epoch: epoch, Executor: open.Executor, Time: time.Now().UTC(), After: v.refs[grantRef(epoch)], Nonce: rand.Text(), Moves: verdict.moves, Undoes: plan.undoes,
	}.fence()
	var updates []update
	for _, c := range slices.Concat(commands, added) {
		updates = append(updates, update{ref: c.ref, to: idOrNone(c.new), leased: true, from: idOrNone(c.old)})
	}
	err = s.push(ctx, []commit{record}, []string{keyOption + r.key}, updates...)
	if isRefused(err) {
		return fence.Errorf(fence.PreconditionFailed, "%s", fmt.Sprint("Nothing was undone at the repository, because ", err))
	}
	return err
}
