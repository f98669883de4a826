package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/config/file"
	"github.com/picket/picket/wire"
)

func init() { register(groupSetUp, newApply, newExport) }

// applied is the result of picket apply.
type applied struct {
	wire.ConfigPlan
	// Kept are the removals that were not asked for, and Done counts the steps that were made.
	Kept []wire.ConfigStep `json:"kept,omitempty"`
	Done int               `json:"done"`
	// Error says why the step after those failed.
	Error string `json:"error,omitempty"`
}

func newApply(a *app) *cobra.Command {
	var name string
	var dryRun, prune bool
	cmd := &cobra.Command{
		Use: "apply", Short: "Make the targets, protections, policies and notifications match a file", Args: positional,
		Long: `Make the targets, protections, policies and notifications match a file.

The whole file is checked first, also at the targets, and a mistake changes nothing.
What the file does not name is kept, unless you give --prune.`,
		Example: "  picket export > picket.yaml\n  picket apply -f picket.yaml --dry-run --prune\n  picket apply -f picket.yaml",
	}
	cmd.Flags().StringVarP(&name, "file", "f", "", "the configuration `FILE`, or - for standard input (required)")
	_ = cmd.MarkFlagRequired("file")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "change nothing; print the difference, and exit with 4 if there is one")
	cmd.Flags().BoolVar(&prune, "prune", false, "also remove what the file does not name")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
		text, err := a.readText(ctx, name, file.MaxBytes)
		if err != nil {
			return err
		}
		f := file.Parse(text)
		result := applied{ConfigPlan: wire.ConfigPlan{Mistakes: f.Mistakes, Steps: []wire.ConfigStep{}}}
		if len(f.Mistakes) == 0 {
			if result.ConfigPlan, err = c.PlanConfig(ctx, f.Config); err != nil {
				return err
			}
		}
		if len(result.Mistakes) > 0 {
			return a.reportMistakes(name, f, result)
		}
		if !prune {
			result.Steps, result.Kept = withoutRemovals(result.Steps)
		}
		if !a.json {
			printConfigPlan(&printer{w: a.stdout}, result)
		}
		if !dryRun {
			return a.applySteps(ctx, c, result, func(s wire.ConfigStep) string { return fmt.Sprintf("%s:%d", name, f.Line(s.Path)) })
		}
		err = a.emit(result, func(p *printer) { p.line("%s Nothing was changed.", summarise(result.Steps)) })
		if err == nil && len(result.Steps) > 0 {
			err = withExit(exitDifferent, nil)
		}
		return err
	})
	return cmd
}

func withoutRemovals(all []wire.ConfigStep) (steps, removals []wire.ConfigStep) {
	steps = []wire.ConfigStep{}
	for _, s := range all {
		if s.Op == wire.StepRemove {
			removals = append(removals, s)
		} else {
			steps = append(steps, s)
		}
	}
	return steps, removals
}

// reportMistakes prints each mistake as FILE:LINE, which editors and CI systems can follow.
func (a *app) reportMistakes(name string, f *file.File, result applied) error {
	for i, m := range result.Mistakes {
		if m.Line == 0 {
			result.Mistakes[i].Line = f.Line(m.Path)
		}
	}
	slices.SortStableFunc(result.Mistakes, func(x, y wire.ConfigRemark) int { return x.Line - y.Line })
	for _, m := range result.Mistakes {
		a.note("%s:%d: %s", name, m.Line, strings.Join(append(slices.Clone(m.Path[max(len(m.Path)-1, 0):]), m.Detail), ": "))
	}
	a.note("error: the file has %s. Nothing was changed.", plural(len(result.Mistakes), "mistake"))
	if err := a.emit(result, func(*printer) {}); err != nil {
		return err
	}
	return withExit(exitError, nil)
}

func (a *app) applySteps(ctx context.Context, c *picket.Client, result applied, place func(wire.ConfigStep) string) error {
	for result.Done < len(result.Steps) {
		steps := together(result.Steps[result.Done:])
		if err := applyTogether(ctx, c, steps); err != nil {
			s, done := steps[0], "are done"
			what := s.Op + " " + stepName(s)
			if len(steps) > 1 {
				what, done = fmt.Sprintf("finish %d changes to protections at %s", len(steps), s.Target), "were done before those"
			} else if s.Op != wire.StepRemove {
				what += " (" + place(s) + ")"
			}
			result.Error = fmt.Sprintf("Could not %s: %s", what, fence.DetailOf(err))
			a.note("error: %s", result.Error)
			a.note("%d of %s %s. Apply the file again for the rest.", result.Done, plural(len(result.Steps), "step"), done)
			_ = a.emit(result, func(*printer) {}) // the exit code tells of the failure
			return withExit(exitCode(err), nil)
		}
		result.Done += len(steps)
	}
	return a.emit(result, func(p *printer) {
		if result.Done == 0 {
			p.line("No difference. Nothing was changed.")
		} else {
			p.line("%s Done.", summarise(result.Steps))
		}
	})
}

// together returns the first step, and those after it that can share its request: like changes to one target's protections.
func together(steps []wire.ConfigStep) []wire.ConfigStep {
	first, n := steps[0], 1
	alike := func(s wire.ConfigStep) bool {
		return s.Kind == wire.ConfigProtection && s.Target == first.Target && (s.Op == wire.StepRemove) == (first.Op == wire.StepRemove)
	}
	for alike(first) && n < min(len(steps), wire.MaxProtectionChanges) && alike(steps[n]) {
		n++
	}
	return steps[:n]
}

func applyTogether(ctx context.Context, c *picket.Client, steps []wire.ConfigStep) (err error) {
	s := steps[0]
	switch removed := s.Op == wire.StepRemove; {
	case s.Kind == wire.ConfigProtection:
		var changes wire.ProtectionChanges
		for _, s := range steps {
			if s.Protect != nil {
				changes.Protect = append(changes.Protect, *s.Protect)
			} else if removed {
				changes.Unprotect = append(changes.Unprotect, s.Name)
			}
		}
		_, err = c.ChangeProtections(ctx, s.Target, changes)
	case s.AddTarget != nil:
		_, err = c.AddTarget(ctx, *s.AddTarget)
	case s.Retain != nil:
		_, err = c.RetainRecord(ctx, s.Name, *s.Retain)
	case s.Policy != nil:
		_, err = c.SetPolicy(ctx, *s.Policy)
	case s.Notification != nil:
		_, err = c.SetNotification(ctx, *s.Notification)
	case removed && s.Kind == wire.ConfigTarget:
		_, err = c.RemoveTarget(ctx, s.Name)
	case removed && s.Kind == wire.ConfigPolicy:
		_, err = c.DeletePolicy(ctx, s.Name)
	case removed && s.Kind == wire.ConfigNotification:
		_, err = c.RemoveNotification(ctx, s.Name)
	default:
		err = fmt.Errorf("this picket does not know that step; use one as new as the server")
	}
	return err
}

func stepName(s wire.ConfigStep) string {
	if s.Target != "" {
		return s.Kind + " " + s.Name + " at " + s.Target
	}
	return s.Kind + " " + s.Name
}

func printConfigPlan(p *printer, result applied) {
	signs := map[string]string{wire.StepAdd: "+", wire.StepChange: "~", wire.StepRemove: "-"}
	for _, s := range result.Steps {
		p.line("%s %s", signs[s.Op], stepName(s))
		for _, detail := range s.Details {
			p.line("    %s", detail)
		}
		for _, way := range s.Weakens {
			p.line("    WEAKENS THE FENCE: %s", way)
		}
	}
	if len(result.Steps) > 0 {
		p.line("")
	}
	for _, f := range result.Warnings {
		printFinding(p, "WARNING", f)
	}
	if len(result.Kept) > 0 {
		p.line("Not in the file, and kept unless you give --prune:")
		for _, s := range result.Kept {
			p.line("  %s", stepName(s))
		}
		p.line("")
	}
}

func summarise(steps []wire.ConfigStep) string {
	if len(steps) == 0 {
		return "No difference."
	}
	counts, weakening := map[string]int{}, 0
	for _, s := range steps {
		counts[s.Op]++
		weakening += min(len(s.Weakens), 1)
	}
	text := fmt.Sprintf("%d to add, %d to change, %d to remove", counts[wire.StepAdd], counts[wire.StepChange], counts[wire.StepRemove])
	if weakening > 0 {
		text += fmt.Sprintf("; %d WEAKENING THE FENCE", weakening)
	}
	return text + "."
}

func newExport(a *app) *cobra.Command {
	var schema bool
	cmd := &cobra.Command{Use: "export", Short: "Print the targets, protections, policies and notifications as a file for picket apply", Args: positional}
	cmd.Flags().BoolVar(&schema, "schema", false, "print the file's JSON Schema instead; it needs no server")
	export := a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
		e, err := c.ExportConfig(ctx)
		if err != nil {
			return err
		}
		text, err := file.Format(e)
		if err != nil {
			return err
		}
		for _, omitted := range e.Omitted {
			a.note("note: %s: %s", strings.Join(omitted.Path, "."), omitted.Detail)
		}
		return a.emit(e, func(p *printer) { p.script(string(text)) })
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !schema {
			return export(cmd, args)
		}
		text, err := file.Schema()
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "%s\n", text)
		}
		return err
	}
	return cmd
}
