package postgres_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/target/targettest"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

func TestSuite(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		server := v.private(t)
		targettest.Run(t, func(t *testing.T) targettest.Harness { return harness(newDatabase(t, server)) })
	})
}

func harness(d *database) targettest.Harness {
	update := func(w targettest.Write) string {
		return fmt.Sprintf("UPDATE %s SET value = '%s'", w.Resource.Name, w.Value)
	}
	return targettest.Harness{
		Driver: postgres.Driver, URL: d.url(d.owner), Logins: [2]string{d.worker, d.app},
		Secrets: true, Clock: true, Receipts: true, Observe: true, Rejections: true,
		Create: func(_ *testing.T, name string, scope fence.Scope) wire.Protection {
			parent, id, _ := strings.Cut(string(scope), "/")
			d.exec(d.owner, fmt.Sprintf("CREATE TABLE %s AS SELECT '%s'::text AS id, '%s'::text AS value", name, id, targettest.Initial))
			return wire.Protection{Resource: name, Scope: parent + "/{id}"}
		},
		Read: func(_ *testing.T, r targettest.Resource) string { return d.value("SELECT value FROM " + r.Name) },
		Write: func(_ *testing.T, w targettest.Write) (bool, error) {
			if w.Login == "" {
				w.Login = d.worker
			}
			if w.Key == "" {
				err := d.try(w.Login, w.Grant, update(w))
				return err == nil, err
			}
			return pgfence.Do(d.ctx, d.connect(w.Login), w.Grant, w.Key, func(tx pgx.Tx) error {
				_, err := tx.Exec(d.ctx, update(w))
				return err
			})
		},
		Pause: func(_ *testing.T, w targettest.Write) func() error {
			tx := d.begin(d.worker, pgx.ReadCommitted, w.Grant, update(w))
			return func() error { return tx.Commit(d.ctx) }
		},
		Break:   func(_ *testing.T, r targettest.Resource) { d.exec(d.owner, "DROP TRIGGER picket_fence ON "+r.Name) },
		Restart: func(t *testing.T) { d.server.Restart(t) },
		Backup: func(t *testing.T) func() {
			dump := filepath.Join(d.server.Dir, d.name+".dump")
			d.server.Run(t, "pg_dump", "-Fc", "--no-sync", "-f", dump, d.name)
			return func() { d.server.Run(t, "pg_restore", "--clean", "--single-transaction", "-d", d.name, dump) }
		},
	}
}
