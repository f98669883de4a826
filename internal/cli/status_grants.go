package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

// So that a large family or a grant of 32 scopes does not fill the screen.
const (
	shownChildren = 20
	shownAlso     = 3
)

// branch is a row of a table that shows a grant under one scope, with the rows of its children.
type branch struct {
	holder   wire.Holder
	row      row // its first cell is the scope
	children []*branch
}

// holders returns the grants in a scope's state, each parent before its children.
func holders(s wire.Scope) []wire.Holder {
	all := slices.Clone(s.Supervisors)
	if s.Holder != nil {
		all = append(all, *s.Holder)
	}
	return append(all, s.Beneath...)
}

// printFamilies prints a table in which each child stands beneath its parent. A child
// whose parent is not among the branches stands by itself. cut says that the server left some out.
func printFamilies(p *printer, title, header string, all []*branch, cut bool) {
	if len(all) == 0 {
		return
	}
	var eldest []*branch
	for i, b := range all {
		parent := slices.IndexFunc(all[:i], func(above *branch) bool {
			return above.holder.Epoch == b.holder.Parent && above.holder.Scope.Covers(b.holder.Scope)
		})
		if parent >= 0 {
			all[parent].children = append(all[parent].children, b)
		} else {
			eldest = append(eldest, b)
		}
	}
	t := tree{cut: cut}
	for _, b := range eldest {
		t.draw(b, "", "")
	}
	p.line("\n%s", title)
	p.table(header, t.rows)
	for _, scope := range t.folded {
		p.line("For all beneath %s: picket status %s --list --state open", scope, terminal.Quote(string(scope)))
	}
}

// tree collects the rows of families.
type tree struct {
	cut    bool
	rows   []row
	folded []fence.Scope // of the supervisors that have more children than are shown
}

// draw adds a branch's row after the text lead, and its descendants' rows after indent.
func (t *tree) draw(b *branch, lead, indent string) {
	t.rows = append(t.rows, append(row{lead + fmt.Sprint(b.row[0])}, b.row[1:]...))
	for i, child := range b.children {
		switch {
		case i == shownChildren:
			more := fmt.Sprintf("%d more", len(b.children)-i)
			if t.cut {
				more = "at least " + more
			}
			t.rows, t.folded = append(t.rows, row{indent + "└─ (" + more + ")"}), append(t.folded, b.holder.Scope)
			return
		case i == len(b.children)-1:
			t.draw(child, indent+"└─ ", indent+"   ")
		default:
			t.draw(child, indent+"├─ ", indent+"│  ")
		}
	}
}

func printGrants(p *printer, s wire.Scope) {
	var all []*branch
	for _, h := range holders(s) {
		all = append(all, &branch{holder: h, row: row{
			h.Scope, h.Executor, h.Epoch, h.GrantedAt, h.ExpiresAt, h.NotAfter, remarks(work(h.Job, h.Attempt, h.Action), standing(h)),
		}})
	}
	printFamilies(p, "Grants:", "SCOPE EXECUTOR EPOCH GRANTED LEASE-ENDS LIFETIME-ENDS WORK", all, len(s.Beneath) == wire.MaxListed)
}

func printOpenScopes(p *printer, page wire.ScopeList) {
	var all []*branch
	for _, s := range page.Scopes {
		b := &branch{row: scopeRow(s)}
		if s.Holder != nil {
			b.holder = *s.Holder
		}
		if b.holder.Supervise && b.holder.Scope != s.Scope {
			continue // a child had this scope and has ended; the supervisor has a row of its own
		}
		all = append(all, b)
	}
	printFamilies(p, "Open scopes:", scopeHeader, all, page.Next != "")
}

func printWaiters(p *printer, waiters []wire.Waiter) {
	section(p, waiters, "Waiting:", "WAITER EXECUTOR SCOPE SINCE WORK", func(w wire.Waiter) row {
		return row{w.ID, w.Executor, join(w.Also.After(w.Scope)), w.Since, remarks(work(w.Job, w.Attempt, w.Action), kinship(w.Supervise, w.Parent))}
	})
	if i := slices.IndexFunc(waiters, func(w wire.Waiter) bool { return w.NeedsActivation }); i >= 0 {
		w := waiters[i]
		p.line("To let one in: picket activate %s --waiter %s --reason TEXT", terminal.Quote(string(w.Scope)), terminal.Quote(w.ID))
	}
	if slices.ContainsFunc(waiters, func(w wire.Waiter) bool { return w.NeedsActivation && w.Also.Len() > 0 }) {
		p.line("Activating a request for several scopes grants them all, ends the grants on each, and lifts no hold.")
	}
}

// standing says how a grant is related to other grants and scopes. It is empty for a plain grant.
func standing(h wire.Holder) string {
	also := ""
	if n := h.Also.Len(); n > shownAlso {
		also = fmt.Sprintf("also %s and %d more", join(h.Also.All()[:shownAlso]), n-shownAlso)
	} else if n > 0 {
		also = "also " + h.Also.String()
	}
	if h.Rehearsal != "" {
		return remarks("rehearses at "+h.Rehearsal, also)
	}
	if h.Undo {
		return remarks("undoes changes", also)
	}
	return remarks(kinship(h.Supervise, h.Parent), also, budgetText(h.Budget))
}

func kinship(supervise bool, parent fence.Epoch) string {
	var parts []string
	if supervise {
		parts = append(parts, "supervises")
	}
	if parent != 0 {
		parts = append(parts, fmt.Sprintf("child of epoch %d", parent))
	}
	return remarks(parts...)
}

func work(job string, attempt int64, action string) string {
	var parts []string
	if job != "" {
		parts = append(parts, fmt.Sprintf("job %s, attempt %d", job, attempt))
	}
	if action != "" {
		parts = append(parts, "action "+action)
	}
	return join(parts)
}

// remarks joins the parts that are not empty.
func remarks(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}
