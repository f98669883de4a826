package outside

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/files"
)

const (
	// fetchEvery keeps a flood of bad tokens from reaching the issuer.
	fetchEvery = 5 * time.Second
	// refreshAfter is when keys are fetched again, so that a withdrawn one stops working.
	refreshAfter = 5 * time.Minute
	// trustFor lets operators sign in through an outage of the issuer.
	trustFor     = 24 * time.Hour
	fetchTimeout = 5 * time.Second
)

// keys are an issuer's public keys. [oidc.RemoteKeySet] would fetch them for
// every bad token, and never drop a withdrawn one.
type keys struct {
	config oidcConfig
	client *http.Client
	clock  clock.Clock
	log    *slog.Logger

	mu             sync.Mutex
	set            []crypto.PublicKey
	fetched, tried time.Duration
	failed         bool          // the last try
	done           chan struct{} // closed when the last try has ended
}

func newKeys(c oidcConfig, clock clock.Clock, log *slog.Logger) (*keys, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.CAFile != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if err := readCAs(c.CAFile, transport.TLSClientConfig.RootCAs); err != nil {
			return nil, err
		}
	}
	// A redirect could lead to plain HTTP, or take the bearer token elsewhere.
	noRedirects := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	k := &keys{config: c, clock: clock, log: log, client: &http.Client{Transport: transport, CheckRedirect: noRedirects}}
	_, err := k.authorization()
	return k, err
}

// signatureCheck is the [oidc.KeySet] of one verification, which flattens its errors.
type signatureCheck struct {
	keys        *keys
	unavailable bool
}

func (s *signatureCheck) VerifySignature(ctx context.Context, token string) ([]byte, error) {
	set, age, _ := s.keys.current()
	if age < refreshAfter {
		if payload, err := (&oidc.StaticKeySet{PublicKeys: set}).VerifySignature(ctx, token); err == nil {
			return payload, nil
		}
	}
	select {
	case <-s.keys.refresh():
	case <-ctx.Done():
		s.unavailable = true
		return nil, ctx.Err()
	}
	set, _, failed := s.keys.current()
	payload, err := (&oidc.StaticKeySet{PublicKeys: set}).VerifySignature(ctx, token)
	s.unavailable = err != nil && failed
	return payload, err
}

func (k *keys) current() (set []crypto.PublicKey, age time.Duration, failed bool) {
	_, now := k.clock.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if age = now - k.fetched; age < trustFor {
		set = k.set
	}
	return set, age, k.failed
}

// refresh starts a fetch unless one is recent, and returns a channel that closes when it has ended.
func (k *keys) refresh() <-chan struct{} {
	_, now := k.clock.Now()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.done != nil && now-k.tried < fetchEvery {
		return k.done
	}
	done := make(chan struct{})
	k.done, k.tried = done, now
	go func() {
		defer close(done)
		set, err := k.fetch()
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.failed = err != nil; k.failed {
			k.log.Warn("an OIDC issuer's keys cannot be fetched", "issuer", k.config.Mapping.Name, "error", err)
		} else {
			k.set, k.fetched = set, now
		}
	}()
	return done
}

func (k *keys) fetch() ([]crypto.PublicKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	location, err := k.discover(ctx)
	if err != nil {
		return nil, err
	}
	var document struct{ Keys []json.RawMessage }
	if err := k.get(ctx, location, &document); err != nil {
		return nil, err
	}
	var set []crypto.PublicKey
	for _, raw := range document.Keys {
		// One key of a kind that is unknown here must not spoil the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			set = append(set, key.Key)
		}
	}
	if len(set) == 0 {
		// Some issuers and proxies report an error with the status 200. That must not erase the known keys.
		return nil, fmt.Errorf("GET %s answered without a public signing key of a known kind; check issuer and jwks_url", location)
	}
	return set, nil
}

func (k *keys) discover(ctx context.Context) (string, error) {
	if k.config.JWKSURL != "" {
		return k.config.JWKSURL, nil
	}
	var document struct {
		Issuer  string `json:"issuer"`
		JWKSURI string `json:"jwks_uri"`
	}
	err := k.get(ctx, strings.TrimSuffix(k.config.Issuer, "/")+"/.well-known/openid-configuration", &document)
	switch {
	case err != nil:
		return "", err
	case document.Issuer != k.config.Issuer:
		return "", fmt.Errorf("its discovery document names another issuer, %.200q", document.Issuer)
	case !isHTTPS(document.JWKSURI):
		return "", errors.New("the jwks_uri in its discovery document is not an https URL")
	}
	return document.JWKSURI, nil
}

func (k *keys) get(ctx context.Context, location string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return err
	}
	if request.Header, err = k.authorization(); err != nil {
		return err
	}
	response, err := k.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s answered %d; check issuer, jwks_url and token_file", location, response.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, 1<<20))
	if err == nil {
		err = json.Unmarshal(body, into)
	}
	if err != nil {
		return fmt.Errorf("GET %s: %w", location, err)
	}
	return nil
}

// authorization reads the token file each time, since Kubernetes replaces it.
func (k *keys) authorization() (http.Header, error) {
	if k.config.TokenFile == "" {
		return http.Header{}, nil
	}
	token, err := files.ReadSmall(k.config.TokenFile)
	if err != nil {
		return nil, fmt.Errorf("token_file: %w", err)
	}
	return http.Header{"Authorization": {"Bearer " + strings.TrimSpace(string(token))}}, nil
}

func isHTTPS(location string) bool {
	u, err := url.Parse(location)
	return err == nil && u.Scheme == "https" && u.Host != "" && u.User == nil
}
