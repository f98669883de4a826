package postgres_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// As on a managed service, the administrator is no superuser, owns the database and makes the other logins.
func TestAnAdministratorWhoIsNoSuperuserAppliesTheScripts(t *testing.T) {
	eachVersion(t, func(t *testing.T, v version) {
		server := v.shared(t)
		admin := server.NewRole(t, "CREATEROLE CREATEDB")
		server.SQL(t, "postgres", "GRANT pg_signal_backend TO "+admin+" WITH ADMIN OPTION")
		d := &database{t: t, ctx: t.Context(), server: server, name: server.NewDatabase(t, "OWNER "+admin), owner: admin + "_fence", worker: admin + "_agent"}
		d.exec(admin, fmt.Sprintf(`REVOKE CONNECT ON DATABASE %s FROM PUBLIC; CREATE ROLE %s LOGIN IN ROLE pg_signal_backend; CREATE ROLE %s LOGIN;
			GRANT CONNECT ON DATABASE %[1]s TO %[2]s, %[3]s; %s; GRANT SELECT, UPDATE ON drafts TO %[3]s;
			ALTER DATABASE %[1]s SET default_transaction_read_only = on`, d.name, d.owner, d.worker, draftsTable))
		apply := func(script string, err error) {
			t.Helper()
			d.must(err)
			psql := server.Command("psql", "-Xq", "-v", "ON_ERROR_STOP=1", "-U", admin, "-d", d.name)
			psql.Stdin = strings.NewReader(script)
			testserver.Output(t, psql)
		}
		s := &shop{database: d, target: d.driver(d.url(d.owner) + "&target_session_attrs=read-write")}
		apply(postgres.Driver.SetupScript(d.url(d.owner)))
		s.must(s.target.Setup(s.ctx, owner))
		s.observe()
		s.install(target.Batch{Unseal: true, Reset: true})
		p := wire.Protection{Resource: "public.drafts", Scope: "drafts/{id}"}
		apply(target.Script(s.ctx, s.target, p, false))
		s.protect(p)
		s.wantGaps()

		const write = "BEGIN READ WRITE; " + update17 + "; COMMIT"
		grant := s.open("drafts/17")
		s.accepts(grant, write)
		s.wantClear(s.hold("drafts/17", grant))
		s.rejects(grant, write, fence.ReceiverHeld)
		s.must(s.target.Seal(s.ctx, "test"))
	})
}

func TestPicketFollowsAFailoverAmongSeveralHosts(t *testing.T) {
	t.Parallel()
	s, d := newSite(t), newDatabase(t, testserver.Postgres(t))
	d.exec(d.owner, draftsTable)
	first, second := d.server, d.server.Standby(t)
	s.picket("target", "add", "shop", testserver.WithHostsFirst(second.URL(d.owner, d.name), first.Port))
	s.picket("protect", "shop", "drafts", "--scope", "drafts/{id}")
	grant := s.acquire("drafts/17")

	// The first host comes back as a standby, as after a switchover.
	first.Stop()
	first.Run(t, "touch", first.Data+"/standby.signal")
	second.SQL(t, "postgres", "SELECT pg_promote()")
	first.Start(t)
	d.server = second
	testserver.Eventually(t, "the grant at the new primary", func() bool { return d.try(d.worker, grant, update17) == nil })
	s.hold("drafts")
	d.rejects(grant, update17, fence.ReceiverHeld)
}
