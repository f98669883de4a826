package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newHold) }

// scopeOrExecutor makes cmd take either a scope or --executor.
func (a *app) scopeOrExecutor(cmd *cobra.Command, executor *string) {
	cmd.Flags().StringVar(executor, "executor", "", "the worker's `NAME`, instead of a scope")
	_ = cmd.RegisterFlagCompletionFunc("executor", a.completeAny(tokenNames))
	cmd.Args = cobra.MatchAll(positional, func(_ *cobra.Command, args []string) error {
		if (len(args) == 0) == (*executor == "") {
			return fmt.Errorf("give either a SCOPE (/ is everything) or --executor NAME")
		}
		return nil
	})
}

func newHold(a *app) *cobra.Command {
	var request wire.HoldRequest
	var wait time.Duration
	cmd := &cobra.Command{
		Use: "hold [SCOPE]", Short: "Stop the work in a scope, or of one worker", ValidArgsFunction: a.complete(scopeNames),
		Long: `End every grant that overlaps a scope, or that one worker has, and admit no new
one until the hold is lifted. A grant ends in all its scopes, and with its descendants.

The exit code is 0 only when the witness and every receiver have acknowledged, and
the calls through gates have ended. Otherwise it is 3: the hold stands, and the
server keeps trying.`,
		Example: "  picket hold --executor agent-a --reason 'Orders look wrong'\n  picket hold / --reason 'Stop everything'",
	}
	a.scopeOrExecutor(cmd, &request.Executor)
	reasonFlag(cmd, &request.Reason)
	durationFlag(cmd.Flags(), &wait, "wait", 5*time.Second, "how long to wait for full containment")
	numberFlag(cmd.Flags(), &request.ExpectEpoch, "expect-epoch", "hold only if the scope is at this `EPOCH` (default whatever it is)")
	cmd.Flags().StringVar(&request.RequestID, "request-id", "", "names the request, so that repeating it holds nothing twice (default a random `ID`)")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		request.Scope, request.WaitMs = optional(args, 0), new(wait.Milliseconds())
		hold, err := c.Hold(ctx, request)
		if err != nil {
			return err
		}
		err = a.emit(hold, func(p *printer) {
			if printHold(p, hold); hold.EndedGrants > 0 {
				p.line("\nTo see what the ended grants changed: picket changes --epoch %d", hold.Epoch)
			}
		})
		if err != nil || hold.Containment == wire.Full {
			return err
		}
		return withExit(exitPartial, nil)
	})
	return cmd
}

func holdSubject(h wire.Hold) string {
	if h.Executor != "" {
		return "executor " + h.Executor
	}
	return string(h.Scope)
}

// maxResourceRows is how many resources a receiver may have before a hold lists only those that have not acknowledged.
const maxResourceRows = 20

// printHold keeps four facts apart: the request, each acknowledgement, the last
// stale rejection and what is outstanding. None stands in for another.
func printHold(p *printer, h wire.Hold) {
	summary := h.Coverage.Summary
	if h.Coverage.Unknown && len(summary) > 0 {
		p.line("%s\n", summary[0])
		summary = summary[1:]
	}
	p.line("Held %s at epoch %d. Containment: %s", holdSubject(h), h.Epoch, containment(h))
	witnessed, rejection := "acknowledged", "none seen"
	if !h.Witnessed {
		witnessed = "NOT acknowledged"
	}
	if r := h.LastRejection; r != nil {
		rejection = fmt.Sprintf("%s at %s: %s, epoch %d %s", stamp(r.Time), r.Receiver, r.Code, r.Epoch, byActor(r.Actor))
	}
	outstanding := "nothing"
	if len(h.Outstanding) > 0 {
		outstanding = plural(len(h.Outstanding), "item") + ", below"
	}
	if len(h.Outstanding) >= wire.MaxListed { // the server has cut the list
		outstanding = "at least " + outstanding
	}
	also := ""
	if h.Also.Len() > 0 {
		also = h.Also.String() + " (which it does not hold)"
	}
	p.fields("Requested", stamp(h.RequestedAt)+" by "+h.By, "Reason", h.Reason, "Grants ended", h.EndedGrants, "Also ended in", also,
		"Witness", witnessed, "Last stale rejection", rejection, "Outstanding", outstanding)
	section(p, h.Earlier, "It was held already, and one resume lifts these too:", "EPOCH REQUESTED BY ENDED REASON", func(e wire.EarlierHold) row {
		return row{e.Epoch, e.RequestedAt, e.By, e.EndedGrants, e.Reason}
	})

	var rows []row
	for _, r := range h.Targets {
		var rejectedAt time.Time
		if r.LastRejection != nil {
			rejectedAt = r.LastRejection.Time
		}
		rows = append(rows, row{r.Name, r.Kind, r.State, r.AcknowledgedAt, rejectedAt, r.Detail})
		for _, resource := range r.Resources {
			if len(r.Resources) > maxResourceRows && (resource.State == wire.Acknowledged || resource.State == wire.Drained) {
				continue
			}
			rows = append(rows, row{"  " + resource.Name, nil, resource.State, nil, nil, resource.Detail})
		}
	}
	p.line("")
	p.table("RECEIVER KIND STATE ACKNOWLEDGED LAST-REJECTION DETAIL", rows)
	printCoverage(p, summary, h.Coverage)
	printOutstanding(p, h.Outstanding)
	draining := slices.ContainsFunc(h.Targets, func(r wire.Receiver) bool { return r.State == wire.Draining })
	if h.EndedGrants == 0 && !h.Coverage.Unknown && h.Scope != fence.Root && len(h.Earlier) == 0 && !draining {
		p.line("\nNo grant was open there. If you expected one, check the name: it is exact, and has no wildcards.")
	}
	if draining {
		p.line("\nA gate is drained once its calls have ended. Follow that with: picket status --holds")
	}
	unacknowledged := func(o wire.Outstanding) bool {
		return o.Kind == "witness" || o.Kind == "target" && o.State != wire.Draining
	}
	if h.Containment != wire.Full && (!draining || slices.ContainsFunc(h.Outstanding, unacknowledged)) {
		p.line("\nWhere it is not acknowledged, old work may still be writing. The server keeps trying: picket status --holds")
	}
}

// containment never says full alone where a worker is known to have a way around the fence.
func containment(h wire.Hold) string {
	switch {
	case h.Containment != wire.Full:
		return "PARTIAL"
	case h.Coverage.Gaps > 0:
		return "full, but with " + plural(h.Coverage.Gaps, "gap")
	case len(h.Coverage.Unaudited) > 0:
		return "full, but not audited"
	case h.Coverage.Marked:
		return "full, but not for marked sessions"
	case len(h.Coverage.Drained) > 0:
		return "full, with calls through gates drained"
	}
	return "full"
}

func printCoverage(p *printer, summary []string, c wire.Coverage) {
	for i, sentence := range summary {
		if i == 0 {
			p.line("")
		}
		p.line("%s", sentence)
	}
	section(p, c.Findings, "Ways around the fence; picket audit TARGET lists them all, with their fixes:", "TARGET GAP RESOURCE DETAIL", func(g wire.TargetGap) row {
		return row{g.Target, g.Check, g.Resource, g.Detail}
	})
}

func byActor(actor string) string {
	if actor == "" {
		return "from an unknown writer"
	}
	return "from " + actor
}

// maxPermitRows keeps the calls of a busy gate from pushing a hold's containment off the screen.
const maxPermitRows = 10

func printOutstanding(p *printer, items []wire.Outstanding) {
	permits := 0
	shown := slices.DeleteFunc(slices.Clone(items), func(o wire.Outstanding) bool {
		if o.Kind == "permit" {
			permits++
		}
		return o.Kind == "permit" && permits > maxPermitRows
	})
	section(p, shown, "Outstanding, which no hold cancels:", "KIND ID KEY SCOPE STATE DETAIL", func(o wire.Outstanding) row {
		return row{o.Kind, o.ID, o.Key, o.Scope, o.State, o.Detail}
	})
	if len(shown) < len(items) {
		p.line("There are more permits: picket permit list")
	}
	outcomes := map[string]string{"effect": "done|failed", "permit": "done|failed", "action": "applied|not_applied"}
	for _, o := range items {
		if outcome := outcomes[o.Kind]; outcome != "" && o.State == wire.Unknown {
			p.line("Find out what happened, then: picket %s resolve %s --outcome %s --reason TEXT", o.Kind, terminal.Quote(o.ID), outcome)
			delete(outcomes, o.Kind)
		}
	}
	if i := slices.IndexFunc(items, func(o wire.Outstanding) bool { return o.Kind == "permit" && o.State == wire.Open }); i >= 0 {
		p.line("An open permit is a call under way. If its gate has crashed, check the service, then: picket permit resolve %s --outcome done|failed --reason TEXT", items[i].ID)
	}
}
