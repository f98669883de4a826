package outside

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
)

// algorithms are the asymmetric ones: never "none", nor a shared secret.
var algorithms = []string{oidc.RS256, oidc.RS384, oidc.RS512, oidc.ES256, oidc.ES384, oidc.ES512, oidc.PS256, oidc.PS384, oidc.PS512, oidc.EdDSA}

type tokenIssuer struct {
	mapping
	url, audience string
	keys          *keys
}

func (ids *Identities) addIssuer(c oidcConfig, taken map[string]bool, log *slog.Logger) error {
	m, err := c.Mapping.compile("oidc", "sub", taken)
	switch {
	case err != nil:
		return err
	case c.Issuer == "" || c.JWKSURL == "" && !isHTTPS(c.Issuer):
		return errors.New("issuer must be an https URL, exactly as in the tokens' iss claim")
	case c.JWKSURL != "" && !isHTTPS(c.JWKSURL):
		return errors.New("jwks_url must be an https URL")
	case c.Audience == "":
		return errors.New("audience is required, or a token meant for any other service would work here")
	case ids.issuers[c.Issuer] != nil:
		return errors.New("issuer is listed twice")
	}
	keys, err := newKeys(c, ids.clock, log)
	ids.issuers[c.Issuer] = &tokenIssuer{mapping: m, url: c.Issuer, audience: c.Audience, keys: keys}
	return err
}

// Token verifies an OIDC token. Its errors never quote the token.
func (ids *Identities) Token(ctx context.Context, token string) (auth.Identity, error) {
	return ids.cached([]byte("oidc:"+token), func(now time.Time) (verified, error) {
		// Unverified claims only refuse a token, or choose whose keys must have signed it.
		url, expiry := peek(token)
		issuer := ids.issuers[url]
		if issuer == nil {
			return verified{}, fence.Errorf(fence.Unauthenticated, "The token is not from an issuer in the server's identities file.")
		}
		if !now.Before(expiry) {
			return verified{}, fence.Errorf(fence.Unauthenticated, "The token has expired, or names no expiry; get a new one from its issuer.")
		}
		return issuer.verify(ctx, token, now)
	})
}

func peek(token string) (issuer string, expiry time.Time) {
	_, rest, _ := strings.Cut(token, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	var claims struct {
		Iss string
		Exp json.Number
	}
	if payload, err := base64.RawURLEncoding.DecodeString(encoded); err != nil || json.Unmarshal(payload, &claims) != nil {
		return "", time.Time{}
	}
	seconds, _ := claims.Exp.Float64()
	return claims.Iss, time.Unix(int64(seconds), 0)
}

func (t *tokenIssuer) verify(ctx context.Context, token string, now time.Time) (verified, error) {
	// The audience is checked below, for a refusal that can name it.
	config := &oidc.Config{SkipClientIDCheck: true, SupportedSigningAlgs: algorithms, Now: func() time.Time { return now }}
	signature := &signatureCheck{keys: t.keys}
	parsed, err := oidc.NewVerifier(t.url, signature, config).Verify(ctx, token)
	var payload json.RawMessage
	switch {
	case signature.unavailable:
		return verified{}, fence.Errorf(fence.Unavailable, "The keys of the token's issuer cannot be fetched; the server's log says why. Retry, or use a Picket token.")
	case err != nil || parsed.Claims(&payload) != nil:
		return verified{}, fence.Errorf(fence.Unauthenticated, "The token is malformed, not yet valid, or not signed by a current key of its issuer.")
	case !slices.Contains(parsed.Audience, t.audience):
		return verified{}, fence.Errorf(fence.Unauthenticated, "The token is meant for another service; ask its issuer for the audience %q.", t.audience)
	}
	var claims map[string]any
	decoder := json.NewDecoder(bytes.NewReader(payload))
	decoder.UseNumber()
	if err := decoder.Decode(&claims); err != nil {
		return verified{}, fmt.Errorf("read a verified token's claims: %w", err)
	}
	if !slices.Equal(texts(claims["email_verified"]), []string{"true"}) {
		delete(claims, "email") // many issuers let users type any address
	}
	id, err := t.identify(func(name string) []string { return texts(claim(claims, name)) })
	return verified{id, parsed.Expiry}, err
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// claim looks up a name, or a JSON Pointer such as /kubernetes.io/namespace.
func claim(claims map[string]any, name string) any {
	pointer, nested := strings.CutPrefix(name, "/")
	if !nested {
		return claims[name]
	}
	var value any = claims
	for key := range strings.SplitSeq(pointer, "/") {
		object, _ := value.(map[string]any)
		value = object[pointerEscapes.Replace(key)]
	}
	return value
}

func texts(value any) (all []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case json.Number:
		return []string{v.String()}
	case bool:
		return []string{strconv.FormatBool(v)}
	case []any:
		for _, item := range v {
			all = append(all, texts(item)...)
		}
	}
	return all
}
