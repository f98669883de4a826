package cli

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupWork, newClaim)
	register(groupOperate, newApprove, func(a *app) *cobra.Command {
		return group("action", "Look at, apply and resolve approved actions", newActionList(a), newActionShow(a), newActionRows(a), newActionApply(a), newActionResolve(a))
	})
}

func newApprove(a *app) *cobra.Command {
	var request wire.ApprovalRequest
	var ttl time.Duration
	cmd := &cobra.Command{
		Use: "approve ACTION METHOD PATH [FILE]", Short: "Approve one exact request, for one worker to claim", Args: positional,
		Long: `Record an action: a name that is used once, and the exact request that it allows.
The body comes from FILE or standard input; DELETE has none.

A worker then claims it and asks for the scope, and an operator activates that request.`,
		Example: "  picket approve retention-45 patch settings/retention change.json --reason 'Ticket 812'",
	}
	reasonFlag(cmd, &request.Reason)
	flags, r := cmd.Flags(), &request.Request
	flags.StringVar(&request.Scope, "scope", "", "the `SCOPE` of its grant (default PATH; required with --target)")
	flags.StringVar(&r.Target, "target", "", "the `NAME` of the target that receives it (default the built-in documents)")
	flags.StringVar(&r.ContentType, "content-type", "", "the body's `TYPE` (default as picket doc put and patch choose it)")
	flags.StringVar(&r.IfMatch, "if-match", "", "the `REVISION` that the request requires")
	flags.StringVar(&request.Follows, "follows", "", "the finished `ACTION` that this one succeeds")
	durationFlag(flags, &ttl, "ttl", time.Hour, "how long the approval lasts")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		if r.Target != "" && request.Scope == "" {
			return usagef("--target needs --scope")
		}
		request.Action, r.Method, r.Path = args[0], strings.ToUpper(args[1]), args[2]
		request.Scope, request.TTLMs = cmp.Or(request.Scope, r.Path), ttl.Milliseconds()
		if r.Target == "" {
			r.IfMatch = entityTag(r.IfMatch)
		}
		if r.Method != http.MethodDelete || len(args) > 3 {
			body, err := a.readText(ctx, optional(args, 3), wire.MaxDocumentBytes)
			if err != nil {
				return err
			}
			r.Body, r.ContentType = string(body), cmp.Or(r.ContentType, contentType(r.Method, body, false))
		}
		approval, err := c.Approve(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(approval, func(p *printer) {
			printApproval(p, approval)
			p.line("\nNext, as a worker: picket claim %s", terminal.Quote(approval.Action))
		})
	})
	return cmd
}

func newClaim(a *app) *cobra.Command {
	var request wire.ClaimRequest
	cmd := &cobra.Command{Use: "claim ACTION", Short: "Claim an approved action, once", Args: positional, ValidArgsFunction: a.complete(actionNames)}
	cmd.Flags().StringVar(&request.RequestID, "request-id", "", "names the request, so that repeating it returns the same claim (default a random `ID`)")
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Action = args[0]
		claim, err := c.Claim(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(claim, func(p *printer) {
			p.fields("Claim", claim.Claim, "Action", claim.Action, "Scope", claim.Scope, "Expires", claim.ExpiresAt)
			printRequest(p, claim.Request)
			command := "COMMAND"
			if claim.Request.Target == "" {
				command = "picket action apply " + terminal.Quote(claim.Action)
			}
			p.line("\nNext, and an operator activates it: picket run %s --claim %s --wait 10m -- %s",
				terminal.Quote(string(claim.Scope)), terminal.Quote(claim.Claim), command)
		})
	})
	return cmd
}

func newActionList(a *app) *cobra.Command {
	var query wire.ListQuery
	cmd := &cobra.Command{Use: "list [SCOPE]", Short: "List the unfinished actions", Args: positional, ValidArgsFunction: a.complete(scopeNames)}
	listFlags(cmd, &query, wire.Approved, wire.Claimed, wire.Active, wire.Unknown)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query.Scope = optional(args, 0)
		page, err := c.Approvals(ctx, query)
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			list(p, page.Approvals, "No unfinished actions.", "ACTION STATE SCOPE APPROVED-BY CLAIMED-BY EXPIRES REASON", func(x wire.Approval) row {
				return row{x.Action, x.State, x.Scope, x.ApprovedBy, x.ClaimedBy, x.ExpiresAt, x.Reason}
			})
			p.more(page.Next)
		})
	})
	return cmd
}

func newActionShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ACTION", Short: "Show an action and its exact request", Args: positional, ValidArgsFunction: a.complete(actionNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			approval, err := c.Approval(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(approval, func(p *printer) { printApproval(p, approval) })
		}),
	}
}

func newActionApply(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply ACTION", Short: "Send an action's request to the documents, under its grant", Args: positional, ValidArgsFunction: a.complete(actionNames),
	}
	grant := grantFlag(cmd)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		approval, err := c.Approval(ctx, args[0])
		if err != nil {
			return err
		}
		r := approval.Request
		if r.Target != "" {
			return fence.Errorf(fence.Invalid, "Action %s is for target %s. Send it there with that target's own client.", approval.Action, r.Target)
		}
		// Under any other grant the write would land while the action stayed open, to be applied again.
		if grant() != "" && grant().Epoch() != approval.Epoch {
			return fence.Errorf(fence.RequestMismatch, "The grant (epoch %d) is not that of action %s. Claim the action, and pass the claim to picket run.", grant().Epoch(), approval.Action)
		}
		return a.write(ctx, c, wire.Write{Method: r.Method, Path: r.Path, ContentType: r.ContentType, IfMatch: r.IfMatch, Body: r.Body, Grant: grant(), Key: approval.Action})
	})
	return cmd
}

func newActionResolve(a *app) *cobra.Command {
	var request wire.ResolveRequest
	cmd := &cobra.Command{Use: "resolve ACTION", Short: "Say what became of an unknown action, or withdraw an unused one", Args: positional, ValidArgsFunction: a.complete(actionNames)}
	choiceFlag(cmd, &request.Outcome, "outcome", "what you found", wire.Applied, wire.NotApplied)
	_ = cmd.MarkFlagRequired("outcome")
	reasonFlag(cmd, &request.Reason)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		approval, err := c.ResolveAction(ctx, args[0], request)
		if err != nil {
			return err
		}
		return a.emit(approval, func(p *printer) { p.line("Resolved action %s as %s.", approval.Action, approval.State) })
	})
	return cmd
}

func printApproval(p *printer, x wire.Approval) {
	p.fields("Action", x.Action, "State", x.State, "Scope", x.Scope, "Approved", stamp(x.ApprovedAt)+" by "+x.ApprovedBy, "Reason", x.Reason,
		"Expires", x.ExpiresAt, "Follows", x.Follows, "Claimed by", x.ClaimedBy, "Epoch", unlessZero(x.Epoch), "Resolved by", x.ResolvedBy)
	printRequest(p, x.Request)
}

func printRequest(p *printer, r fence.Request) {
	p.line("\n%s %s", r.Method, r.Path)
	p.fields("Target", r.Target, "Content-Type", r.ContentType, "If-Match", r.IfMatch)
	for line := range strings.Lines(r.Body) {
		p.raw("  | " + terminal.Text(strings.TrimSuffix(line, "\n")) + "\n")
	}
}
