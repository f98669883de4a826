package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() { register(groupSetUp, newAudit) }

func newAudit(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "audit TARGET", Short: "Look for ways around the fence; a gap exits with 1", Args: positional, ValidArgsFunction: a.complete(targetNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			audit, err := c.Audit(ctx, args[0])
			if err != nil {
				return err
			}
			if err := a.emit(audit, func(p *printer) { printAudit(p, audit) }); err != nil || audit.Gaps == 0 {
				return err
			}
			return withExit(exitError, nil)
		}),
	}
}

func printAudit(p *printer, audit wire.Audit) {
	for _, f := range audit.Findings {
		printFinding(p, strings.ToUpper(f.Severity), f)
	}
	p.line("Target %s: %s, %s.", audit.Target, plural(audit.Gaps, "gap"), plural(len(audit.Findings)-audit.Gaps, "note"))
}

func printFinding(p *printer, title string, f wire.Finding) {
	p.line("%s", strings.TrimSpace(title+" "+f.Check+" "+f.Resource))
	p.line("  %s", f.Detail)
	label := "Fix:"
	for line := range strings.Lines(f.Fix) {
		p.line("  %-4s %s", label, strings.TrimSuffix(line, "\n"))
		label = ""
	}
	p.line("")
}
