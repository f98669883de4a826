package drill

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// sqliteTable is a table of one row in the user's file, or in a copy.
type sqliteTable struct {
	Scratch
	path, name string
	copies     string // a temporary folder, once there is a copy
}

func openSQLite(ctx context.Context, s Scratch) (receiver, error) {
	path, err := sqlite.Path(s.URL)
	if err != nil {
		return nil, err
	}
	t := &sqliteTable{Scratch: s, path: path, name: "picket_drill_" + s.ID}
	return t, t.confirm(ctx)
}

// confirm keeps the drill out of a file that merely has the same path here.
func (t *sqliteTable) confirm(ctx context.Context) error {
	status, err := t.Admin.Status(ctx)
	if err != nil {
		return err
	}
	file, err := sqlite.Driver.Open(t.URL)
	if err != nil {
		return err
	}
	defer file.Close()
	report, err := file.Observe(ctx, target.Watch{})
	if err == nil && (report.Owner != target.Owner{Ledger: status.Ledger, Name: t.Target} || report.Seal != target.Unsealed) {
		err = fmt.Errorf("%s is not the live file of target %s", t.path, t.Target)
	}
	if err != nil {
		return fmt.Errorf("%w; run the drill where the file is, or give its path with --target-url", err)
	}
	return nil
}

func (t *sqliteTable) String() string { return "the table " + t.name + " in " + t.path }

func (t *sqliteTable) with(use func(*sql.DB) error) error {
	db, err := sqlite.Connect(t.path)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	if _, err := db.Exec(fmt.Sprintf(`PRAGMA busy_timeout = %d`, patiently.Milliseconds())); err != nil {
		return err
	}
	return layout.Rejection(use(db))
}

// exec runs SQL in which %[1]s is the table.
func (t *sqliteTable) exec(ctx context.Context, format string) error {
	return t.with(func(db *sql.DB) error { return errOf(db.ExecContext(ctx, fmt.Sprintf(format, t.name))) })
}

func (t *sqliteTable) Create(ctx context.Context) (*wire.ProtectRequest, error) {
	return &wire.ProtectRequest{Resource: t.name, Scope: string(t.Scope)},
		t.exec(ctx, `CREATE TABLE %[1]s (id INTEGER PRIMARY KEY, value TEXT); INSERT INTO %[1]s VALUES (1, '')`)
}

func (t *sqliteTable) Remove(ctx context.Context) error {
	return errors.Join(t.exec(ctx, `DROP TABLE IF EXISTS %[1]s`), os.RemoveAll(t.copies))
}

func (t *sqliteTable) Write(ctx context.Context, w Worker, value string) error {
	return t.write(ctx, sqlitefence.Write{Grant: w.Grant, Scope: t.Scope}, value)
}

func (t *sqliteTable) write(ctx context.Context, w sqlitefence.Write, value string) error {
	return t.with(func(db *sql.DB) error {
		return errOf(sqlitefence.Do(ctx, db, w, func(tx *sql.Tx) error {
			return errOf(tx.ExecContext(ctx, `UPDATE `+t.name+` SET value = ?`, value))
		}))
	})
}

func (t *sqliteTable) Read(ctx context.Context) (value string, err error) {
	err = t.with(func(db *sql.DB) error {
		return db.QueryRowContext(ctx, `SELECT coalesce(group_concat(value), 'no rows') FROM `+t.name).Scan(&value)
	})
	return value, err
}

func (t *sqliteTable) Detours(stale Worker) []detour {
	plain := func(format string) func(context.Context) error {
		return func(ctx context.Context) error { return t.exec(ctx, format) }
	}
	return []detour{
		{"an UPDATE without sqlitefence", plain(`UPDATE %[1]s SET value = 'detour'`)},
		{"an INSERT", plain(`INSERT INTO %[1]s VALUES (2, 'detour')`)},
		{"a REPLACE", plain(`REPLACE INTO %[1]s VALUES (1, 'detour')`)},
		{"a DELETE", plain(`DELETE FROM %[1]s`)},
		{"a write that names a scope with no hold", func(ctx context.Context) error {
			return t.write(ctx, sqlitefence.Write{Grant: stale.Grant, Scope: t.Scope + "-other"}, "detour")
		}},
	}
}

// Obstruct drops a trigger. Pausing a transaction would lock the whole file.
func (t *sqliteTable) Obstruct(ctx context.Context, _ Worker) (func(context.Context) error, error) {
	return nil, t.exec(ctx, `DROP TRIGGER picket_fence_update_%[1]s`)
}

// Copy dumps the fence and the scratch table into a new file. The user's own
// tables stay where they are.
func (t *sqliteTable) Copy(ctx context.Context) (_ store, err error) {
	if t.copies, err = os.MkdirTemp("", "picket-drill-"); err != nil {
		return nil, err
	}
	restored := &sqliteTable{Scratch: t.Scratch, path: filepath.Join(t.copies, "restored.db"), name: t.name}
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
