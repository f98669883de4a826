package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/target"
)

// Writers queue behind DDL that waits for a table, so it waits briefly, steps
// aside and tries again. The wait is below the default deadlock_timeout, so
// that the application is not the one to lose a deadlock.
const (
	ddlLockTimeout = "SET LOCAL lock_timeout = '500ms';\n"
	ddlPause       = 250 * time.Millisecond
	ddlAttempts    = 10
)

func schemaSQL() string { return sqlFile("tables") + "\n" + renewableSQL() }

// asScript wraps statements for someone else to run.
func asScript(statements string) string {
	return "BEGIN READ WRITE;\nSET LOCAL search_path = pg_catalog, pg_temp;\nSET LOCAL client_encoding = 'UTF8';\n" + ddlLockTimeout + "\n" + statements + "\nCOMMIT;\n"
}

func setupScript(address string) (string, error) {
	config, err := parseURL(address)
	if err != nil {
		return "", err
	}
	login := config.ConnConfig.User
	join := fmt.Sprintf("BEGIN\n    IF NOT pg_has_role(%s, 'USAGE') THEN\n        GRANT %s TO CURRENT_USER;\n    END IF;\n"+
		"EXCEPTION WHEN insufficient_privilege THEN -- the next statement says what is missing\nEND\n", literal(login), identifier(login))
	return asScript(fmt.Sprintf("-- An administrator who is no superuser must be a member of Picket's login, also after creating it.\nDO %s;\n"+
		"CREATE SCHEMA picket AUTHORIZATION %[2]s;\nSET LOCAL ROLE %[2]s;\n\n%s", dollars(join), identifier(login), schemaSQL())), nil
}

// preflight is what Setup has to know before it changes anything.
type preflight struct {
	Version         int
	Encoding        string
	Standby         bool
	Login, Database string
	CanCreate       bool
	CanSignal       bool
	SchemaOwner     string // empty if there is no schema picket
	OwnsSchema      bool
	Occupied        bool
	Installed       bool
	SuperuserOwns   bool
}

func (p preflight) check() error {
	switch {
	case p.Version < 150000:
		return fence.Errorf(fence.Invalid, "the server is PostgreSQL %d; Picket needs 15 or later", p.Version/10000)
	case p.Encoding != "UTF8":
		return fence.Errorf(fence.Invalid, "the database's encoding is %s; Picket needs UTF8", p.Encoding)
	case p.Standby:
		return fence.Errorf(fence.Invalid, "%v", errStandby)
	case p.Occupied && !p.Installed:
		return fence.Errorf(fence.Invalid, "the database has a schema picket that is not Picket's fence; rename it")
	case p.Installed && p.SuperuserOwns && !p.OwnsSchema:
		return fence.Errorf(fence.Invalid, "the schema picket belongs to the superuser %s, as after a restore with --no-owner. Restore it again, with --role %s too.", p.SchemaOwner, p.Login)
	}
	var missing []string
	if p.SchemaOwner == "" && !p.CanCreate {
		missing = append(missing, fmt.Sprintf("GRANT CREATE ON DATABASE %s TO %s; (to create the schema picket)", p.Database, p.Login))
	}
	if p.SchemaOwner != "" && !p.OwnsSchema {
		missing = append(missing, fmt.Sprintf("GRANT %s TO %s; (the owner of the schema picket)", p.SchemaOwner, p.Login))
	}
	if !p.CanSignal {
		missing = append(missing, fmt.Sprintf("GRANT pg_signal_backend TO %s; (to end a paused worker's transaction)", p.Login))
	}
	if missing != nil {
		return fence.Errorf(fence.Invalid, "the login %s lacks privileges. Have an administrator run: %s", p.Login, strings.Join(missing, " and "))
	}
	return nil
}

// readPreflight returns an error if the fence cannot be set up or used.
func readPreflight(ctx context.Context, tx pgx.Tx) (preflight, error) {
	rows, _ := tx.Query(ctx, sqlFile("preflight"))
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[preflight])
	if err != nil {
		return found, err
	}
	return found, found.check()
}

// setUp runs a transaction that creates the fence or changes its owner, if the login has the rights for that.
func (t *Target) setUp(ctx context.Context, fn func(pgx.Tx, preflight) error) error {
	err := t.transact(ctx, func(tx pgx.Tx) error {
		// Two setups take turns. No epoch has this key.
		if _, err := tx.Exec(ctx, `SET LOCAL synchronous_commit = on; SELECT pg_advisory_xact_lock(x'503fffffffffffff'::bigint)`); err != nil {
			return err
		}
		found, err := readPreflight(ctx, tx)
		if err != nil {
			return err
		}
		return fn(tx, found)
	})
	if errors.Is(err, pgconnect.ErrStandby) || errors.Is(err, errStandby) {
		return fence.Errorf(fence.Invalid, "%v", err)
	}
	return err
}

// Setup implements [target.Target].
func (t *Target) Setup(ctx context.Context, owner target.Owner) error {
	return t.setUp(ctx, func(tx pgx.Tx, found preflight) error {
		if !found.Installed {
			statements := schemaSQL()
			if found.SchemaOwner == "" {
				statements = "CREATE SCHEMA picket;\n" + statements
			}
			if _, err := tx.Exec(ctx, statements); err != nil {
				return fmt.Errorf("creating the schema picket: %w", err)
			}
		}
		if _, err := restoreState(ctx, tx); err != nil {
			return err
		}
		if err := bind(ctx, tx, owner); err != nil {
			return err
		}
		return mendPrivileges(ctx, tx)
	})
}

func bind(ctx context.Context, tx pgx.Tx, owner target.Owner) error {
	if _, err := checkFormat(ctx, tx); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE picket.state SET ledger = $1, name = $2 WHERE ledger = ''`, owner.Ledger, owner.Name); err != nil {
		return err
	}
	var bound target.Owner
	if err := tx.QueryRow(ctx, `SELECT ledger, name FROM picket.state`).Scan(&bound.Ledger, &bound.Name); err != nil {
		return err
	}
	if bound != owner {
		return errOtherOwner(bound)
	}
	return nil
}

func errOtherOwner(bound target.Owner) error {
	return fence.Errorf(fence.Invalid, "this database is already the target %q of the ledger %s. If it is a copy, add it with --take-over-copy. "+
		"Otherwise remove it there, or run: picket target uninstall URL", bound.Name, bound.Ledger)
}

// Uninstall implements [target.Target].
func (t *Target) Uninstall(ctx context.Context) error {
	// Without its row, a fence from a dump of the schema alone would count as absent.
	err := t.transact(ctx, func(tx pgx.Tx) error { return errOf(restoreState(ctx, tx)) })
	if state := pgconnect.State(err); err != nil && state != undefinedTable && state != undefinedSchema {
		return err
	}
	err = t.alter(ctx, "a protected table", sqlFile("uninstall"))
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == dependentObjects {
		return fence.Errorf(fence.Invalid, "nothing was removed, because objects that are not Picket's depend on the schema picket: %s", e.Detail)
	}
	if errors.Is(err, target.ErrNotInstalled) {
		return nil
	}
	return err
}

// alter runs DDL in one transaction without stalling the table's writers for long.
func (t *Target) alter(ctx context.Context, what, statements string) error {
	for range ddlAttempts {
		err := t.inFence(ctx, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "SET LOCAL synchronous_commit = on;\n"+ddlLockTimeout+statements)
			return err
		})
		if state := pgconnect.State(err); state != lockNotAvailable && state != deadlockDetected {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(ddlPause):
			continue
		}
		break
	}
	return fence.Errorf(fence.Unavailable, "nothing was changed, because a long transaction is using %s. Find it in pg_stat_activity, or try again later.", what)
}
