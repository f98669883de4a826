package compat

import (
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	clientv3 "go.etcd.io/etcd/client/v3"
	_ "modernc.org/sqlite"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pgfence"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// receiver is a target with a row or object for each of drafts/1 to drafts/6. The first releases have three.
type receiver interface {
	store
	// create makes those rows or objects, and returns what protects them.
	create(t *testing.T) []wire.ProtectRequest
	// write changes the one in the grant's scope, unless the key has a receipt.
	write(t *testing.T, worker *picket.Client, grant wire.GrantRequest, key string) (applied bool, err error)
	keepsReceipts() bool
}

const (
	createDrafts = "CREATE TABLE drafts (id integer PRIMARY KEY, n integer); INSERT INTO drafts VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0), (6, 0)"
	updateDraft  = "UPDATE drafts SET n = n + 1 WHERE 'drafts/' || id = $1"
)

type sqliteTarget struct{ file }

func newSQLiteTarget(t *testing.T) sqliteTarget {
	return sqliteTarget{file{filepath.Join(t.TempDir(), "target.db")}}
}

func (s sqliteTarget) location() string { return "sqlite:" + s.path }

func (sqliteTarget) keepsReceipts() bool { return true }

func (s sqliteTarget) open(t *testing.T) *sql.DB {
	return must(sql.Open("sqlite", s.path+"?_pragma=busy_timeout(60000)"))(t)
}

func (s sqliteTarget) create(t *testing.T) []wire.ProtectRequest {
	db := s.open(t)
	defer db.Close()
	must(db.Exec(createDrafts))(t)
	return []wire.ProtectRequest{{Resource: "drafts", Scope: "drafts/{id}"}}
}

func (s sqliteTarget) write(t *testing.T, _ *picket.Client, grant wire.GrantRequest, key string) (bool, error) {
	db := s.open(t)
	defer db.Close()
	return sqlitefence.Do(t.Context(), db, sqlitefence.Write{Grant: grant.Grant, Scope: fence.Scope(grant.Scope), Key: key},
		func(tx *sql.Tx) error { return errOf(tx.Exec(updateDraft, grant.Scope)) })
}

type postgresTarget struct{ database }

func (postgresTarget) keepsReceipts() bool { return true }

func (p postgresTarget) create(t *testing.T) []wire.ProtectRequest {
	p.server.SQL(t, p.name, "SET ROLE "+fenceLogin+"; "+createDrafts+"; CREATE TABLE notes (draft integer REFERENCES drafts); "+
		"GRANT SELECT, UPDATE ON drafts TO "+workerLogin+"; GRANT SELECT, INSERT, UPDATE, DELETE ON drafts, notes TO "+exemptLogin)
	return []wire.ProtectRequest{
		{Resource: "public.drafts", Scope: "drafts/{id}", Exempt: []string{exemptLogin}, Record: true},
		{Resource: "public.notes", Scope: "drafts/{draft->id}", ExemptMarked: []string{exemptLogin}},
	}
}

func (p postgresTarget) write(t *testing.T, _ *picket.Client, grant wire.GrantRequest, key string) (bool, error) {
	ctx := t.Context()
	conn := must(pgx.Connect(ctx, p.server.URL(workerLogin, p.name)))(t)
	defer conn.Close(ctx)
	return pgfence.Do(ctx, conn, grant.Grant, key, func(tx pgx.Tx) error { return errOf(tx.Exec(ctx, updateDraft, grant.Scope)) })
}

// clusterTarget is kept as its objects in etcd. Creating them through the API
// server would give each a new UID, which voids its fence.
type clusterTarget struct {
	cluster *testserver.KubernetesServer
	// accounts has the service account of each grant that has written, by its epoch.
	accounts map[string]string
}

type clusterFixture struct {
	Accounts map[string]string
	Objects  map[string]json.RawMessage
}

const configMaps = "/api/v1/namespaces/shop/configmaps"

func newClusterTarget(t *testing.T) *clusterTarget {
	return &clusterTarget{testserver.Kubernetes(t, "--storage-media-type=application/json"), map[string]string{}}
}

func (c *clusterTarget) location() string { return "kubernetes://?kubeconfig=" + c.cluster.Kubeconfig }

func (*clusterTarget) keepsReceipts() bool { return false }

func (c *clusterTarget) create(t *testing.T) (protections []wire.ProtectRequest) {
	c.cluster.Admin(t, "POST", "/api/v1/namespaces", `{"metadata": {"name": "shop"}}`)
	for _, name := range []string{"1", "2", "3", "4", "5"} {
		c.cluster.Admin(t, "POST", configMaps, fmt.Sprintf(`{"metadata": {"name": %q}}`, name))
		protections = append(protections, wire.ProtectRequest{Resource: "configmap/shop/" + name, Scope: "drafts/{name}"})
	}
	return protections
}

func (c *clusterTarget) save(t *testing.T, fixture string) {
	ours := regexp.MustCompile(`/(picket|shop)\b`)
	saved := clusterFixture{c.accounts, map[string]json.RawMessage{}}
	for _, kv := range must(etcdClient(t, c.cluster.EtcdURL).Get(t.Context(), "/registry/", clientv3.WithPrefix()))(t).Kvs {
		if ours.Match(kv.Key) {
			saved.Objects[string(kv.Key)] = kv.Value
		}
	}
	write(t, encode(t, saved), fixture, "target.json.gz")
}

func (c *clusterTarget) restore(t *testing.T, fixture string) {
	saved, etcd := decode[clusterFixture](t, read(t, fixture, "target.json.gz")), etcdClient(t, c.cluster.EtcdURL)
	c.accounts = saved.Accounts
	for key, object := range saved.Objects {
		must(etcd.Put(t.Context(), key, string(object)))(t)
	}
	for _, name := range []string{"1", "2", "3", "4", "5"} {
		if saved.Objects["/registry/configmaps/shop/"+name] == nil {
			continue
		}
		testserver.Eventually(t, "the restored policy to deny an administrator", func() bool {
			_, reply, _ := c.cluster.Request(c.cluster.AdminToken, "PATCH", configMaps+"/"+name+"?dryRun=All", wire.MergePatch, `{"data": {"n": "0"}}`)
			return denial.MatchString(reply)
		})
	}
}

var denial = regexp.MustCompile(`picket: (\w+): `)

// write uses the grant's credential. An ended grant gets none, so there the
// administrator acts as its account, and the cluster itself has to refuse.
func (c *clusterTarget) write(t *testing.T, worker *picket.Client, grant wire.GrantRequest, _ string) (bool, error) {
	path := configMaps + strings.TrimPrefix(grant.Scope, "drafts")
	epoch, _, _ := strings.Cut(string(grant.Grant), ".")
	patch := strings.NewReader(fmt.Sprintf(`{"data": {"n": %q}}`, rand.Text()))
	request := must(http.NewRequestWithContext(t.Context(), "PATCH", c.cluster.URL+path, patch))(t)
	request.Header.Set("Content-Type", wire.MergePatch)
	if given, err := worker.Credentials(t.Context(), grant); err == nil {
		request.Header.Set("Authorization", "Bearer "+given.Credentials[0].Token)
	} else {
		request.Header.Set("Authorization", "Bearer "+c.cluster.AdminToken)
		request.Header.Set("Impersonate-User", "system:serviceaccount:picket:"+c.accounts[epoch])
	}
	response, err := c.cluster.Client.Do(request)
	testserver.Check(t, err)
	defer response.Body.Close()
	reply := must(io.ReadAll(response.Body))(t)
	if code := denial.FindSubmatch(reply); code != nil && response.StatusCode != http.StatusOK {
		return false, fence.Errorf(fence.Code(code[1]), "%s", reply)
	} else if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("%s: %s", response.Status, reply)
	}
	type object struct {
		Metadata struct{ Annotations map[string]string }
	}
	c.accounts[epoch] = decode[object](t, reply).Metadata.Annotations["picket.fence/holder"]
	return true, nil
}
