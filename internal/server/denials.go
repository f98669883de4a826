package server

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

// RecordDenials takes what a cluster's audit log says that the fence refused.
// It drops what concerns no protection of this target.
func (s *Server) RecordDenials(ctx context.Context, id auth.Identity, name string, denials []denial.Denial) error {
	return s.do(ctx, ordinary, func(st *step) error {
		view, err := st.TargetFor(id, "audit log", name, wire.Auditor)
		if err != nil {
			return err
		}
		if view.Kind != wire.Kubernetes {
			return fence.Errorf(fence.Invalid, "%s is a %s target; only a cluster sends an audit log.", name, view.Kind)
		}
		byPolicy := map[string]wire.Protection{}
		for _, p := range view.Protections {
			byPolicy[denial.PolicyName(p.Resource)] = p
		}
		for _, d := range denials {
			if p, ok := byPolicy[d.Policy]; ok {
				st.TargetRejected(name, target.Rejection{Code: d.Code, Epoch: d.Epoch, Scope: fence.Scope(p.Scope),
					Login: d.User, Resource: p.Resource, Count: 1, Observed: d.Observed})
			}
		}
		return nil
	})
}
