package authority

import (
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// Sets of roles, any one of which suffices.
var (
	// Staff is every role but worker and gate.
	Staff = []wire.Role{wire.Admin, wire.Operator, wire.Approver, wire.Recovery, wire.Auditor}
	// Anyone is every role but gate, which reads nothing but its own permits.
	Anyone = append([]wire.Role{wire.Worker}, Staff...)
	// StaffAndGates may read permits.
	StaffAndGates = slices.Concat(Staff, []wire.Role{wire.GateRole})
	// Everyone is every role.
	Everyone = slices.Concat(Anyone, []wire.Role{wire.GateRole})
)

// call is the one path by which a request is authorised and its refusal recorded.
type call struct {
	a         *Authority
	id        auth.Identity
	operation string
	scope     fence.Scope
	submitted fence.Epoch
	subject   string
	// receiver and executor are set when a gate asks on a worker's behalf.
	receiver, executor string
}

func (a *Authority) call(id auth.Identity, operation string) *call {
	return &call{a: a, id: id, operation: operation}
}

// done is deferred by each request. Mistakes and outages are not decisions, and leave no event.
func (c *call) done(err *error) {
	switch code := fence.CodeOf(*err); code {
	case "", fence.Invalid, fence.TooLarge, fence.NotFound, fence.Unavailable, fence.RateLimited:
	default:
		c.a.reject(wire.Event{
			Kind: wire.EventRejected, Actor: c.id.Name, Operation: c.operation,
			Scope: c.scope, Code: code, SubmittedEpoch: c.submitted, Subject: c.subject, Target: c.receiver, Executor: c.executor,
		})
	}
}

// role checks that the identity is still valid and has one of the roles.
func (c *call) role(roles ...wire.Role) error {
	if !c.a.current(c.id) {
		return errUnauthenticated
	}
	if c.id.Has(roles...) {
		return nil
	}
	names := make([]string, len(roles))
	for i, role := range roles {
		names[i] = string(role)
	}
	return fence.Errorf(fence.Forbidden, "%s needs the role %s, and %s has %v. An admin can make a token for it: picket token create NAME --role %s",
		c.operation, strings.Join(names, " or "), c.id.Name, c.id.Roles, roles[0])
}

// allow checks the role, and that the identity's prefixes cover scope.
func (c *call) allow(scope fence.Scope, roles ...wire.Role) error {
	c.scope = scope
	if err := c.role(roles...); err != nil {
		return err
	}
	if !c.id.Covers(scope) {
		return c.outside(scope)
	}
	return nil
}

// installation allows what concerns no one scope.
func (c *call) installation(roles ...wire.Role) error {
	err := c.allow(fence.Root, roles...)
	c.scope = ""
	return err
}

// parse validates a scope that a request names, and allows it.
func (c *call) parse(field, text string, roles ...wire.Role) (fence.Scope, error) {
	scope, err := fence.ParseScopeField(field, text)
	if err != nil {
		return "", err
	}
	return scope, c.allow(scope, roles...)
}

// view allows a read of a scope, by default the root, that shows only what the
// identity's prefixes overlap.
func (c *call) view(text string, roles ...wire.Role) (scope fence.Scope, err error) {
	scope = fence.Root
	if text != "" {
		if scope, err = fence.ParseScope(text); err != nil {
			return "", err
		}
	}
	c.scope = scope
	if err := c.role(roles...); err != nil {
		return "", err
	}
	if !c.id.Overlaps(scope) {
		return "", c.outside(scope)
	}
	return scope, nil
}

func (c *call) outside(scope fence.Scope) error {
	return fence.Errorf(fence.Forbidden, "%s is limited to %v, which does not cover %s. Use an identity with a wider prefix.", c.id.Name, c.id.Scopes, scope)
}

// Allow authorises work on a path that the server does outside a step.
func (a *Authority) Allow(id auth.Identity, operation, path string, roles ...wire.Role) (_ fence.Scope, err error) {
	c := a.call(id, operation)
	defer c.done(&err)
	return c.parse("path", path, roles...)
}

// Visible authorises a listing, and returns the parts of a scope that the identity may see.
func (a *Authority) Visible(id auth.Identity, operation, text string, roles ...wire.Role) (parts []fence.Scope, err error) {
	c := a.call(id, operation)
	defer c.done(&err)
	scope, err := c.view(text, roles...)
	if err != nil {
		return nil, err
	}
	return visibleParts(id, scope), nil
}

func visibleParts(id auth.Identity, scope fence.Scope) (parts []fence.Scope) {
	if id.Covers(scope) {
		return []fence.Scope{scope}
	}
	for _, prefix := range id.Scopes {
		if scope.Covers(prefix) {
			parts = append(parts, prefix)
		}
	}
	return parts
}
