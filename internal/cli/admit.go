package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

func init() { register(groupOperate, newAdmit) }

func newAdmit(a *app) *cobra.Command {
	var request wire.AdmitRequest
	cmd := &cobra.Command{
		Use: "admit", Short: "Lift the seal of a restored ledger or target", Args: positional,
		Long: `Lift the seal of the ledger, or of one target, and report what was lost.

Admitting the ledger ends every grant, seals every gate and holds /. It needs the role recovery.`,
	}
	reasonFlag(cmd, &request.Reason)
	cmd.Flags().StringVar(&request.Target, "target", "", "admit the target with this `NAME` instead of the ledger")
	_ = cmd.RegisterFlagCompletionFunc("target", a.completeAny(targetNames))
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
		admission, err := c.Admit(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(admission, func(p *printer) { printAdmission(p, admission) })
	})
	return cmd
}

func printAdmission(p *printer, r wire.Admission) {
	subject := "the ledger"
	if r.Target != "" {
		subject = "target " + r.Target
	}
	p.line("Admitted %s at epoch %d.", subject, r.Epoch)
	p.fields("Sealed", r.Seal.At, "Cause", r.Seal.Cause, "Detail", r.Seal.Detail, "Its own epoch", r.PreviousEpoch,
		"Known elsewhere", r.KnownEpoch, "Grants ended", r.EndedGrants)
	for _, part := range []struct {
		title string
		items []string
	}{
		{"Lost:", r.Lost},
		{"Actions now unknown (picket action resolve):", r.UnknownActions},
		{"Effects now unknown (picket effect resolve):", r.UnknownEffects},
		{"Gates now sealed; restart each, let its service finish its calls, then picket admit --target NAME:", r.SealedGates},
		{"Targets that this ledger lacks (picket target add, or retire):", r.MissingTargets},
		{"Tokens that may have been revoked in the lost history (picket token revoke):", r.ReviewTokens},
	} {
		if len(part.items) > 0 {
			p.line("\n%s", part.title)
		}
		for _, item := range part.items {
			p.line("  %s", item)
		}
	}
	if r.UnfinishedPermits > 0 {
		p.line("\nPermits that are open or unknown: %d. See them: picket permit list", r.UnfinishedPermits)
	}
	if r.Hold != nil {
		p.line("")
		printHold(p, *r.Hold)
		p.line("\nWhen all that is settled: picket resume / --reason TEXT")
	}
}
