package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/pgfence"
)

// rehearseScript implements [target.Driver.Rehearse].
func rehearseScript(ctx context.Context, address string, grant fence.Grant, script string) error {
	config, err := parseURL(address)
	if err != nil {
		return err
	}
	// Inside picket run the options carry a grant that can commit, and a ROLLBACK in the script would bring it back.
	params := config.ConnConfig.RuntimeParams
	if params["options"] = strings.Join(withoutGrantOption(params["options"]), " "); params["options"] == "" {
		delete(params, "options")
	}
	params["application_name"] = fmt.Sprint("picket:", int64(grant.Epoch()))
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return fence.Errorf(fence.Unavailable, "nothing was rehearsed, because %s does not connect: %s", redact(address), err)
	}
	defer conn.Close(context.WithoutCancel(ctx))
	err = pgfence.Rehearse(ctx, conn, grant, func(tx pgx.Tx) error {
		// After a ROLLBACK in the script the savepoint fails, which takes back what the script did in between.
		_, err := tx.Exec(ctx, script+"\n;SAVEPOINT picket_script")
		if pgconnect.State(err) == "25P01" {
			return pgfence.ErrEndedEarly
		}
		return err
	})
	refused, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case errors.Is(err, pgfence.ErrEndedEarly):
		return fence.Errorf(fence.Invalid, "the SQL ends the rehearsal's transaction; leave out its BEGIN, COMMIT and ROLLBACK")
	case !ok || refused.Severity != "ERROR":
		return err
	case refused.Code == undefinedSchema && strings.Contains(refused.Message, "picket"):
		return fence.Errorf(fence.Invalid, "%s has no fence; give the URL of the target's own database", redact(address))
	}
	where := ""
	if runes := []rune(script); refused.Position > 0 && int(refused.Position) <= len(runes) {
		where = fmt.Sprint(" at line ", 1+strings.Count(string(runes[:refused.Position-1]), "\n"))
	}
	return fence.Errorf(fence.Invalid, "PostgreSQL refused the SQL%s: %s", where, strings.TrimSpace(refused.Message+". "+refused.Detail))
}
