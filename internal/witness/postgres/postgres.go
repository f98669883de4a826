// Package postgres keeps the witness and its lock in one row of the table
// picket_witness, which it creates in the connection's current schema.
//
// It catches a restored or cloned machine, as long as that database is not
// restored with it. The lock is a lease by the database's clock, so a server
// that is paused or cut off loses it after [witness.LeaseTerm] even if its
// connection lives on. A swap that got no answer may have been stored.
package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/internal/pgconnect"
	"github.com/picket/picket/internal/witness"
)

// Each statement is its own transaction, so a paused server never keeps the row locked.
const (
	createSQL = `CREATE TABLE IF NOT EXISTS picket_witness (
		name text PRIMARY KEY, record text NOT NULL DEFAULT '', holder text NOT NULL, expires timestamptz NOT NULL)`

	// durable is always true. It makes the statement's commit wait for the disk and
	// for any synchronous standby, so that neither a crash nor a failover undoes it.
	durable = `CASE current_setting('synchronous_commit') WHEN 'remote_apply'
		THEN true ELSE set_config('synchronous_commit', 'on', true) = 'on' END`

	lockSQL = `INSERT INTO picket_witness AS w (name, holder, expires)
		SELECT $1::text, $2::text, clock_timestamp() + $3::float8 * interval '1 second' WHERE ` + durable + `
		ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
		WHERE w.holder = excluded.holder OR w.expires <= clock_timestamp()`

	held = `holder = $2 AND expires > clock_timestamp()`

	loadSQL   = `SELECT record, ` + held + ` FROM picket_witness WHERE name = $1`
	swapSQL   = `UPDATE picket_witness SET record = $4 WHERE name = $1 AND ` + held + ` AND record = $3 AND ` + durable
	unlockSQL = `UPDATE picket_witness SET expires = '-infinity' WHERE name = $1 AND holder = $2`
)

const undefinedTable = "42P01"

type postgresWitness struct {
	config       *pgx.ConnConfig
	name, holder string
	conn         *pgx.Conn // nil until needed, and after a failure
	locked       bool      // Lock was called
}

// Open returns the witness at a PostgreSQL URL. The parameter witness=NAME lets
// several installations share a database. It connects at first use.
func Open(location string) (witness.Witness, error) {
	config, err := pgx.ParseConfig(location)
	if err != nil || !pgconnect.Unambiguous(location) {
		// pgx's error can quote a password.
		return nil, errors.New("the witness's URL is malformed, or names a file that cannot be read; " +
			"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	}
	w := &postgresWitness{config: config, name: "default", holder: rand.Text()}
	if name, ok := config.RuntimeParams["witness"]; ok {
		if w.name = name; name == "" || len(name) > 200 {
			return nil, errors.New("the witness parameter must be 1 to 200 bytes long")
		}
		delete(config.RuntimeParams, "witness")
	}
	pgconnect.PrimaryOnly(&config.Config)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // one round trip, and no state that a pooler would lose
	return w, nil
}

func (w *postgresWitness) Lock(ctx context.Context) (time.Duration, error) {
	w.locked = true
	err := w.call(ctx, func(ctx context.Context) error {
		done, err := w.conn.Exec(ctx, lockSQL, w.name, w.holder, witness.LeaseTerm.Seconds())
		if pgconnect.State(err) == undefinedTable {
			_, createErr := w.conn.Exec(ctx, createSQL) // it fails, too, if another server is creating it
			if done, err = w.conn.Exec(ctx, lockSQL, w.name, w.holder, witness.LeaseTerm.Seconds()); err != nil {
				return errors.Join(createErr, err)
			}
		}
		if err == nil && done.RowsAffected() == 0 {
			return witness.ErrLocked
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return witness.LeaseTerm, nil
}

func (w *postgresWitness) Load(ctx context.Context) (record witness.Record, err error) {
	err = w.call(ctx, func(ctx context.Context) error {
		stored, _, err := w.load(ctx)
		if err == nil {
			record, err = witness.Decode([]byte(stored))
		}
		return err
	})
	return record, err
}

func (w *postgresWitness) load(ctx context.Context) (stored string, held bool, err error) {
	err = w.conn.QueryRow(ctx, loadSQL, w.name, w.holder).Scan(&stored, &held)
	if errors.Is(err, pgx.ErrNoRows) || pgconnect.State(err) == undefinedTable {
		err = fmt.Errorf("%w: there is no such row in picket_witness", witness.ErrMissing)
	}
	return stored, held, err
}

func (w *postgresWitness) Swap(ctx context.Context, next witness.Record) error {
	data, err := witness.Encode(next)
	if err != nil {
		return err
	}
	return w.call(ctx, func(ctx context.Context) error {
		stored, held, err := w.load(ctx)
		if err != nil && !errors.Is(err, witness.ErrMissing) {
			return err
		}
		if !held {
			return witness.ErrNotHeld
		}
		if err := next.Follows(witness.Decode([]byte(stored))); err != nil {
			return err
		}
		done, err := w.conn.Exec(ctx, swapSQL, w.name, w.holder, stored, string(data))
		if err == nil && done.RowsAffected() == 0 {
			return witness.ErrNotHeld // only a holder changes the record
		}
		return err
	})
}

func (w *postgresWitness) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), witness.LeaseTerm)
	defer cancel()
	if w.conn != nil && w.locked {
		_, _ = w.conn.Exec(ctx, unlockSQL, w.name, w.holder) // or else it lapses
	}
	w.disconnect(ctx)
	return nil
}

// call bounds fn, and starts afresh after a failure, which also follows a failover.
func (w *postgresWitness) call(ctx context.Context, fn func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, witness.CallTimeout)
	defer cancel()
	if w.conn == nil {
		w.conn, err = pgx.ConnectConfig(ctx, w.config)
	}
	if err == nil {
		err = fn(ctx)
	}
	if err == nil {
		return nil
	}
	if !witness.Answered(err) {
		w.disconnect(ctx)
	}
	return fmt.Errorf("postgres://%s:%d/%s?witness=%s: %w", w.config.Host, w.config.Port, w.config.Database, w.name, err)
}

func (w *postgresWitness) disconnect(ctx context.Context) {
	if w.conn != nil {
		_ = w.conn.Close(ctx)
		w.conn = nil
	}
}
