package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newStatus) }

func newStatus(a *app) *cobra.Command {
	var query wire.ListQuery
	var scopes, holds bool
	cmd := &cobra.Command{
		Use: "status [SCOPE]", Short: "Show the server, one scope, or a list of scopes or holds", Args: positional, ValidArgsFunction: a.complete(scopeNames),
		Example: "  picket status\n  picket status drafts/17\n  picket status drafts --list --state open\n  picket status --holds --state partial",
	}
	flags := cmd.Flags()
	flags.BoolVar(&scopes, "list", false, "list the scopes at or beneath SCOPE")
	flags.BoolVar(&holds, "holds", false, "list the holds at or beneath SCOPE")
	cmd.MarkFlagsMutuallyExclusive("list", "holds")
	listFlags(cmd, &query, wire.Vacant, wire.Open, wire.Held, wire.Full, wire.Partial)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query.Scope = optional(args, 0)
		switch {
		case holds || (!scopes && (query.State == wire.Full || query.State == wire.Partial)):
			return a.showHolds(ctx, c, query)
		case scopes || slices.ContainsFunc([]string{"search", "state", "after", "limit"}, flags.Changed):
			return a.showScopes(ctx, c, query)
		case query.Scope == "":
			return a.showServer(ctx, c)
		}
		scope, err := c.Scope(ctx, query.Scope)
		if err != nil {
			return err
		}
		return a.emit(scope, func(p *printer) { printScope(p, scope) })
	})
	return cmd
}

func (a *app) showServer(ctx context.Context, c *picket.Client) error {
	s, err := c.Status(ctx)
	if err != nil {
		return err
	}
	return a.emit(s, func(p *printer) {
		printSeal(p, s.Seal)
		ready, witness := "ready", fmt.Sprintf("at epoch %d", s.WitnessEpoch)
		if !s.Ready {
			ready = "NOT READY. " + s.Detail
		}
		if s.Seal != nil {
			witness = "not written while the ledger is sealed"
		}
		if s.WitnessError != "" {
			witness = "FAILING: " + s.WitnessError
		}
		p.fields("Server", join(c.URLs())+", version "+s.Version, "State", ready, "Ledger", s.Ledger, "Epoch", s.Epoch, "Witness", witness,
			"Events", s.Events, "Grants", fmt.Sprintf("%d open, %d waiting", s.Grants, s.Waiters),
			"Holds", counted(s.Holds, s.PartialHolds, "PARTIAL: picket status --holds"),
			"Targets", counted(s.Targets, s.TargetsDown, "NOT READY: picket target list"),
			"Blocked scopes", unlessZero(s.BlockedScopes))
		if s.Proposals > 0 {
			p.line("\n%s to decide: picket action list --state proposed", plural(s.Proposals, "proposal"))
		}
		if s.Unknown > 0 {
			p.line("\n%d UNKNOWN, for an operator to resolve: picket effect list; picket action list", s.Unknown)
		}
		printPermitSummary(ctx, p, c, s)
		if s.NotificationsFailing > 0 {
			p.line("\n%s FAILING, so nobody may be told what needs a person: picket notify list", plural(s.NotificationsFailing, "notification"))
		}
		// Not every identity may list; the summary stands without it.
		if page, err := c.Scopes(ctx, wire.ListQuery{State: wire.Open, Limit: 20}); err == nil {
			printOpenScopes(p, page)
			if page.Next != "" {
				p.line("There is more: picket status --list --state open")
			}
		}
		if page, err := c.Holds(ctx, wire.ListQuery{Limit: 20}); err == nil {
			section(p, page.Holds, "Holds:", holdHeader, holdRow)
			if page.Next != "" {
				p.line("There is more: picket status --holds")
			}
		}
	})
}

func counted(all, bad int, what string) string {
	if bad == 0 {
		return fmt.Sprint(all)
	}
	return fmt.Sprintf("%d, of which %d %s", all, bad, what)
}

func (a *app) showScopes(ctx context.Context, c *picket.Client, query wire.ListQuery) error {
	page, err := c.Scopes(ctx, query)
	if err != nil {
		return err
	}
	return a.emit(page, func(p *printer) {
		list(p, page.Scopes, "No scopes.", scopeHeader, scopeRow)
		p.more(page.Next)
	})
}

func (a *app) showHolds(ctx context.Context, c *picket.Client, query wire.ListQuery) error {
	page, err := c.Holds(ctx, query)
	if err != nil {
		return err
	}
	return a.emit(page, func(p *printer) {
		list(p, page.Holds, "No holds.", holdHeader, holdRow)
		p.more(page.Next)
	})
}

const (
	scopeHeader = "SCOPE STATE EPOCH HOLDER LEASE-ENDS WAITING CONTAINMENT"
	holdHeader  = "HELD EPOCH CONTAINMENT NOT-ACKNOWLEDGED OUTSTANDING REQUESTED BY REASON"
)

func scopeRow(s wire.ScopeSummary) row {
	var holder wire.Holder
	if s.Holder != nil {
		holder = *s.Holder
	}
	r := row{s.Scope, s.State, s.Epoch, holder.Executor, holder.ExpiresAt, unlessZero(s.Waiters), loud(s.Containment)}
	if text := standing(holder); text != "" {
		r = append(r, text)
	}
	return r
}

func holdRow(h wire.Hold) row {
	var missing []string
	if !h.Witnessed {
		missing = append(missing, "witness")
	}
	for _, r := range h.Targets {
		if r.State != wire.Acknowledged && r.State != wire.Drained {
			missing = append(missing, r.Name+" ("+r.State+")")
		}
	}
	if len(h.Earlier) > 0 {
		h.Reason += " (and " + plural(len(h.Earlier), "earlier hold") + ")"
	}
	if h.Also.Len() > 0 {
		h.Reason += " (also ended grants in " + plural(h.Also.Len(), "other scope") + ")"
	}
	return row{holdSubject(h), h.Epoch, containment(h), join(missing), unlessZero(len(h.Outstanding)), h.RequestedAt, h.By, h.Reason}
}

// loud puts the states that need a person in capitals.
func loud(state string) string {
	if state == wire.Partial || state == wire.Sealed {
		return strings.ToUpper(state)
	}
	return state
}

func printSeal(p *printer, seal *wire.Seal) {
	if seal != nil {
		p.line("SEALED since %s (%s): %s", stamp(seal.At), seal.Cause, seal.Detail)
		p.line("No fenced write is accepted until: picket admit --reason TEXT\n")
	}
}

func printScope(p *printer, s wire.Scope) {
	printSeal(p, s.Seal)
	policy := fmt.Sprintf("takeover %s, effects %s, rule %s", s.Policy.Takeover, s.Policy.Effects, s.Policy.Rule)
	if s.Policy.RequireApproval {
		policy += ", approval required"
	}
	p.fields("Scope", s.Scope, "State", s.State, "Epoch", s.Epoch, "Policy", policy)
	printGrants(p, s)
	printWaiters(p, s.Waiters)
	// The holds that cover the scope in full; narrower ones are a row each.
	var narrower []wire.Hold
	outstanding := slices.Clone(s.Outstanding)
	for _, h := range s.Holds {
		if !h.Scope.Covers(s.Scope) && (h.Executor == "" || s.Scope != fence.Root) {
			narrower = append(narrower, h)
			continue
		}
		p.line("")
		printHold(p, h)
		outstanding = slices.DeleteFunc(outstanding, func(o wire.Outstanding) bool { return slices.Contains(h.Outstanding, o) })
	}
	section(p, narrower, "Holds beneath:", holdHeader, holdRow)
	printOutstanding(p, outstanding)
	if s.Truncated {
		p.line("\nThese lists are cut at %d. For all of them use --list or --holds.", wire.MaxListed)
	}
}
