package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/postgres"
	"github.com/picket/picket/internal/ledger/sqlite"
)

func init() { register(groupServer, newLedger) }

func newLedger(a *app) *cobra.Command {
	return group("ledger", "Work on the ledger while no server runs", newLedgerMove(a))
}

type moveResult struct {
	From string `json:"from"`
	To   string `json:"to"`
	ledger.Contents
}

func newLedgerMove(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "move FROM TO", Short: "Move the ledger between a data folder and PostgreSQL", Args: positional,
		Long: `Move the ledger. FROM and TO are each a data folder or a PostgreSQL URL; TO must
have no ledger yet. Stop every server first, standbys too.

Everything is copied and compared. Then FROM refuses to open and says where the
ledger went. If the move is interrupted, run the same command again.

The witness stays where it is: serve TO with the same --witness. Unless you chose
another, that of a data folder DIR is the file DIR.witness.`,
		Example: "  picket ledger move picket-data postgres://picket@db/picket",
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" || args[1] == "" || args[0] == args[1] {
				return usagef("FROM and TO must name two different places")
			}
			result, err := moveLedger(cmd.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			return a.emit(result, func(p *printer) {
				p.line("Moved the ledger. The copy was compared with its source, which no longer opens.")
				p.fields("From", result.From, "To", result.To)
				p.line("%s, %s, %s and %s.", plural(result.Records, "record"), plural(result.Events, "event"),
					plural(result.Revisions, "revision"), plural(result.Receipts, "receipt"))
				place := "--data DIR"
				if isDatabase(args[1]) {
					place = "--ledger URL"
				}
				p.line("\nNext, with the same witness as before: picket serve %s --witness WITNESS", place)
			})
		},
	}
}

func moveLedger(ctx context.Context, source, destination string) (moveResult, error) {
	from, err := openForMove(ctx, source, false)
	if errors.Is(err, ledger.ErrLocked) {
		return moveResult{}, fmt.Errorf("stop every server before a move, standbys too: %w", err)
	} else if err != nil {
		return moveResult{}, err
	}
	defer from.Close()
	to, err := openForMove(ctx, destination, true)
	if err != nil {
		return moveResult{}, err
	}
	defer to.Close()
	contents, err := ledger.Move(ctx, from, to)
	return moveResult{from.Location(), to.Location(), contents}, err
}

// isDatabase also counts what only looks like a URL, lest a folder be named after a password.
func isDatabase(location string) bool {
	return strings.Contains(location, "://") || strings.HasPrefix(location, "postgres:") || strings.Contains(location, "password=")
}

func openForMove(ctx context.Context, location string, orCreate bool) (ledger.Movable, error) {
	create, open := sqlite.Create, sqlite.OpenForMove
	if isDatabase(location) {
		create, open = postgres.Create, postgres.OpenForMove
	}
	l, err := open(ctx, location)
	if !orCreate || !errors.Is(err, ledger.ErrMissing) {
		return l, err
	}
	created, err := create(ctx, location)
	if err != nil {
		return nil, err
	}
	return created.(ledger.Movable), nil
}
