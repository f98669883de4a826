package authority

import (
	"github.com/picket/picket/fence"
)

// Expire ends the lease of a scope's holder now, as if it had not been renewed, and
// returns that grant's scopes. It serves users' tests, and no route leads to it.
func (a *Authority) Expire(scope fence.Scope) ([]fence.Scope, error) {
	if err := a.Ready(); err != nil {
		return nil, err
	}
	g := a.grants.holderOf(scope)
	if g == nil || g.handover != nil {
		return nil, fence.Errorf(fence.NotFound, "No grant covers %s, so there is no lease to expire.", scope)
	}
	a.end(g, causeLease, self, "")
	return g.scopes, nil
}
