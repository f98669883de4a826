package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/wire"
)

func init() { register(groupSetUp, newDrill) }

func newDrill(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "drill TARGET", Short: "Test the fence on scratch objects in your set-up; a failure exits with 1", Args: positional,
		Long: `Runs a permitted write and six challenges against a target, or against "documents",
through your server. It uses a scratch scope, scratch tokens and one scratch object,
and removes them. A case that cannot be run safely is reported as not run.`,
		ValidArgsFunction: a.complete(func(ctx context.Context, c *picket.Client, prefix string) []string {
			return append(targetNames(ctx, c, prefix), wire.DocumentsReceiver)
		}),
	}
	address := cmd.Flags().String("target-url", "", "reach the target at this `URL` (PICKET_TARGET_URL; default: its address, with no password)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		progress := &printer{w: a.stdout}
		if a.json {
			progress.w = a.stderr
		}
		config := drill.Config{Target: args[0], Probes: backends.Probes(), Progress: func(c drill.Case) { printCase(progress, c) }}
		if config.Client, err = a.config(asOperator); err != nil {
			return err
		}
		if config.URL, err = absoluteURL(cmp.Or(*address, os.Getenv("PICKET_TARGET_URL"))); err != nil {
			return err
		}
		defer context.AfterFunc(cmd.Context(), func() { a.note("Finishing this step and cleaning up.") })()
		report, err := drill.Run(cmd.Context(), config)
		for _, leftover := range report.Leftovers {
			a.note("Could not remove %s", leftover)
		}
		if err != nil {
			return err
		}
		err = a.emit(report, func(p *printer) {
			p.line("\nDrill of %s: %d passed, %d failed, %d not run.", report.Target, report.Passed, report.Failed, report.NotRun)
		})
		if err != nil || report.Failed+len(report.Leftovers) == 0 {
			return err
		}
		return withExit(exitError, nil)
	}
	return cmd
}

func printCase(p *printer, c drill.Case) {
	p.line("%-8s %s", map[string]string{drill.Passed: "passed", drill.Failed: "FAILED", drill.NotRun: "not run"}[c.Outcome], c.Title)
	for _, text := range c.Observed {
		p.line("           %s", text)
	}
	for text := range strings.Lines(c.Reason) {
		p.line("           %s", strings.TrimSpace(text))
	}
}
