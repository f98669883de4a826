package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
)

func budgeted(e fence.Entry) bool { return e.Budget != fence.Budget{} }

// openBudgets stores the budgets of entries, which are given as JSON. A grant's budget never changes.
func openBudgets(ctx context.Context, tx pgx.Tx, entries string) error {
	_, err := tx.Exec(ctx, `INSERT INTO picket.budgets SELECT e.epoch, array_agg(p.epoch ORDER BY p.epoch DESC), array_agg(p.rows ORDER BY p.epoch DESC)
		FROM jsonb_to_recordset($1::jsonb) e(epoch bigint, budget jsonb), jsonb_to_recordset(e.budget) p(epoch bigint, rows bigint)
		WHERE p.epoch > 0 GROUP BY e.epoch ON CONFLICT DO NOTHING`, entries)
	return err
}
