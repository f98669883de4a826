package daemontest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
)

// Certificate is a key pair in memory and in PEM files.
type Certificate struct {
	tls.Certificate
	CertFile, KeyFile string
}

// NewCA returns a new root certificate.
func NewCA(t testing.TB) *Certificate {
	t.Helper()
	return (*Certificate)(nil).Issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "test CA"}, IsCA: true})
}

// IssueServer returns a certificate for 127.0.0.1.
func (ca *Certificate) IssueServer(t testing.TB) *Certificate {
	t.Helper()
	return ca.Issue(t, x509.Certificate{
		Subject: pkix.Name{CommonName: "server"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
}

// Issue signs a template, which by default is valid whatever clock a test uses.
func (ca *Certificate) Issue(t testing.TB, template x509.Certificate) *Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testserver.Check(t, err)
	template.BasicConstraintsValid = true
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Now().AddDate(50, 0, 0)
	}
	parent, signer := &template, any(key)
	if ca != nil {
		parent, signer = ca.Leaf, ca.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent, key.Public(), signer)
	testserver.Check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	testserver.Check(t, err)

	dir := t.TempDir()
	c := &Certificate{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	testserver.Check(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	testserver.Check(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	c.Certificate, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	testserver.Check(t, err)
	return c
}

// Pool trusts this certificate alone.
func (ca *Certificate) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca.Leaf)
	return pool
}
