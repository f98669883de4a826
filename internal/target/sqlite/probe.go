package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// probe is the drill's scratch table of one row, in the user's file or in a copy.
type probe struct {
	drill.Scratch
	path, name string
	copies     string // a temporary folder, once there is a copy
}

// OpenProbe is the [drill.Opener] for SQLite.
func OpenProbe(ctx context.Context, s drill.Scratch) (drill.Probe, error) {
	path, err := Path(s.URL)
	if err != nil {
		return nil, err
	}
	if err := s.Confirm(ctx, Driver, "file"); err != nil {
		return nil, fmt.Errorf("%w; run the drill where the file is, or give its path with --target-url", err)
	}
	return &probe{Scratch: s, path: path, name: "picket_drill_" + s.ID}, nil
}

func (t *probe) String() string { return "the table " + t.name + " in " + t.path }

func (t *probe) with(use func(*sql.DB) error) error {
	db, err := Connect(t.path)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(`PRAGMA busy_timeout = 30000`); err != nil {
		return err
	}
	return layout.Rejection(use(db))
}

// exec runs SQL in which %[1]s is the table.
func (t *probe) exec(ctx context.Context, format string) error {
	return t.with(func(db *sql.DB) error { return errOf(db.ExecContext(ctx, fmt.Sprintf(format, t.name))) })
}

func (t *probe) Create(ctx context.Context) (*wire.ProtectRequest, error) {
	return &wire.ProtectRequest{Resource: t.name, Scope: string(t.Scope)},
		t.exec(ctx, `CREATE TABLE %[1]s (id INTEGER PRIMARY KEY, value TEXT); INSERT INTO %[1]s VALUES (1, '')`)
}

func (t *probe) Remove(ctx context.Context) error {
	return errors.Join(t.exec(ctx, `DROP TABLE IF EXISTS %[1]s`), os.RemoveAll(t.copies))
}

func (t *probe) Write(ctx context.Context, w drill.Worker, value string) error {
	return t.write(ctx, sqlitefence.Write{Grant: w.Grant, Scope: t.Scope}, value)
}

func (t *probe) write(ctx context.Context, w sqlitefence.Write, value string) error {
	return t.with(func(db *sql.DB) error {
		return errOf(sqlitefence.Do(ctx, db, w, func(tx *sql.Tx) error {
			return errOf(tx.ExecContext(ctx, `UPDATE `+t.name+` SET value = ?`, value))
		}))
	})
}

func (t *probe) Read(ctx context.Context) (value string, err error) {
	err = t.with(func(db *sql.DB) error {
		return db.QueryRowContext(ctx, `SELECT coalesce(group_concat(value), 'no rows') FROM `+t.name).Scan(&value)
	})
	return value, err
}

func (t *probe) Detours(stale drill.Worker) []drill.Detour {
	plain := func(format string) func(context.Context) error {
		return func(ctx context.Context) error { return t.exec(ctx, format) }
	}
	return []drill.Detour{
		{Name: "an UPDATE without sqlitefence", Try: plain(`UPDATE %[1]s SET value = 'detour'`)},
		{Name: "an INSERT", Try: plain(`INSERT INTO %[1]s VALUES (2, 'detour')`)},
		{Name: "a REPLACE", Try: plain(`REPLACE INTO %[1]s VALUES (1, 'detour')`)},
		{Name: "a DELETE", Try: plain(`DELETE FROM %[1]s`)},
		{Name: "a write that names a scope with no hold", Try: func(ctx context.Context) error {
			return t.write(ctx, sqlitefence.Write{Grant: stale.Grant, Scope: t.Scope + "-other"}, "detour")
		}},
	}
}

// Obstruct drops a trigger. Pausing a transaction would lock the whole file.
func (t *probe) Obstruct(ctx context.Context, _ drill.Worker) (func(context.Context) error, error) {
	return nil, t.exec(ctx, `DROP TRIGGER picket_fence_update_%[1]s`)
}

// Copy dumps the fence and the scratch table into a new file. The user's own
// tables stay where they are.
func (t *probe) Copy(ctx context.Context) (_ drill.Store, err error) {
	if t.copies, err = os.MkdirTemp("", "picket-drill-"); err != nil {
		return nil, err
	}
	restored := &probe{Scratch: t.Scratch, path: filepath.Join(t.copies, "restored.db"), name: t.name}
	if err := os.WriteFile(restored.path, nil, 0o600); err != nil {
		return nil, err
	}
	return restored, restored.with(func(db *sql.DB) error {
		if _, err := db.ExecContext(ctx, `ATTACH ? AS live`, t.path); err != nil {
			return err
		}
		var table, triggers string
		err := db.QueryRowContext(ctx, `SELECT group_concat(sql, ';') FILTER (WHERE type = 'table'), group_concat(sql, ';') FILTER (WHERE type = 'trigger')
			FROM live.sqlite_master WHERE tbl_name = ?`, t.name).Scan(&table, &triggers)
		if err != nil {
			return err
		}
		dump := "BEGIN;" + layout.Schema + table + ";"
		for _, name := range []string{"picket_state", "picket_grants", "picket_holds", "picket_protections", t.name} {
			dump += fmt.Sprintf("INSERT INTO main.%s SELECT * FROM live.%[1]s;", name)
		}
		return errOf(db.ExecContext(ctx, dump+triggers+"; COMMIT"))
	})
}

func errOf[T any](_ T, err error) error { return err }
