package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/terminal"
)

func newTargetSuggest(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "suggest NAME", Short: "Propose a scope for each unprotected table, from keys and foreign keys", Args: positional, ValidArgsFunction: a.complete(targetNames),
		Long: `Propose a scope for each table of a PostgreSQL target that has no protection.

It changes nothing, and prints a shell script that passes its own arguments,
such as --exempt LOGIN, to each picket protect.`,
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			result, err := c.Suggest(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(result, func(p *printer) {
				if len(result.Suggestions) == 0 {
					p.line("# Every table of %s has a protection.", result.Target)
					return
				}
				p.line("# Nothing was changed. Save this, edit it, and run it with the flags for every table: sh FILE --exempt LOGIN")
				for _, s := range result.Suggestions {
					p.line("\n# %s", terminal.Line(s.Reason))
					p.line("picket protect %s %s --scope %s \"$@\"", terminal.Quote(result.Target), terminal.Quote(s.Resource), terminal.Quote(s.Scope))
				}
			})
		}),
	}
}
