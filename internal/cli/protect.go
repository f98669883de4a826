package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() { register(groupSetUp, newProtect, newUnprotect) }

func newProtect(a *app) *cobra.Command {
	var request wire.ProtectRequest
	cmd := &cobra.Command{
		Use: "protect TARGET RESOURCE", Short: "Fence a table or object, or change how it is fenced",
		Long: `Fence a table or object, or change how it is fenced.

With --scope, the flags replace every setting of an earlier protection. What that
removes is named, and at a terminal you are asked first. Without --scope, the
protection is repaired: it follows renames, keeps its settings and gains those given.

At a PostgreSQL target, 'SCHEMA.*' with --scope PREFIX gives each table that has
no protection yet the scope PREFIX/TABLE. Without --scope it repairs them all.`,
		Example: `  picket protect shop public.drafts --scope 'drafts/{store}/{sku}' --exempt webapp
  picket protect shop 'public.*' --scope shop --exempt webapp
  picket protect shop public.drafts
  picket protect prod configmap/default/retention --scope infra/retention --mode observe
  picket protect repo 'refs/heads/agent/*' --scope 'app/{branch}'`,
	}
	cmd.Flags().StringVar(&request.Scope, "scope", "", "its `SCOPE`, or a template over columns such as 'drafts/{id}' (default: repair it, and keep its settings)")
	cmd.Flags().StringArrayVar(&request.Exempt, "exempt", nil, "a `LOGIN` at the target that writes without a grant; repeatable")
	cmd.Flags().StringArrayVar(&request.ExemptMarked, "exempt-marked", nil, "a `LOGIN` that writes without a grant only while it has set picket.unfenced to on; repeatable")
	cmd.Flags().BoolVar(&request.Record, "record", false, "keep the rows that grants change, for picket changes and picket undo")
	cmd.Flags().StringArrayVar(&request.Ignore, "ignore", nil, "a recorded `COLUMN` that never makes an undo conflict, such as updated_at; repeatable")
	cmd.Flags().StringArrayVar(&request.Omit, "omit", nil, "a `COLUMN` whose values are never recorded, such as a secret; repeatable")
	choiceFlag(cmd, &request.Mode, "mode", "observe only records what enforce, the default, would reject", wire.Enforce, wire.Observe)
	yes := cmd.Flags().Bool("yes", false, "do not ask before removing a setting")
	return a.protection(cmd, &request, func(c *picket.Client, ctx context.Context, name string, request wire.ProtectRequest) (wire.Protected, error) {
		if !*yes && !a.json && !request.Print && !request.DryRun && replaces(request) && isTerminal(a.stdin) && isTerminal(a.stderr) {
			if err := a.confirmRemovals(ctx, c, name, request); err != nil {
				return wire.Protected{}, err
			}
		}
		return c.Protect(ctx, name, request)
	})
}

// replaces reports whether a request can remove settings. A repair keeps them, and a whole schema's tables had none.
func replaces(request wire.ProtectRequest) bool {
	return request.Scope != "" && !strings.HasSuffix(request.Resource, ".*")
}

// confirmRemovals asks before a request removes a setting, since a forgotten --exempt locks an application out.
func (a *app) confirmRemovals(ctx context.Context, c *picket.Client, name string, request wire.ProtectRequest) error {
	request.DryRun = true
	preview, err := c.Protect(ctx, name, request)
	if err != nil || len(preview.Removed) == 0 {
		return err
	}
	p := &printer{w: a.stderr}
	printRemoved(p, "This would remove:", preview.Removed)
	p.raw("To keep every setting, leave out --scope. Go on? [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(a.stdin, 1024)).ReadString('\n')
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}

func printRemoved(p *printer, title string, removed []string) {
	if len(removed) > 0 {
		p.line("%s", title)
	}
	for _, sentence := range removed {
		p.line("  %s", sentence)
	}
}

func newUnprotect(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "unprotect TARGET RESOURCE", Short: "Stop fencing a table or object"}
	return a.protection(cmd, &wire.ProtectRequest{}, (*picket.Client).Unprotect)
}

func (a *app) protection(cmd *cobra.Command, request *wire.ProtectRequest,
	send func(*picket.Client, context.Context, string, wire.ProtectRequest) (wire.Protected, error),
) *cobra.Command {
	printFlags(cmd, &request.Print)
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "change nothing; say what would change")
	cmd.Args, cmd.ValidArgsFunction = positional, a.complete(targetNames)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Resource = args[1]
		result, err := send(c, ctx, args[0], *request)
		if err != nil {
			return err
		}
		return a.emit(result, func(p *printer) {
			removed := "This would remove:"
			switch {
			case request.Print:
				p.script(result.Script)
			case request.DryRun:
				p.line("Nothing was changed. This would %s %s.", cmd.Name(), plural(len(result.Resources), "resource"))
				for _, resource := range result.Resources {
					p.line("  %s", resource)
				}
			default:
				removed = "This removed:"
				printTarget(p, result.Target)
				if len(result.Target.Protections) == 0 {
					p.line("\nIt protects nothing now.")
				}
			}
			notes := &printer{w: a.stderr}
			for _, f := range result.Warnings {
				printFinding(notes, "WARNING", f)
			}
			printRemoved(notes, removed, result.Removed)
		})
	})
	return cmd
}
