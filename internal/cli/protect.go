package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() { register(groupSetUp, newProtect, newUnprotect) }

func newProtect(a *app) *cobra.Command {
	var request wire.ProtectRequest
	cmd := &cobra.Command{
		Use: "protect TARGET RESOURCE", Short: "Fence a table or object, or change how it is fenced",
		Example: `  picket protect shop public.drafts --scope 'drafts/{store}/{sku}' --exempt webapp
  picket protect prod configmap/default/retention --scope infra/retention --mode observe`,
	}
	cmd.Flags().StringVar(&request.Scope, "scope", "", "its `SCOPE`, or a template over columns such as 'drafts/{id}' (required)")
	cmd.Flags().StringArrayVar(&request.Exempt, "exempt", nil, "a `LOGIN` at the target that writes without a grant; repeatable")
	cmd.Flags().StringArrayVar(&request.ExemptMarked, "exempt-marked", nil, "a `LOGIN` that writes without a grant only while it has set picket.unfenced to on; repeatable")
	cmd.Flags().BoolVar(&request.Record, "record", false, "keep the rows that grants change, for picket changes and picket undo")
	cmd.Flags().StringArrayVar(&request.Ignore, "ignore", nil, "a recorded `COLUMN` that never makes an undo conflict, such as updated_at; repeatable")
	cmd.Flags().StringArrayVar(&request.Omit, "omit", nil, "a `COLUMN` whose values are never recorded, such as a secret; repeatable")
	choiceFlag(cmd, &request.Mode, "mode", "observe only records what enforce, the default, would reject", wire.Enforce, wire.Observe)
	_ = cmd.MarkFlagRequired("scope")
	return a.protection(cmd, &request, (*picket.Client).Protect)
}

func newUnprotect(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "unprotect TARGET RESOURCE", Short: "Stop fencing a table or object"}
	return a.protection(cmd, &wire.ProtectRequest{}, (*picket.Client).Unprotect)
}

func (a *app) protection(cmd *cobra.Command, request *wire.ProtectRequest,
	send func(*picket.Client, context.Context, string, wire.ProtectRequest) (wire.Protected, error),
) *cobra.Command {
	printFlags(cmd, &request.Print)
	cmd.Args, cmd.ValidArgsFunction = positional, a.complete(targetNames)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Resource = args[1]
		result, err := send(c, ctx, args[0], *request)
		if err != nil {
			return err
		}
		return a.emit(result, func(p *printer) {
			if request.Print {
				p.script(result.Script)
				return
			}
			printTarget(p, result.Target)
			if len(result.Target.Protections) == 0 {
				p.line("\nIt protects nothing now.")
			}
		})
	})
	return cmd
}
