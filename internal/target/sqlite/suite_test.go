package sqlite_test

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/sqlite"
	"github.com/picket/picket/internal/target/sqlite/layout"
	"github.com/picket/picket/internal/target/targettest"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

func TestSuite(t *testing.T) {
	for _, journal := range []string{"wal", "delete"} {
		t.Run(journal, func(t *testing.T) {
			if journal != "wal" && testing.Short() {
				t.Skip("one journal mode is enough for a short run")
			}
			t.Parallel()
			targettest.Run(t, func(t *testing.T) targettest.Harness { return harness(newFile(t, journal)) })
		})
	}
}

// file is a user's database. Each use opens it afresh, as a new worker would.
type file string

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFile(t testing.TB, journal string) file {
	f := file(filepath.Join(t.TempDir(), "my shop #1 100%.db"))
	must(t, os.WriteFile(string(f), nil, 0o600))
	f.exec(t, "PRAGMA journal_mode = "+journal)
	return f
}

func (f file) url() string { return "sqlite:" + string(f) }

func (f file) open(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sqlite.Connect(string(f))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func (f file) exec(t testing.TB, query string, args ...any) {
	t.Helper()
	db := f.open(t)
	defer db.Close()
	_, err := db.Exec(query, args...)
	must(t, err)
}

func (f file) text(t testing.TB, query string) (value string) {
	t.Helper()
	db := f.open(t)
	defer db.Close()
	must(t, db.QueryRow(query).Scan(&value))
	return value
}

// backup returns the path of a consistent copy.
func (f file) backup(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "copy.db")
	f.exec(t, "VACUUM INTO ?", path)
	return path
}

func update(w targettest.Write) (sqlitefence.Write, func(*sql.Tx) error) {
	return sqlitefence.Write{Grant: w.Grant, Scope: w.Resource.Scope, Key: w.Key, Payload: w.Value}, func(tx *sql.Tx) error {
		_, err := tx.Exec("UPDATE "+w.Resource.Name+" SET value = ?", w.Value)
		return err
	}
}

func harness(f file) targettest.Harness {
	backup := func(t *testing.T) func() {
		path := f.backup(t)
		return func() { must(t, os.Rename(path, string(f))) }
	}
	return targettest.Harness{
		Driver: sqlite.Driver, URL: f.url(),
		Secrets: true, Clock: true, Receipts: true, Observe: true, Rejections: true,
		Create: func(t *testing.T, name string, scope fence.Scope) wire.Protection {
			f.exec(t, fmt.Sprintf("CREATE TABLE %s (id INTEGER PRIMARY KEY, value TEXT); INSERT INTO %[1]s VALUES (%s, '%s')",
				name, filepath.Base(string(scope)), targettest.Initial))
			return wire.Protection{Resource: name, Scope: "drafts/{id}"}
		},
		Read: func(t *testing.T, r targettest.Resource) string { return f.text(t, "SELECT value FROM "+r.Name) },
		Write: func(t *testing.T, w targettest.Write) (bool, error) {
			db := f.open(t)
			defer db.Close()
			if w.Request != nil {
				return sqlitefence.Apply(t.Context(), db, w.Grant, *w.Request)
			}
			if w.Grant == "" {
				_, err := db.Exec("UPDATE "+w.Resource.Name+" SET value = ?", w.Value)
				return err == nil, layout.Rejection(err)
			}
			write, change := update(w)
			return sqlitefence.Do(t.Context(), db, write, change)
		},
		Pause: func(t *testing.T, w targettest.Write) func() error {
			tx, err := f.open(t).Begin()
			must(t, err)
			write, change := update(w)
			_, err = sqlitefence.DoTx(t.Context(), tx, write, change)
			must(t, err)
			return tx.Commit
		},
		Request: func(t *testing.T, r targettest.Resource, value string) fence.Request {
			request, err := sqlitefence.Statement{SQL: "UPDATE " + r.Name + " SET value = ? WHERE value = ?",
				Args: []any{value, targettest.Initial}, Rows: 1}.Request("", r.Scope)
			must(t, err)
			return request
		},
		Backup:  backup,
		Restart: func(t *testing.T) { backup(t)() },
		Break:   func(t *testing.T, r targettest.Resource) { f.exec(t, "DROP TRIGGER picket_fence_update_"+r.Name) },
	}
}
