package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupSetUp, func(a *app) *cobra.Command {
		return group("policy", "Say who decides beneath a prefix", newPolicySet(a), newPolicyList(a), newPolicyDelete(a))
	})
}

func newPolicySet(a *app) *cobra.Command {
	var request wire.PolicyRequest
	var requireApproval bool
	cmd := &cobra.Command{
		Use: "set PREFIX", Short: "Set a policy; what is left out keeps the value now in force", Args: positional,
		Example: "  picket policy set infra --takeover review --require-approval", ValidArgsFunction: a.complete(policyNames),
	}
	choiceFlag(cmd, &request.Takeover, "takeover", "first come, first served, or an operator activates each request", wire.TakeoverAuto, wire.TakeoverReview)
	choiceFlag(cmd, &request.Effects, "effects", "an unknown effect blocks the next grant, or passes to it", wire.EffectsBlock, wire.EffectsCarry)
	choiceFlag(cmd, &request.Rule, "rule", "documents take Picket's grants, or another lock service's tokens", wire.RuleExact, wire.RuleHighest)
	cmd.Flags().BoolVar(&requireApproval, "require-approval", false, "grant only requests that carry a claim; =false turns it off")
	numberFlag(cmd.Flags(), &request.MaxRows, "max-rows", "let one grant change at most `N` rows and documents; 0 for no limit")
	numberFlag(cmd.Flags(), &request.MaxRowsHourly, "max-rows-hourly", "hold an executor that changes more than `N` in an hour; 0 for no limit")
	cmd.MarkFlagsOneRequired("takeover", "effects", "rule", "require-approval", "max-rows", "max-rows-hourly")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Prefix = args[0]
		if cmd.Flags().Changed("require-approval") {
			request.RequireApproval = &requireApproval
		}
		policy, err := c.SetPolicy(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(policy, func(p *printer) {
			if printPolicies(p, policy); policy.MaxRows+policy.MaxRowsHourly > 0 {
				p.line("\nThe limits apply to new grants. PostgreSQL targets and the built-in documents each count by themselves; other targets do not count.")
			}
		})
	})
	return cmd
}

func newPolicyList(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the policies", Args: positional,
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
			page, err := c.Policies(ctx)
			if err != nil {
				return err
			}
			return a.emit(page, func(p *printer) { printPolicies(p, page.Policies...) })
		}),
	}
}

func newPolicyDelete(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "delete PREFIX", Short: "Remove a policy, so that the next wider one applies", Args: positional, ValidArgsFunction: a.complete(policyNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			policy, err := c.DeletePolicy(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(policy, func(p *printer) { p.line("Removed the policy of %s.", args[0]) })
		}),
	}
}

func printPolicies(p *printer, policies ...wire.Policy) {
	header := "PREFIX TAKEOVER APPROVAL EFFECTS RULE"
	limited := slices.ContainsFunc(policies, func(policy wire.Policy) bool { return policy.MaxRows+policy.MaxRowsHourly > 0 })
	if limited {
		header += " MAX-ROWS HOURLY"
	}
	list(p, policies, "No policies: everywhere takeover is auto, effects block and the rule is exact.", header, func(policy wire.Policy) row {
		approval := "optional"
		if policy.RequireApproval {
			approval = "required"
		}
		r := row{policy.Prefix, policy.Takeover, approval, policy.Effects, policy.Rule}
		if limited {
			r = append(r, unlessZero(policy.MaxRows), unlessZero(policy.MaxRowsHourly))
		}
		return r
	})
}

func budgetText(b *wire.Budget) string {
	if b == nil {
		return ""
	}
	text := fmt.Sprintf("%d of %d rows spent", b.Spent, b.MaxRows)
	if len(b.Uncounted) > 0 {
		text += "; not counted at " + strings.Join(b.Uncounted, ", ")
	}
	return text
}
