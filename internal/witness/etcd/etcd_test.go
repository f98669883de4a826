package etcd

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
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
	_, err := wt.Open(t, Open, location).Load(ctx)
	if err == nil || witness.Answered(err) || strings.Contains(err.Error(), "secret") {
		t.Errorf("Load: %v", err)
	}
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
	cert, key := selfSigned(t)
	s := testserver.Etcd(t, "--cert-file="+cert, "--key-file="+key, "--client-cert-auth", "--trusted-ca-file="+cert)
	base, identity := "etcd://"+s.Addr+"/w", "cert="+cert+"&key="+key
	refused(t, base)
	refused(t, base+"?ca="+cert)
	refused(t, base+"?"+identity)
	testserver.Check(t, wt.Swap(t, wt.Open(t, Open, base+"?ca="+cert+"&"+identity), wt.Record(1)))
}

func selfSigned(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testserver.Check(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "test"}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testserver.Check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	testserver.Check(t, err)
	write := func(kind string, der []byte) string {
		path := filepath.Join(t.TempDir(), "pem")
		testserver.Check(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("CERTIFICATE", cert), write("PRIVATE KEY", private)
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
