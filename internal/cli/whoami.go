package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
)

func init() { register(groupSetUp, newWhoami) }

func newWhoami(a *app) *cobra.Command {
	var worker bool
	cmd := &cobra.Command{Use: "whoami", Short: "Show who the server takes you for", Args: positional}
	cmd.Flags().BoolVar(&worker, "worker", false, "ask with the token that picket run would use")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		as := asOperator
		if worker {
			as = asWorker
		}
		return a.call(as, func(ctx context.Context, c *picket.Client, _ []string) error {
			id, err := c.Whoami(ctx)
			if err != nil {
				return err
			}
			return a.emit(id, func(p *printer) {
				p.fields("Name", id.Name, "Roles", join(id.Roles), "Scopes", join(id.Scopes), "Logins", loginsOf(id),
					"Server", join(c.URLs()), "Token from", a.advice.savedIn)
			})
		})(cmd, args)
	}
	return cmd
}
