package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/evidence"
	"github.com/picket/picket/wire"
)

func init() { register(groupServer, newPrune) }

func newPrune(a *app) *cobra.Command {
	var request wire.PruneRequest
	var olderThan time.Duration
	cmd := &cobra.Command{
		Use: "prune", Short: "Forget idle scopes, old receipts and archived evidence", Args: positional,
		Long: `Bound the ledger's size. No grant comes back and exports still verify, but a write
whose receipt is gone would be applied again if it were repeated under a live grant.`,
		Example: "  picket prune --older-than 90d --reason 'Retention'\n  picket prune --archive evidence.jsonl --reason 'Archived'",
	}
	reasonFlag(cmd, &request.Reason)
	durationFlag(cmd.Flags(), &olderThan, "older-than", 0, "forget idle scopes, ended grants, receipts and old revisions of this age; at least 1h")
	archive := cmd.Flags().String("archive", "", "drop the events that this complete export `FILE` holds, once it verifies")
	cmd.MarkFlagsOneRequired("older-than", "archive")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
		request.OlderThanMs = olderThan.Milliseconds()
		if *archive != "" {
			report, err := verifyArchive(ctx, c, *archive)
			if err != nil {
				return fmt.Errorf("nothing was pruned: %w", err)
			}
			request.ArchivedThrough, request.Checkpoint = report.Size, report.Checkpoint
		}
		pruned, err := c.Prune(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(pruned, func(p *printer) {
			p.line("Pruned %s, %s, %s, %s and %s.", plural(pruned.Scopes, "scope"), plural(pruned.Records, "record"),
				plural(pruned.Receipts, "receipt"), plural(pruned.Revisions, "revision"), plural(pruned.Events, "event"))
		})
	})
	return cmd
}

func verifyArchive(ctx context.Context, c *picket.Client, path string) (evidence.Report, error) {
	f, err := os.Open(path)
	if err != nil {
		return evidence.Report{}, err
	}
	defer f.Close()
	status, err := c.Status(ctx)
	if err != nil {
		return evidence.Report{}, err
	}
	return evidence.Verify(f, evidence.Options{PublicKey: status.PublicKey})
}
