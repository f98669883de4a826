package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/picket/picket/internal/demo"
)

func init() { register(groupServer, newDemo) }

func newDemo(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "demo", Short: "Watch workers be stopped and their changes undone, on a scratch server", Args: positional,
		Long: `Starts real servers and worker processes on a temporary folder, pauses a worker,
restores old backups, undoes what an agent spoiled, and prints what happens.
It exits with 1 if an outcome is wrong.`,
	}
	output := cmd.Flags().String("output", "", "keep the reports, events and databases in `DIR`, which must not exist")
	worker := cmd.Flags().Bool("worker", false, "be one of the demo's worker processes")
	cmd.Flags().Lookup("worker").Hidden = true
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *worker {
			return demo.Work(cmd.Context(), a.stdin, a.stdout)
		}
		self, err := os.Executable()
		if err != nil {
			return err
		}
		config := demo.Config{Worker: []string{self, "demo", "--worker"}, Output: *output, Out: a.stdout, Version: buildInfo().Version}
		if a.json {
			config.Out = io.Discard
		}
		summary, err := demo.Run(cmd.Context(), config)
		if err != nil && !errors.Is(err, demo.ErrUnexpected) {
			return err
		}
		if err := a.emit(summary, func(p *printer) { printDemoEnd(p, summary, *output) }); err != nil || summary.Passed {
			return err
		}
		return withExit(exitError, nil)
	}
	return cmd
}

func printDemoEnd(p *printer, summary demo.Summary, output string) {
	if summary.Passed {
		p.line("Every outcome was the expected one. For a server of your own: picket serve --init")
	} else {
		p.line("FAILED: the outcomes marked WRONG were not the expected ones.")
	}
	if output != "" {
		p.line("The reports, events and databases are in %s.", output)
	}
}
