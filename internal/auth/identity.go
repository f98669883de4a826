// Package auth says who is calling. An identity comes from the connection (a
// token, a client certificate or an OIDC token), never from a request's body.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// TokenPrefix starts every token that Picket issues.
const TokenPrefix = "pkt_"

// Identity is an authenticated caller. Names of identities that are not
// Picket's own tokens contain a colon, which a token's name cannot.
type Identity struct {
	wire.Identity
	// TokenHash is set for Picket's own tokens. Each decision looks it up again,
	// so a request that was queued before a revocation does not outlive it.
	TokenHash string
}

// Local is whoever can open the data folder while no server runs.
var Local = Identity{Identity: wire.Identity{
	Name:   "local:offline",
	Roles:  []wire.Role{wire.Admin},
	Scopes: []fence.Scope{fence.Root},
}}

// Has reports whether the identity has any of the roles.
func (id Identity) Has(roles ...wire.Role) bool {
	return slices.ContainsFunc(roles, func(r wire.Role) bool { return slices.Contains(id.Roles, r) })
}

// IsStaff is false for a worker, and for a gate, whose requests workers cause.
func (id Identity) IsStaff() bool { return !id.Has(wire.Worker, wire.GateRole) }

// Covers reports whether one of the identity's prefixes covers scope.
func (id Identity) Covers(scope fence.Scope) bool {
	return slices.ContainsFunc(id.Scopes, func(prefix fence.Scope) bool { return prefix.Covers(scope) })
}

// Overlaps reports whether one of the identity's prefixes overlaps scope.
func (id Identity) Overlaps(scope fence.Scope) bool {
	return slices.ContainsFunc(id.Scopes, scope.Overlaps)
}

// ValidateRoles refuses unknown roles, and a worker or gate that could promote itself.
func ValidateRoles(roles []wire.Role) error {
	known := []wire.Role{wire.Admin, wire.Operator, wire.Approver, wire.Recovery, wire.Auditor, wire.Worker, wire.GateRole}
	if len(roles) == 0 || len(roles) > len(known) {
		return fence.Errorf(fence.Invalid, "roles must name 1 to %d of %v", len(known), known)
	}
	for _, role := range roles {
		if !slices.Contains(known, role) {
			return fence.Errorf(fence.Invalid, "roles: %.40q is not one of %v", role, known)
		}
		if role != wire.Worker && slices.Contains(roles, wire.Worker) {
			return fence.Errorf(fence.Invalid, "roles: a worker has no other role, or it could lift its own hold; use a second identity for %s", role)
		}
		if role != wire.GateRole && slices.Contains(roles, wire.GateRole) {
			return fence.Errorf(fence.Invalid, "roles: a gate has no other role, since it runs within workers' reach; use a second identity for %s", role)
		}
	}
	return nil
}

// NewToken returns a token with 260 random bits.
func NewToken() string { return TokenPrefix + rand.Text() + rand.Text() }

// HashToken returns what the ledger keeps of a token. Tokens are random, so a fast hash is enough.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
