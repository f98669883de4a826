package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupWork, newRehearse) }

// rehearsing is the flags of picket rehearse.
type rehearsing struct {
	request                 wire.RehearsalRequest
	source                  wire.TargetSource
	lifetime, queue, wait   time.Duration
	action, reason, follows string
	full                    bool
}

// rehearsed is what picket rehearse prints under --json.
type rehearsed struct {
	wire.Rows
	Proposal *wire.Approval `json:"proposal,omitempty"`
}

func newRehearse(a *app) *cobra.Command {
	var r rehearsing
	cmd := &cobra.Command{
		Use: "rehearse SCOPE...", Short: "Show the rows that some SQL would change, and propose them", Args: positional, ValidArgsFunction: a.completeAny(scopeNames),
		Long: `Read SQL from standard input, run it as the worker's login under a grant that cannot
commit, and show the rows that it would change. Leave out BEGIN and COMMIT.

With --propose, those rows become a proposal. Picket applies exactly them when a person approves.`,
		Example: `  picket rehearse drafts/berlin --target shop --target-url postgres://agent@db/shop \
    --propose more-milk --reason 'Sales have doubled' < change.sql`,
	}
	flags := cmd.Flags()
	flags.StringVar(&r.request.Target, "target", "", "the `NAME` of the PostgreSQL target (required)")
	flags.StringVar(&r.source.URL, "target-url", "", "the `URL` of its database, with the worker's own login")
	flags.StringVar(&r.source.URLFile, "target-url-file", "", "read that URL from this `FILE`")
	flags.StringVar(&r.source.URLEnv, "target-url-env", "", "read that URL from this environment `VARIABLE`")
	flags.StringVar(&r.action, "propose", "", "propose the rows as this `ACTION`, a name that is used once")
	flags.StringVar(&r.reason, "reason", "", "why, as `TEXT` for the approver (required with --propose)")
	flags.StringVar(&r.follows, "follows", "", "the finished `ACTION` that this one succeeds")
	durationFlag(flags, &r.wait, "wait", 0, "how long to wait until the proposal is applied or refused")
	durationFlag(flags, &r.queue, "queue", 10*time.Second, "how long to queue for a busy scope, up to 1h")
	durationFlag(flags, &r.lifetime, "lifetime", wire.DefaultRehearsalLifetime, "how long the SQL may take, up to 10m")
	flags.BoolVar(&r.full, "full", false, "show every row, and long values whole")
	_ = cmd.MarkFlagRequired("target")
	cmd.MarkFlagsOneRequired("target-url", "target-url-file", "target-url-env")
	cmd.MarkFlagsMutuallyExclusive("target-url", "target-url-file", "target-url-env")
	cmd.MarkFlagsRequiredTogether("propose", "reason")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		if r.action == "" && (r.wait > 0 || r.follows != "") {
			return usagef("--wait and --follows need --propose")
		}
		rows, err := a.rehearse(ctx, c, r, args)
		if err != nil {
			return err
		}
		if r.action != "" {
			return a.proposeRows(ctx, c, r, rows)
		}
		return a.emit(rehearsed{Rows: rows}, func(p *printer) {
			printRehearsal(p, rows, r.full)
			p.line("\nNothing was committed.")
		})
	})
	return cmd
}

// rehearse runs the SQL on standard input, and returns its rows: the first page, or with --full or --json all.
func (a *app) rehearse(ctx context.Context, c *picket.Client, r rehearsing, scopes []string) (rows wire.Rows, _ error) {
	driver, url, err := a.driverFor(ctx, r.source)
	if err != nil {
		return rows, err
	} else if driver.Rehearse == nil {
		return rows, fence.Errorf(fence.Invalid, "A %s target cannot rehearse. Propose one exact request instead: picket propose --help", driver.Kind)
	}
	script, err := a.readText(ctx, "", wire.MaxRehearsedBytes)
	if err != nil {
		return rows, err
	} else if strings.TrimSpace(string(script)) == "" {
		return rows, fence.Errorf(fence.Invalid, "Standard input is empty; it should hold the SQL to rehearse.")
	}
	r.request.Scope, r.request.Also = scopes[0], fence.ScopesOf(scopes[1:]...)
	r.request.WaitMs, r.request.LifetimeMs = r.queue.Milliseconds(), r.lifetime.Milliseconds()
	stopNoting := a.noteWaiting(scopes[0], r.queue)
	defer stopNoting()
	var epoch fence.Epoch
	rows, err = c.Rehearse(ctx, r.request, func(ctx context.Context, grant fence.Grant) error {
		stopNoting()
		epoch = grant.Epoch()
		err := driver.Rehearse(ctx, url, grant, string(script))
		if err != nil {
			a.advice = advice{} // the database has refused, so no other token or server would help
		}
		return err
	})
	for err == nil && rows.Next != "" && (r.full || a.json) {
		var page wire.Rows
		page, err = c.Rehearsal(ctx, epoch, wire.RehearsalQuery{Target: r.request.Target, After: rows.Next, Limit: wire.MaxPage})
		rows.Changes, rows.Next = append(rows.Changes, page.Changes...), page.Next
	}
	return rows, err
}

func (a *app) proposeRows(ctx context.Context, c *picket.Client, r rehearsing, rows wire.Rows) error {
	p := &printer{w: a.stdout}
	if !a.json {
		printRehearsal(p, rows, r.full)
	}
	request := rows.Proposal(r.action, r.reason)
	request.Follows = r.follows
	x, err := c.Propose(ctx, request)
	if err != nil {
		return err
	}
	if !a.json {
		p.line("\nProposed %s. Next, as an approver: picket action approve %s --reason TEXT", x.Action, terminal.Quote(x.Action))
	}
	if r.wait > 0 {
		x, err = c.ApplyProposal(ctx, x, picket.ProposeOptions{Wait: r.wait})
		if _, ended := errors.AsType[*picket.ProposalError](err); ended && x.State == wire.Proposed { // its advice to repeat the call does not hold here
			return fence.Errorf(fence.NotApproved, "Action %s is still proposed, and the wait has ended. Do not rehearse it again: Picket applies its rows when a person approves.", x.Action)
		} else if err != nil {
			return err
		}
	}
	return a.emit(rehearsed{rows, &x}, func(p *printer) {
		if x.State == wire.Applied {
			p.line("%s approved it, and Picket applied %s.", x.ApprovedBy, plural(rows.Total(), "row"))
		}
	})
}

func printRehearsal(p *printer, rows wire.Rows, full bool) {
	if printRows(p, rows, full); rows.Next != "" {
		p.line("… and %d more; --full shows them all.", rows.Total()-int64(len(rows.Changes)))
	}
}
