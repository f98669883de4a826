package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupSetUp, func(a *app) *cobra.Command {
		return group("target", "Install the fence in a system of your own, such as a database",
			newTargetAdd(a), newTargetList(a), newTargetShow(a), newTargetRemove(a), newTargetRetire(a), newTargetSeal(a), newTargetUninstall(a),
			newTargetUpgradeScript(a), newTargetSuggest(a), newTargetRetain(a), newTargetHook(a))
	})
}

// printFlags adds two names for one switch: which fits depends on the kind of target.
func printFlags(cmd *cobra.Command, only *bool) {
	cmd.Flags().BoolVar(only, "print-sql", false, "change nothing; print the SQL for your own migrations")
	cmd.Flags().BoolVar(only, "print-yaml", false, "change nothing; print the YAML for your own repository")
}

func newTargetAdd(a *app) *cobra.Command {
	var printOnly bool
	var request wire.TargetRequest
	cmd := &cobra.Command{
		Use: "add NAME [URL]", Short: "Install the fence in a target, or change a target's URL", Args: positional,
		Long: `Install the fence in a target, or change the URL of one that exists.

With --url-file or --url-env the server reads the URL itself, on its own machine,
so the password stays out of the ledger and of your shell's history.`,
		Example: `  picket target add local sqlite:app.db
  picket target add shop --url-file /etc/picket/shop.url
  picket target add staging --url-env STAGING_URL --take-over-copy
  picket target add prod 'kubernetes://?kubeconfig=prod.yaml'
  picket target add repo git+https://example.com/team/app.git
  picket target add billing gate://`,
	}
	source := sourceFlags(cmd)
	applyFlags(cmd, &request.Apply)
	printFlags(cmd, &printOnly)
	cmd.Flags().BoolVar(&request.TakeOver, "take-over-copy", false, "the database is a copy of another installation's target; make it this one's, with its protections")
	cmd.Flags().StringVar(&request.Original.URL, "original-url", "", "the `URL` of the database that was copied, which is only read; a copy of its files needs it")
	cmd.Flags().StringVar(&request.Original.URLFile, "original-url-file", "", "read the original's URL from this `FILE`")
	cmd.MarkFlagsMutuallyExclusive("original-url", "original-url-file")
	cmd.MarkFlagsMutuallyExclusive("take-over-copy", "print-sql")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := source(optional(args, 1))
		if err != nil {
			return err
		}
		if printOnly {
			return a.printSetup(cmd.Context(), from)
		}
		request.Name, request.TargetSource = args[0], from
		if request.Apply, err = absoluteSource(request.Apply); err != nil {
			return err
		}
		if request.Original, err = absoluteSource(request.Original); err != nil {
			return err
		}
		return a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
			t, err := c.AddTarget(ctx, request)
			if err != nil {
				return err
			}
			return a.emit(t, func(p *printer) {
				printTarget(p, t)
				if len(t.Prefixes) == 0 {
					p.line("\nIt protects nothing yet. Next: picket protect %s RESOURCE --scope SCOPE", terminal.Quote(t.Name))
				}
			})
		})(cmd, args)
	}
	return cmd
}

func newTargetList(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the targets", Args: positional,
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
			page, err := c.Targets(ctx)
			if err != nil {
				return err
			}
			return a.emit(page, func(p *printer) {
				list(p, page.Targets, "No targets.", "NAME KIND STATE PREFIXES ADDRESS DETAIL", func(t wire.Target) row {
					return row{t.Name, t.Kind, loud(t.State), prefixSummary(t.Prefixes), t.Address, t.Detail}
				})
				for _, t := range page.Targets {
					printUpgrade(p, t)
				}
			})
		}),
	}
}

func newTargetShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show NAME", Short: "Show a target and what it protects", Args: positional, ValidArgsFunction: a.complete(targetNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			t, err := c.Target(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(t, func(p *printer) { printTarget(p, t) })
		}),
	}
}

func newTargetRemove(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Uninstall the fence from a target that protects nothing", Args: positional, ValidArgsFunction: a.complete(targetNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			t, err := c.RemoveTarget(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(t, func(p *printer) { p.line("Removed target %s.", t.Name) })
		}),
	}
}

func newTargetRetire(a *app) *cobra.Command {
	var request wire.RetireRequest
	cmd := &cobra.Command{Use: "retire NAME", Short: "Give your word that a target is gone for good", Args: positional, ValidArgsFunction: a.complete(targetNames)}
	reasonFlag(cmd, &request.Reason)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		t, err := c.RetireTarget(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.emit(t, func(p *printer) {
			p.line("Retired target %s. Holds no longer wait for it; if it is still running, old grants may still write there.", t.Name)
		})
	})
	return cmd
}

// prefixSummary keeps a target with hundreds of tables on one line.
func prefixSummary(prefixes []fence.Scope) string {
	const shown = 5
	if len(prefixes) <= shown {
		return join(prefixes)
	}
	return fmt.Sprintf("%s and %d more", join(prefixes[:shown]), len(prefixes)-shown)
}

func printUpgrade(p *printer, t wire.Target) {
	if t.Upgrade != "" {
		p.line("\n%s has an older fence, which takes no rehearsal and may take no grant with several scopes or a budget: %s", t.Name, t.Upgrade)
	}
}

func printTarget(p *printer, t wire.Target) {
	p.fields("Target", t.Name, "Kind", t.Kind, "Address", t.Address, "Applies as", t.ApplyAddress,
		"State", loud(t.State), "Detail", t.Detail, "Epoch", unlessZero(t.Epoch), "Last seen", t.SeenAt, "Record", describeRecord(t.Record))
	printProtections(p, t.Protections)
	printUpgrade(p, t)
	if t.NeedsAdmission {
		p.line("\nIt accepts nothing under a grant until: picket admit --target %s --reason TEXT", terminal.Quote(t.Name))
	}
}

// printProtections has a column for the record only if one is kept.
func printProtections(p *printer, protections []wire.Protection) {
	header, recorded := "RESOURCE SCOPE MODE EXEMPT", slices.ContainsFunc(protections, func(x wire.Protection) bool { return x.Record })
	if recorded {
		header += " RECORD"
	}
	section(p, protections, "Protects:", header, func(x wire.Protection) row {
		mode, exempt := wire.Enforce, slices.Clone(x.Exempt)
		if x.Mode == wire.Observe {
			mode = "observe (rejects nothing)"
		}
		for _, login := range x.ExemptMarked {
			exempt = append(exempt, login+" (when marked)")
		}
		r := row{x.Resource, x.Scope, mode, join(exempt)}
		if recorded {
			r = append(r, recordSummary(x))
		}
		return r
	})
}

func recordSummary(x wire.Protection) string {
	if !x.Record {
		return "no"
	}
	summary := "yes"
	if len(x.Ignore) > 0 {
		summary += "; ignores " + join(x.Ignore)
	}
	if len(x.Omit) > 0 {
		summary += "; omits " + join(x.Omit)
	}
	return summary
}
