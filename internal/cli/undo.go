package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newUndo) }

// progressLineEvery is how often progress is reported where a line cannot be redrawn.
const progressLineEvery = 5 * time.Second

func newUndo(a *app) *cobra.Command {
	var request wire.UndoRequest
	cmd := &cobra.Command{
		Use: "undo [SCOPE]", Short: "Take back the changes that grants have made", Args: positional, ValidArgsFunction: a.complete(scopeNames),
		Long: `Take back the changes that "picket changes" shows with the same selection. Other
people's later changes stay, and so does every hold. One conflict changes nothing.

Without --yes it shows its plan and, at a terminal, asks.`,
		Example: "  picket undo drafts --executor agent-a --since 1h --reason 'It zeroed the prices'\n  picket undo --epoch 41 --reason 'Wrong rows' --yes",
	}
	selected := a.selectionFlags(cmd)
	reasonFlag(cmd, &request.Reason)
	cmd.Flags().BoolVarP(&request.Apply, "yes", "y", false, "take the changes back without showing the plan first")
	cmd.Flags().BoolVar(&request.SkipConflicts, "skip-conflicts", false, "leave each conflicting transaction as it is, with those that depend on it")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		q, err := selected(args)
		if err != nil {
			return err
		}
		if q.Scope == "" && q.Epoch == 0 && q.Executor == "" {
			return usagef("say whose changes to take back: give a SCOPE (/ for everything), --epoch or --executor")
		}
		request.Scope, request.Epoch, request.Executor, request.Since, request.Target = q.Scope, fence.Epoch(q.Epoch), q.Executor, q.Since, q.Target
		u, err := a.undo(ctx, c, request)
		switch {
		case err != nil || request.Apply || u.Changes() == 0:
			return err
		case a.json || !isTerminal(a.stdin) || !isTerminal(a.stdout):
			a.note("\nNothing was changed. To take these changes back, add --yes.")
			return nil
		case !a.confirm(ctx, "\nTake back "+plural(u.Changes(), "change")+"? [y/N] "):
			return cmp.Or(ctx.Err(), errors.New("the plan was declined, and nothing was changed"))
		}
		request.Apply, request.Plan = true, u.Plan
		_, err = a.undo(ctx, c, request)
		return err
	})
	return cmd
}

func (a *app) confirm(ctx context.Context, question string) bool {
	(&printer{w: a.stdout}).raw(question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(a.stdin).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case line := <-answer:
		return line == "y" || line == "yes"
	case <-ctx.Done():
		return false
	}
}

// undo runs a plan or an undo, and prints its progress and its result.
func (a *app) undo(ctx context.Context, c *picket.Client, request wire.UndoRequest) (wire.Undo, error) {
	progress, erase := a.undoProgress()
	u, err := c.Undo(ctx, request, progress)
	if erase(); u.State == "" || u.State == wire.UndoRunning {
		if u.ID != "" && request.Apply && ctx.Err() != nil {
			a.note("The undo goes on in the server. A new hold on its scopes ends it.")
		}
		return u, err
	}
	if err == nil && u.Blocked != "" {
		err = fence.Errorf(fence.ScopeBusy, "%s", u.Blocked)
	}
	printed := a.emit(u, func(p *printer) { printUndo(p, u, request.Apply) })
	if err != nil && a.json { // the undo itself says why, and standard output has one JSON value
		a.note("error: %s", fence.DetailOf(err))
		err = withExit(exitCode(err), nil)
	} else if err != nil { // without the client's advice on unknown outcomes, since the undo has its own
		err = fence.Errorf(fence.CodeOf(err), "%s", fence.DetailOf(err))
	}
	return u, cmp.Or(err, printed)
}

// undoProgress returns a function that shows progress on standard error, and one that takes it off a terminal again.
func (a *app) undoProgress() (show func(wire.Undo), erase func()) {
	const startOfLine = "\r\x1b[K"
	p, redraws := &printer{w: a.stderr}, isTerminal(a.stderr)
	var shownAt time.Time
	show = func(u wire.Undo) {
		if u.Progress == nil || !redraws && time.Since(shownAt) < progressLineEvery {
			return
		}
		text := terminal.Sprintf("%s: %s", u.Progress.Target, u.Progress.Stage)
		if u.Progress.Total > 0 {
			text += fmt.Sprintf(", %d of %d", u.Progress.Done, u.Progress.Total)
		}
		if shownAt = time.Now(); redraws {
			p.raw(startOfLine + text)
		} else {
			p.raw(text + "\n")
		}
	}
	return show, func() {
		if redraws && !shownAt.IsZero() {
			p.raw(startOfLine)
		}
	}
}

func printUndo(p *printer, u wire.Undo, applied bool) {
	var counts []wire.ChangeCount
	for _, part := range u.Parts {
		p.line("%s: %s", part.Target, describePart(part, applied))
		if part.State == wire.UndoDone || !applied {
			counts = append(counts, part.Counts...)
		}
	}
	if len(u.Parts) == 0 && u.Code == "" {
		p.line("No recorded changes to take back.")
	}
	if len(counts) > 0 {
		p.line("\nThe changes, as the workers made them:")
		printCounts(p, counts)
	}
	for _, part := range u.Parts {
		printConflicts(p, part)
	}
	section(p, u.Effects, "These calls cannot be taken back:", effectHeader, effectRow)
	section(p, u.Permits, "These calls through gates cannot be taken back:", permitHeader, permitRow)
	printUnrecorded(p, u.Unrecorded, "Not recorded, so not taken back:")
	if u.State == wire.UndoDone && u.Changes() > 0 {
		p.line("\nNo hold was lifted. To bring the changes back: picket undo --epoch %d --reason TEXT", u.Epoch)
	}
}

func describePart(part wire.UndoPart, applied bool) (text string) {
	size := plural(part.Changes(), "change") + " in " + plural(part.Transactions, "transaction")
	switch {
	case part.State == wire.UndoFailed:
		text = "FAILED"
	case part.State == wire.UndoRefused && part.ConflictCount > 0:
		text = "REFUSED because of " + plural(part.ConflictCount, "conflict")
	case part.State == wire.UndoRefused:
		text = "REFUSED"
	case part.Changes() == 0:
		text = "nothing to take back"
	case part.State == wire.UndoDone:
		text = "took back " + size
	case applied:
		text = "NOT DONE; it still has " + size
	default:
		text = "would take back " + size
	}
	if part.SkippedCount > 0 {
		text += "; skips " + plural(part.SkippedCount, "transaction")
	}
	if part.Already > 0 {
		text += "; an earlier undo took back " + plural(part.Already, "change")
	}
	if part.Detail != "" {
		text += "; " + part.Detail
	}
	return text
}

func printConflicts(p *printer, part wire.UndoPart) {
	if len(part.Conflicts) > 0 {
		p.line("\nConflicts at %s:", part.Target)
	}
	d := &diff{printer: p}
	for _, c := range part.Conflicts {
		subject, show := strings.TrimSpace(c.Resource+" "+d.pairs(c.Key)), rowValue
		if part.Target == wire.DocumentsReceiver { // the key repeats the path, and the values are JSON
			subject, show = c.Resource, func(text *string) string { return *cmp.Or(text, new("nothing")) }
		}
		if c.Transaction != "" {
			subject += ", transaction " + c.Transaction
		}
		p.line("! %s: %s", cmp.Or(subject, part.Target), c.Detail)
		for _, column := range slices.Sorted(maps.Keys(c.Left)) {
			if now, ok := c.Now[column]; ok {
				p.line("    %s: the worker left %s, and now it is %s", column, d.clip(show(c.Left[column]), 0), d.clip(show(now), 0))
			}
		}
	}
	if more := part.ConflictCount - int64(len(part.Conflicts)); more > 0 {
		p.line("… and %d more.", more)
	}
	section(p, part.Skipped, "Left as they are at "+part.Target+":", "TRANSACTION EPOCH CHANGES WHY", func(s wire.Skipped) row {
		return row{s.Transaction, s.Epoch, s.Changes, s.Detail}
	})
	if more := part.SkippedCount - int64(len(part.Skipped)); more > 0 {
		p.line("… and %d more.", more)
	}
}
