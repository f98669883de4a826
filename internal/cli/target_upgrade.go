package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/backends"
)

// The command asks the server first, because a server that is older than the script would be locked out by it.
func newTargetUpgradeScript(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "upgrade-script NAME", Short: "Print the script for a fence that Picket cannot upgrade itself", Args: positional, ValidArgsFunction: a.complete(targetNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			t, err := c.Target(ctx, args[0])
			if err != nil {
				return err
			}
			if t.Upgrade == "" {
				return fmt.Errorf("the server asks for no upgrade of the target %s", t.Name)
			}
			for _, driver := range backends.Drivers() {
				if driver.Kind == t.Kind && driver.UpgradeScript != nil {
					script := driver.UpgradeScript()
					return a.emit(map[string]string{"kind": driver.Kind, "script": script}, func(p *printer) { p.script(script) })
				}
			}
			return fmt.Errorf("this build has no upgrade script for a %s target; use the server's own", t.Kind)
		}),
	}
}
