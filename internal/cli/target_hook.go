package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/target"
)

func newTargetHook(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "hook NAME", Short: "Print the hook that makes the fence mandatory on your own Git server", Args: positional, ValidArgsFunction: a.complete(targetNames),
		Long:    "Print the hook that makes a target's fence mandatory. Its first lines say how to install it.",
		Example: "  picket target hook repo --exempt release-bot > proc-receive",
	}
	exempt := cmd.Flags().StringArray("exempt", nil, "a `LOGIN` that writes anywhere without a grant, and may seal the target with no server; repeatable")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		t, err := c.Target(ctx, args[0])
		if err != nil {
			return err
		}
		driver, _ := target.DriverFor(backends.Drivers(), t.Address)
		if driver.Hook == nil {
			return fmt.Errorf("%s is a %s target, which has no hook to install", t.Name, t.Kind)
		}
		script, err := driver.Hook(*exempt)
		if err != nil {
			return err
		}
		return a.emit(map[string]string{"kind": t.Kind, "script": script}, func(p *printer) { p.script(script) })
	})
	return cmd
}
