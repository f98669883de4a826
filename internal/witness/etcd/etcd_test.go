package etcd

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	wt "github.com/picket/picket/internal/witness/witnesstest"
)

func connect(t *testing.T, s *testserver.EtcdServer) *clientv3.Client {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{s.Addr}})
	testserver.Check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func errOf[T any](_ T, err error) error { return err }

func TestSuite(t *testing.T) {
	t.Parallel()
	s := testserver.Etcd(t)
	client := connect(t, s)
	wt.Run(t, wt.Kind{Open: Open, Lapses: true, Place: func(t *testing.T) wt.Place {
		key := "/picket/" + rand.Text()
		return wt.Place{
			Location: "etcd://" + s.Addr + key,
			Store:    func(record string) { testserver.Check(t, errOf(client.Put(t.Context(), key, record))) },
			Erase:    func() { testserver.Check(t, errOf(client.Delete(t.Context(), key, clientv3.WithPrefix()))) },
		}
	}})
}

func TestOutageWithOneHostAlwaysDown(t *testing.T) {
	t.Parallel()
	s, down := testserver.Etcd(t), testserver.Etcd(t)
	down.Stop()
	w := wt.Open(t, Open, fmt.Sprintf("etcd://%s,%s/w", down.Addr, s.Addr))
	wt.Outage(t, w, s.Stop, func() { s.Start(t) })
}

// refused shows that a failed connection is an outage, and tells no secret.
func refused(t *testing.T, location string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	wt.Unanswered(t, errOf(wt.Open(t, Open, location).Load(ctx)))
}

func TestPassword(t *testing.T) {
	t.Parallel()
	s := testserver.Etcd(t, "--bcrypt-cost=4")
	client, ctx := connect(t, s), t.Context()
	file := filepath.Join(t.TempDir(), "password")
	testserver.Check(t, errors.Join(errOf(client.UserAdd(ctx, "root", "secret/@")), errOf(client.RoleAdd(ctx, "root")),
		errOf(client.UserGrantRole(ctx, "root", "root")), errOf(client.AuthEnable(ctx)), os.WriteFile(file, []byte("secret/@\r\n"), 0o600)))

	refused(t, "etcd://"+s.Addr+"/w")
	refused(t, "etcd://root:wrong-secret@"+s.Addr+"/w")
	testserver.Check(t, wt.Swap(t, wt.Open(t, Open, "etcd://root:secret%2F%40@"+s.Addr+"/w"), wt.Record(1)))
	wt.Holds(t, wt.Open(t, Open, "etcd://root@"+s.Addr+"/w?password_file="+file), wt.Record(1))
}

func TestMutualTLS(t *testing.T) {
	t.Parallel()
	ca := daemontest.NewCA(t)
	pair := ca.Issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "test"}, IPAddresses: []net.IP{{127, 0, 0, 1}}})
	s := testserver.Etcd(t, "--cert-file="+pair.CertFile, "--key-file="+pair.KeyFile, "--client-cert-auth", "--trusted-ca-file="+ca.CertFile)
	base, identity := "etcd://"+s.Addr+"/w", "cert="+pair.CertFile+"&key="+pair.KeyFile
	refused(t, base)
	refused(t, base+"?ca="+ca.CertFile)
	refused(t, base+"?"+identity)
	testserver.Check(t, wt.Swap(t, wt.Open(t, Open, base+"?ca="+ca.CertFile+"&"+identity), wt.Record(1)))
}

func TestBadLocationsAreExplainedWithoutTheirSecrets(t *testing.T) {
	for location, want := range map[string]string{
		"etcd://u:secret@h:1":            "has no key",
		"etcd://u:secret@h/k":            "not HOST:PORT",
		"etcd://u:secret@h:1,/k":         "not HOST:PORT",
		"etcd://u:12/secret@h:1/k":       "malformed",
		"etcd://u:secret#@h:1/k":         "malformed",
		"etcd://h:1/k?password=secret":   "unknown",
		"etcd://h:1/k?ca=":               "empty",
		"etcd://h:1/k?tls=false&ca=x":    "other than true",
		"etcd://h:1/k?cert=x":            "both",
		"etcd://h:1/k?password_file=x":   "no user",
		"http://u:secret@127.0.0.1:1/ok": "malformed",
	} {
		if _, err := Open(location); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("Open(%q) = %v, want %q", location, err, want)
		}
	}
	if l, err := parse("etcd://[::1]:1,b:2/a/b?tls=true"); err != nil || l.key != "/a/b" || len(l.hosts) != 2 {
		t.Errorf("parse = %+v, %v", l, err)
	}
}
