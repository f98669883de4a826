package cli

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupWork, func(a *app) *cobra.Command {
		return group("effect", "Track calls to systems that cannot enforce a fence",
			newEffectBegin(a), newEffectFinish(a), newEffectResolve(a), newEffectList(a), newEffectShow(a))
	})
}

func newEffectBegin(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "begin KEY", Short: "Record a call before making it", Args: positional,
		Long: "Record a call before making it, and pass KEY to the service as its idempotency key.\nMake the call only if the state is open: done means that an earlier attempt made it.\n" +
			"If another process under this grant has begun KEY and not finished it, the exit code is 75.",
	}
	grant := grantFlag(cmd)
	scope := cmd.Flags().String("scope", "", "a `SCOPE` that the grant covers (PICKET_SCOPE)")
	description := cmd.Flags().String("description", "", "`TEXT` that helps an operator to find out what happened")
	id := cmd.Flags().String("request-id", "", "names the request, so that repeating it is a retry and not a second caller (default a random `ID`)")
	fingerprint := cmd.Flags().String("fingerprint", "", "`TEXT` that stands for the call's request; the same KEY with another is refused")
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) error {
		if *fingerprint == "" && cmd.Flags().Changed("fingerprint") { // an unset variable must not turn the check off
			return usagef("--fingerprint is empty; give one, or leave the flag out")
		}
		under, err := grantRequest(*scope, grant())
		if err != nil {
			return err
		}
		return a.emitEffect(c.BeginEffect(ctx, wire.EffectRequest{
			Scope: under.Scope, Grant: under.Grant, Key: args[0], Description: *description, RequestID: *id, Fingerprint: *fingerprint,
		}))
	})
	return cmd
}

// outcomeFlags adds --outcome and --result, and returns what reads the latter.
func outcomeFlags(cmd *cobra.Command, outcome *string, choices ...string) func() (json.RawMessage, error) {
	choiceFlag(cmd, outcome, "outcome", "how the call ended", choices...)
	_ = cmd.MarkFlagRequired("outcome")
	result := cmd.Flags().String("result", "", "the call's result, as `JSON` of up to 16 KiB")
	return func() (json.RawMessage, error) {
		if *result != "" && !json.Valid([]byte(*result)) {
			return nil, usagef(`--result must be JSON, such as '{"order": 7}' or '"text"'`)
		}
		return json.RawMessage(*result), nil
	}
}

func newEffectFinish(a *app) *cobra.Command {
	var request wire.FinishRequest
	cmd := &cobra.Command{Use: "finish ID", Short: "Report how a call ended", Args: positional, ValidArgsFunction: a.complete(effectNames)}
	grant := grantFlag(cmd)
	result := outcomeFlags(cmd, &request.Outcome, wire.Done, wire.Failed, wire.Unknown)
	cmd.RunE = a.call(asWorker, func(ctx context.Context, c *picket.Client, args []string) (err error) {
		if request.Result, err = result(); err != nil {
			return err
		}
		request.Grant = grant()
		effect, err := c.FinishEffect(ctx, args[0], request)
		if err == nil && effect.Carried && request.Outcome == wire.Failed {
			a.note("picket: an earlier attempt may have made this call, so the effect is %s", effect.State)
		}
		return a.emitEffect(effect, err)
	})
	return cmd
}

func newEffectResolve(a *app) *cobra.Command {
	var request wire.ResolveRequest
	cmd := &cobra.Command{Use: "resolve ID", Short: "Say what became of an unknown call", Args: positional, ValidArgsFunction: a.complete(effectNames)}
	result := outcomeFlags(cmd, &request.Outcome, wire.Done, wire.Failed)
	reasonFlag(cmd, &request.Reason)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) (err error) {
		if request.Result, err = result(); err != nil {
			return err
		}
		return a.emitEffect(c.ResolveEffect(ctx, args[0], request))
	})
	return cmd
}

func newEffectShow(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "show ID", Short: "Show one effect", Args: positional, ValidArgsFunction: a.complete(effectNames),
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			return a.emitEffect(c.Effect(ctx, args[0]))
		}),
	}
}

func newEffectList(a *app) *cobra.Command {
	var query wire.ListQuery
	cmd := &cobra.Command{Use: "list [SCOPE]", Short: "List the open and unknown effects", Args: positional, ValidArgsFunction: a.complete(scopeNames)}
	listFlags(cmd, &query, wire.Open, wire.Unknown)
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
		query.Scope = optional(args, 0)
		page, err := c.Effects(ctx, query)
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			list(p, page.Effects, "No open or unknown effects.", effectHeader, effectRow)
			p.more(page.Next)
		})
	})
	return cmd
}

const effectHeader = "ID STATE SCOPE KEY EXECUTOR BEGAN LATE-REPORT DESCRIPTION"

func effectRow(e wire.Effect) row {
	return row{e.ID, e.State, e.Scope, e.Key, e.Executor, e.BeganAt, e.LateReport, e.Description}
}

func (a *app) emitEffect(e wire.Effect, err error) error {
	if err != nil {
		return err
	}
	return a.emit(e, func(p *printer) {
		p.fields("Effect", e.ID, "State", e.State, "Key", e.Key, "Scope", e.Scope, "Description", e.Description,
			"Began", stamp(e.BeganAt)+" by "+e.Executor, "Epoch", e.Epoch, "Carried", unlessZero(e.Carried),
			"Result", string(e.Result), "Late report", e.LateReport, "Resolved by", e.ResolvedBy)
	})
}
