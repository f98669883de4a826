//go:build unix

package e2e

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/wire"
)

// cluster is three servers on one ledger and one witness in PostgreSQL, with a protected table.
type cluster struct {
	t       *testing.T
	ledger  string
	servers []*site
	// admin and worker know every URL, and retry.
	admin, worker *picket.Client
	shop          *pgxpool.Pool
}

func newCluster(t *testing.T) *cluster {
	db := testserver.SharedPostgres(t)
	c := &cluster{t: t, ledger: db.URL("postgres", db.NewDatabase(t))}
	witness := db.URL("postgres", db.NewDatabase(t))
	var first, worker wire.Token
	var urls []string
	for i := range 3 {
		server := testserver.NewPicket(t, witness)
		if i == 0 {
			server.JSON(t, &first, "init", "--ledger", c.ledger, "--witness", witness, "--no-save")
		}
		server.Token = first.Token
		c.start(server)
		if i == 0 {
			testserver.Eventually(t, "the first server to be ready", server.Ready)
			worker = createToken(t, server, "agent-a", "worker")
		}
		c.servers, urls = append(c.servers, siteAt(t, server, worker.Token)), append(urls, server.URL)
	}
	c.admin = connect(t, picket.Config{URLs: urls, Token: first.Token, RetryFor: testserver.Patience})
	c.worker = connect(t, picket.Config{URLs: urls, Token: worker.Token, RetryFor: testserver.Patience})

	var err error
	c.shop, err = pgxpool.New(context.Background(), c.servers[0].protectTable("drafts", "drafts/{id}",
		"CREATE TABLE drafts (id text PRIMARY KEY); GRANT SELECT, INSERT, UPDATE ON drafts TO PUBLIC"))
	testserver.Check(t, err)
	t.Cleanup(c.shop.Close)
	return c
}

// protectTable makes a database with a fenced table, and returns its URL for a worker's login.
func (s *site) protectTable(table, template, schema string) string {
	db := testserver.SharedPostgres(s.t)
	owner := db.NewRole(s.t, "IN ROLE pg_signal_backend")
	database := db.NewDatabase(s.t, "OWNER "+owner)
	db.SQL(s.t, database, "SET ROLE "+owner+"; "+schema)
	s.Expect(s.t, 0, "target", "add", "shop", db.URL(owner, database))
	s.Expect(s.t, 0, "protect", "shop", "public."+table, "--scope", template)
	return db.URL(db.NewRole(s.t), database)
}

func (c *cluster) start(s *testserver.PicketServer) {
	s.StartCommand(c.t, s.Command("serve", "--ledger", c.ledger, "--witness", s.Witness, "--listen", s.Addr, "--no-save"))
}

// active waits for a server other than gone to be ready, and shows that the rest stand by.
func (c *cluster) active(gone *site) (active *site) {
	c.t.Helper()
	running := slices.DeleteFunc(slices.Clone(c.servers), func(s *site) bool { return s == gone })
	testserver.Eventually(c.t, "a server to be ready", func() bool {
		at := slices.IndexFunc(running, (*site).Ready)
		if at >= 0 {
			active = running[at]
		}
		return at >= 0
	})
	for _, s := range running {
		if s == active {
			continue
		}
		if s.Ready() {
			c.t.Fatalf("%s and %s are both ready", active.URL, s.URL)
		}
		_, err := s.admin.Status(c.t.Context())
		s.want("a standby's status", err, fence.Unavailable)
	}
	return active
}

// writeRow writes the row whose scope is drafts/id.
func (c *cluster) writeRow(grant fence.Grant, id string) error {
	_, err := pgfence.Do(c.t.Context(), c.shop, grant, "", func(tx pgx.Tx) error {
		_, err := tx.Exec(c.t.Context(), "INSERT INTO drafts VALUES ($1) ON CONFLICT (id) DO UPDATE SET id = excluded.id", id)
		return err
	})
	return err
}
