package cli

import (
	"cmp"
	"context"
	"net/http"
	"slices"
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
		return group("action", "Look at, decide, apply and resolve actions", newActionList(a), newActionShow(a),
			newActionApprove(a), newActionDecline(a), newActionWithdraw(a), newActionRows(a), newActionApply(a), newActionResolve(a))
	})
}

func newApprove(a *app) *cobra.Command {
	var ttl time.Duration
	cmd := &cobra.Command{
		Use: "approve ACTION METHOD PATH [FILE]", Short: "Approve one exact request, for one worker to claim", Args: positional,
		Long: `Record an action: a name that is used once, and the exact request that it allows.
The body comes from FILE or standard input; DELETE has none.

A worker then claims it and asks for the scope, and an operator activates that request.`,
		Example: "  picket approve retention-45 patch settings/retention change.json --reason 'Ticket 812'",
	}
	described := a.actionFlags(cmd)
	durationFlag(cmd.Flags(), &ttl, "ttl", time.Hour, "how long the approval lasts")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		x, err := described(ctx, args)
		if err != nil {
			return err
		}
		approval, err := c.Approve(ctx, wire.ApprovalRequest{Action: x.Action, Scope: x.Scope, Request: x.Request, TTLMs: ttl.Milliseconds(), Reason: x.Reason, Follows: x.Follows})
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

// actionFlags adds the flags of approve and propose. The result reads the action that they and the arguments describe.
func (a *app) actionFlags(cmd *cobra.Command) func(context.Context, []string) (wire.ProposalRequest, error) {
	var request wire.ProposalRequest
	reasonFlag(cmd, &request.Reason)
	flags, r := cmd.Flags(), &request.Request
	flags.StringVar(&request.Scope, "scope", "", "the `SCOPE` of its grant (default PATH; required with --target)")
	flags.StringVar(&r.Target, "target", "", "the `NAME` of the target that receives it (default the built-in documents)")
	flags.StringVar(&r.ContentType, "content-type", "", "the body's `TYPE` (default as picket doc put and patch choose it)")
	flags.StringVar(&r.IfMatch, "if-match", "", "the `REVISION` that the request requires")
	flags.StringVar(&request.Follows, "follows", "", "the finished `ACTION` that this one succeeds")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	return func(ctx context.Context, args []string) (wire.ProposalRequest, error) {
		if r.Target != "" && request.Scope == "" {
			return request, usagef("--target needs --scope")
		}
		request.Action, r.Method, r.Path = args[0], strings.ToUpper(args[1]), args[2]
		request.Scope = cmp.Or(request.Scope, r.Path)
		if r.Target == "" {
			r.IfMatch = entityTag(r.IfMatch)
		}
		if r.Method != http.MethodDelete || len(args) > 3 {
			body, err := a.readText(ctx, optional(args, 3), wire.MaxDocumentBytes)
			if err != nil {
				return request, err
			}
			r.Body, r.ContentType = string(body), cmp.Or(r.ContentType, contentType(r.Method, body, false))
		}
		return request, nil
	}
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
	cmd := &cobra.Command{Use: "list [SCOPE]", Short: "List the approved actions that are unfinished, or with --state proposals or finished ones", Args: positional, ValidArgsFunction: a.complete(scopeNames)}
	listFlags(cmd, &query, wire.Proposed, wire.Approved, wire.Claimed, wire.Active, wire.Unknown, wire.Finished, wire.Applied, wire.NotApplied, wire.Expired, wire.Declined)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query.Scope = optional(args, 0)
		page, err := c.Approvals(ctx, query)
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			printActions(p, page.Approvals, query.State)
			if p.more(page.Next); query.State != "" {
				return
			}
			if waiting, _ := c.Approvals(ctx, wire.ListQuery{Scope: query.Scope, State: wire.Proposed, Limit: 1}); len(waiting.Approvals) > 0 {
				p.line("Proposals are waiting for a decision: picket action list --state proposed")
			}
		})
	})
	return cmd
}

func printActions(p *printer, actions []wire.Approval, state string) {
	switch none := "No " + cmp.Or(state, "unfinished") + " actions."; state {
	case wire.Proposed:
		list(p, actions, none, "ACTION SCOPE PROPOSED-BY PROPOSED REASON", func(x wire.Approval) row {
			return row{x.Action, x.Scope, x.ProposedBy, x.ProposedAt, x.Reason}
		})
	case wire.Finished, wire.Applied, wire.NotApplied, wire.Expired, wire.Declined:
		list(p, actions, none, "ACTION STATE SCOPE PROPOSED-BY DECIDED-BY FINISHED REASON", func(x wire.Approval) row {
			return row{x.Action, x.State, x.Scope, x.ProposedBy, cmp.Or(x.ResolvedBy, x.ApprovedBy), x.FinishedAt, cmp.Or(x.Decision, x.Reason)}
		})
	default:
		list(p, actions, none, "ACTION STATE SCOPE APPROVED-BY CLAIMED-BY EXPIRES REASON", func(x wire.Approval) row {
			return row{x.Action, x.State, x.Scope, x.ApprovedBy, x.ClaimedBy, x.ExpiresAt, x.Reason}
		})
	}
}

func newActionShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ACTION", Short: "Show an action, its exact request, and what that would change", Args: positional, ValidArgsFunction: a.complete(actionNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			approval, err := c.Approval(ctx, args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.emit(approval, nil)
			}
			if approval.State != wire.Proposed && approval.State != wire.Approved && approval.State != wire.Claimed {
				return a.printAction(ctx, c, approval, nil)
			}
			if id, err := c.Whoami(ctx); err != nil || slices.Contains(id.Roles, wire.Worker) { // previews are for staff
				return cmp.Or(a.printAction(ctx, c, approval, nil), err)
			}
			preview, err := c.Preview(ctx, approval.Action)
			if err != nil { // an older server has no previews
				a.note("What it would change could not be read: %s", fence.DetailOf(err))
				return a.printAction(ctx, c, approval, nil)
			}
			return a.printAction(ctx, c, preview.Approval, &preview)
		}),
	}
}

func newActionApply(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "apply ACTION", Short: "Send an action's request to the documents or its cluster, under its grant", Args: positional, ValidArgsFunction: a.complete(actionNames),
	}
	grant := grantFlag(cmd)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		approval, err := c.Approval(ctx, args[0])
		if err != nil {
			return err
		}
		r := approval.Request
		if r.Target != "" {
			if err := c.SendAction(ctx, approval.Action, wire.GrantRequest{Scope: string(approval.Scope), Grant: grant()}); err != nil {
				return err
			}
			return a.emit(wire.Written{Status: wire.Applied, Path: approval.Scope}, func(p *printer) { p.line("applied: %s at %s", r.Path, r.Target) })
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
	printApprovalFields(p, x)
	printRequest(p, x.Request)
}

func printApprovalFields(p *printer, x wire.Approval) {
	when := func(at time.Time, by string) string {
		if by == "" {
			return ""
		}
		return stamp(at) + " by " + by
	}
	if x.Finished() {
		x.ExpiresAt = time.Time{}
	}
	p.fields("Action", x.Action, "State", x.State, "Scope", x.Scope, "Proposed", when(x.ProposedAt, x.ProposedBy), "Approved", when(x.ApprovedAt, x.ApprovedBy),
		"Reason", x.Reason, "Decision", x.Decision, "Activated by", x.ActivatedBy, "Expires", x.ExpiresAt, "Follows", x.Follows, "Claimed by", x.ClaimedBy,
		"Epoch", unlessZero(x.Epoch), "Resolved by", x.ResolvedBy, "Finished", x.FinishedAt, "Detail", x.Detail, "Digest", x.Digest)
}

func printRequest(p *printer, r fence.Request) {
	p.line("\n%s %s", r.Method, r.Path)
	p.fields("Target", r.Target, "Content-Type", r.ContentType, "If-Match", r.IfMatch)
	for line := range strings.Lines(r.Body) {
		p.raw("  | " + terminal.Text(strings.TrimSuffix(line, "\n")) + "\n")
	}
}
