package authority

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Bounds on tokens.
const (
	maxTokens        = 100_000
	maxTokenPrefixes = 64
	maxTokenTTL      = 10 * wire.MaxLifetime
	maxRotationGrace = 30 * 24 * time.Hour
)

var errUnauthenticated = fence.Errorf(fence.Unauthenticated, "The token is unknown, revoked or expired. Ask an admin for a new one.")

// token keeps the hash of its secret, and of the one before while that is still good.
type token struct {
	wire.Identity
	Secrets []secret `json:"secrets"`
	// Next is the secret of a rotation that has not finished. It works beside the others.
	Next      *secret   `json:"next,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by"`
	TTLMs     int64     `json:"ttl_ms,omitempty"`
}

type secret struct {
	Hash      string    `json:"hash"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

func (s secret) good(now time.Time) bool { return s.ExpiresAt.IsZero() || now.Before(s.ExpiresAt) }

func (t *token) allSecrets() []secret {
	if t.Next == nil {
		return t.Secrets
	}
	return append(slices.Clip(t.Secrets), *t.Next)
}

func (t *token) view() wire.Token {
	return wire.Token{Identity: t.Identity, CreatedAt: t.CreatedAt, CreatedBy: t.CreatedBy, ExpiresAt: t.Secrets[0].ExpiresAt}
}

func (t *token) within(id auth.Identity) bool {
	return !slices.ContainsFunc(t.Scopes, func(prefix fence.Scope) bool { return !id.Covers(prefix) })
}

func (a *Authority) current(id auth.Identity) bool {
	if id.TokenHash == "" {
		return true
	}
	t := a.tokens[id.Name]
	return t != nil && slices.ContainsFunc(t.allSecrets(), func(s secret) bool { return s.Hash == id.TokenHash && s.good(a.now.Wall) })
}

// Keyring is a snapshot of the tokens, safe for concurrent use.
type Keyring map[string]keyringEntry

type keyringEntry struct {
	identity wire.Identity
	secret   secret
}

// Keyring returns the tokens as they are now.
func (a *Authority) Keyring() Keyring {
	k := Keyring{}
	for _, t := range a.tokens {
		for _, s := range t.allSecrets() {
			k[s.Hash] = keyringEntry{t.Identity, s}
		}
	}
	return k
}

// Authenticate returns the identity of a token.
func (k Keyring) Authenticate(text string, now time.Time) (auth.Identity, error) {
	e, ok := k[auth.HashToken(text)]
	if !ok || !e.secret.good(now) {
		return auth.Identity{}, errUnauthenticated
	}
	return auth.Identity{Identity: e.identity, TokenHash: e.secret.Hash}, nil
}

// CreateToken records a token by its hash. Offline it also works on a sealed
// ledger, whose own tokens may all be lost.
func (a *Authority) CreateToken(id auth.Identity, req wire.TokenRequest, hash string) (_ wire.Token, err error) {
	c := a.call(id, "token create")
	defer c.done(&err)
	if err := cmp.Or(c.role(wire.Admin), validToken(req)); err != nil {
		return wire.Token{}, err
	}
	if err := a.Ready(); err != nil && id.Name != auth.Local.Name {
		return wire.Token{}, err
	}
	c.subject = req.Name
	identity := wire.Identity{Name: req.Name, Roles: slices.Compact(slices.Sorted(slices.Values(req.Roles))), Logins: maps.Clone(req.Logins)}
	if len(req.Scopes) == 0 {
		req.Scopes = []string{string(fence.Root)}
	}
	for _, text := range req.Scopes {
		prefix, err := c.parse("scopes", text, wire.Admin)
		if err != nil {
			return wire.Token{}, err
		}
		identity.Scopes = append(identity.Scopes, prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(req.Logins)) {
		// A mistyped name would leave the grant bound to no login at all.
		if _, err := a.targets.get(name); err != nil {
			return wire.Token{}, fence.Errorf(fence.Invalid, "logins: %s", fence.DetailOf(err))
		}
	}
	if a.tokens[req.Name] != nil {
		return wire.Token{}, fence.Errorf(fence.KeyReused, "A token named %s exists. Choose another name, or give it a new secret: picket token rotate %s", req.Name, req.Name)
	}
	if len(a.tokens) >= maxTokens {
		return wire.Token{}, fence.Errorf(fence.TooLarge, "There are %d tokens, which is the limit. Revoke some first.", maxTokens)
	}
	return a.addToken(id.Name, identity, hash, req.TTLMs).view(), nil
}

func validToken(req wire.TokenRequest) error {
	if req.Name == self || req.Name == anonymous {
		return fence.Errorf(fence.Invalid, "name %s has a meaning of its own in events; choose another", req.Name)
	}
	if len(req.Scopes) > maxTokenPrefixes || len(req.Logins) > maxTargets {
		return fence.Errorf(fence.Invalid, "a token has at most %d scopes and %d logins", maxTokenPrefixes, maxTargets)
	}
	for _, login := range req.Logins {
		if err := ValidKey("logins", login, maxKey); err != nil {
			return err
		}
	}
	return cmp.Or(ValidName("name", req.Name), auth.ValidateRoles(req.Roles), ValidMillis("ttl_ms", req.TTLMs, time.Second, maxTokenTTL))
}

func (a *Authority) newSecret(hash string, ttlMs int64) secret {
	if ttlMs == 0 {
		return secret{Hash: hash}
	}
	return secret{Hash: hash, ExpiresAt: a.now.Wall.Add(millis(ttlMs))}
}

func (a *Authority) addToken(by string, identity wire.Identity, hash string, ttlMs int64) *token {
	t := &token{Identity: identity, Secrets: []secret{a.newSecret(hash, ttlMs)}, CreatedAt: a.now.Wall, CreatedBy: by, TTLMs: ttlMs}
	if slices.Contains(t.Roles, wire.GateRole) {
		a.usesGates()
	}
	a.storeToken(t, wire.EventTokenCreated, by)
	return t
}

func (a *Authority) storeToken(t *token, kind, by string) {
	a.tokens[t.Name] = t
	a.put(kindToken, t.Name, t)
	a.out.TokensChanged = true
	a.change(wire.Event{Kind: kind, Actor: by, Subject: t.Name, Detail: fmt.Sprintf("roles %v on %v", t.Roles, t.Scopes)})
}

// token finds a token that the calling admin's prefixes cover.
func (c *call) token(name string) (*token, error) {
	if err := cmp.Or(c.role(wire.Admin), ValidName("name", name)); err != nil {
		return nil, err
	}
	t := c.a.tokens[name]
	if t == nil {
		return nil, fence.Errorf(fence.NotFound, "There is no token named %s. See them all: picket token list", name)
	}
	c.subject = name
	if !t.within(c.id) {
		return nil, fence.Errorf(fence.Forbidden, "The token %s reaches beyond %v, the prefixes of %s.", name, c.id.Scopes, c.id.Name)
	}
	return t, nil
}

// BeginRotation adds a new secret to a token and leaves the old one working. The
// witness may never confirm this, and then the new secret is never delivered.
func (a *Authority) BeginRotation(id auth.Identity, name string, req wire.RotateRequest, hash string) (_ wire.Token, err error) {
	c := a.call(id, "token rotate")
	defer c.done(&err)
	t, err := c.token(name)
	err = cmp.Or(err, ValidMillis("grace_ms", req.GraceMs, 0, maxRotationGrace), ValidMillis("ttl_ms", req.TTLMs, time.Second, maxTokenTTL), a.Ready())
	if err != nil {
		return wire.Token{}, err
	}
	if t.Next != nil && t.Next.Hash == id.TokenHash { // the caller signed in with it, so it was delivered
		t.Secrets = []secret{*t.Next}
	}
	t.Next = new(a.newSecret(hash, cmp.Or(req.TTLMs, t.TTLMs)))
	a.storeToken(t, wire.EventTokenRotating, id.Name)
	view := t.view()
	view.ExpiresAt = t.Next.ExpiresAt
	return view, nil
}

// FinishRotation ends a token's old secret, at once or after the grace. Its grants stay.
func (a *Authority) FinishRotation(id auth.Identity, name string, req wire.RotateRequest, hash string) error {
	t := a.tokens[name]
	if t == nil || t.Next == nil || t.Next.Hash != hash {
		return fence.Errorf(fence.EpochMoved, "Someone else has rotated or revoked the token %s meanwhile. See it with: picket token list", name)
	}
	old := t.Secrets[0]
	t.Secrets, t.Next = []secret{*t.Next}, nil
	if req.GraceMs > 0 {
		if until := a.now.Wall.Add(millis(req.GraceMs)); old.good(until) {
			old.ExpiresAt = until
		}
		t.Secrets = append(t.Secrets, old)
	}
	a.storeToken(t, wire.EventTokenRotated, id.Name)
	return nil
}

// RevokeToken removes a token and ends its grants. It only closes, so it works
// without the witness and on a sealed ledger.
func (a *Authority) RevokeToken(id auth.Identity, name string) (_ wire.Token, err error) {
	c := a.call(id, "token revoke")
	defer c.done(&err)
	t, err := c.token(name)
	if err = cmp.Or(err, a.witness.notDisplaced()); err != nil {
		return wire.Token{}, err
	}
	delete(a.tokens, name)
	a.remove(kindToken, name)
	a.archive(kindRevoked, name, a.now.Wall)
	a.out.TokensChanged = true
	epoch := a.change(wire.Event{Kind: wire.EventTokenRevoked, Actor: id.Name, Subject: name})
	revocation := wideEnding{ending: ending{Epoch: epoch, Cause: causeRevoked, At: a.now.Wall, By: id.Name}, Executor: name}
	a.endAll(revocation, a.grants.endedBy(revocation))
	a.sendAllAway(fence.Root, name, errUnauthenticated)
	if slices.Contains(t.view().Roles, wire.Worker) {
		a.targets.changed([]fence.Scope{fence.Root}, epoch)
	}
	return t.view(), nil
}

// StillOpen lists the targets where the grants of a token that was revoked at an epoch may yet work.
func (a *Authority) StillOpen(token wire.Token, epoch fence.Epoch) []wire.Outstanding {
	if !slices.Contains(token.Roles, wire.Worker) {
		return nil
	}
	return slices.DeleteFunc(a.HoldView(auth.Local, HoldRef{&hold{Executor: token.Name, Epoch: epoch}}).Outstanding,
		func(o wire.Outstanding) bool { return o.Kind != "target" })
}

// Tokens lists the tokens within the caller's prefixes.
func (a *Authority) Tokens(id auth.Identity) (_ wire.TokenList, err error) {
	c := a.call(id, "token list")
	defer c.done(&err)
	list := wire.TokenList{Tokens: []wire.Token{}}
	if err := c.role(wire.Admin, wire.Operator, wire.Recovery, wire.Auditor); err != nil {
		return list, err
	}
	for _, name := range slices.Sorted(maps.Keys(a.tokens)) {
		if t := a.tokens[name]; t.within(id) {
			list.Tokens = append(list.Tokens, t.view())
		}
	}
	return list, nil
}
