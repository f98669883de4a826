// Package outside turns client certificates and OIDC tokens into identities, by
// the rules in one file.
//
// A credential counts only if an issuer in the file vouches for it and one of
// that issuer's rules matches. Its name, "cert:ISSUER:SUBJECT" or
// "oidc:ISSUER:SUBJECT", is one that no other issuer and no Picket token can
// have. An issuer whose keys cannot be fetched makes its tokens unavailable,
// never valid.
package outside

import (
	"crypto/sha256"
	"crypto/x509"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/clock"
)

// Identities is a loaded identities file.
type Identities struct {
	clock       clock.Clock
	authorities []certificateIssuer
	clientCAs   *x509.CertPool
	issuers     map[string]*tokenIssuer // by URL

	mu       sync.RWMutex
	verified map[[sha256.Size]byte]verified
}

type verified struct {
	id    auth.Identity
	until time.Time
}

const maxVerified = 10_000

// cached calls verify unless the same credential passed it and has not expired.
func (ids *Identities) cached(credential []byte, verify func(now time.Time) (verified, error)) (auth.Identity, error) {
	key := sha256.Sum256(credential)
	now, _ := ids.clock.Now()
	ids.mu.RLock()
	v := ids.verified[key]
	ids.mu.RUnlock()
	if now.Before(v.until) {
		return v.id, nil
	}
	v, err := verify(now)
	if err != nil {
		return auth.Identity{}, err
	}
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if len(ids.verified) >= maxVerified {
		maps.DeleteFunc(ids.verified, func(_ [sha256.Size]byte, old verified) bool {
			return !now.Before(old.until) || len(ids.verified) > maxVerified*3/4
		})
	}
	ids.verified[key] = v
	return v.id, nil
}

type certificateIssuer struct {
	mapping
	roots *x509.CertPool
}

// ClientCAs returns the CAs of client certificates, or nil if none is accepted.
func (ids *Identities) ClientCAs() *x509.CertPool {
	if ids == nil {
		return nil
	}
	return ids.clientCAs
}

// Certificate verifies the chain of a client that has proved, in the handshake,
// that it has the key of the first certificate.
func (ids *Identities) Certificate(chain []*x509.Certificate) (auth.Identity, error) {
	if ids.ClientCAs() == nil || len(chain) == 0 {
		return auth.Identity{}, fence.Errorf(fence.Unauthenticated, "This server accepts no client certificates; send a token.")
	}
	leaf := chain[0]
	return ids.cached(append([]byte("cert:"), leaf.Raw...), func(now time.Time) (verified, error) {
		if now.Before(leaf.NotBefore) || now.After(leaf.NotAfter) {
			return verified{}, fence.Errorf(fence.Unauthenticated, "The client certificate is valid only from %s to %s; renew it and connect again.",
				leaf.NotBefore.Format(time.RFC3339), leaf.NotAfter.Format(time.RFC3339))
		}
		options := x509.VerifyOptions{CurrentTime: now, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		for _, intermediate := range chain[1:] {
			options.Intermediates.AddCert(intermediate)
		}
		for _, issuer := range ids.authorities {
			options.Roots = issuer.roots
			if chains, err := leaf.Verify(options); err == nil {
				first := slices.MinFunc(chains[0], func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
				id, err := issuer.identify(func(name string) []string { return certificateFields[name](leaf) })
				return verified{id, first.NotAfter}, err
			}
		}
		return verified{}, fence.Errorf(fence.Unauthenticated, "The client certificate was not issued for client authentication by a current CA in the identities file.")
	})
}

var certificateFields = map[string]func(*x509.Certificate) []string{
	"cn":    func(c *x509.Certificate) []string { return []string{c.Subject.CommonName} },
	"o":     func(c *x509.Certificate) []string { return c.Subject.Organization },
	"ou":    func(c *x509.Certificate) []string { return c.Subject.OrganizationalUnit },
	"dns":   func(c *x509.Certificate) []string { return c.DNSNames },
	"email": func(c *x509.Certificate) []string { return c.EmailAddresses },
	"uri": func(c *x509.Certificate) (uris []string) {
		for _, uri := range c.URIs {
			uris = append(uris, uri.String())
		}
		return uris
	},
}
