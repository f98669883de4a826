package server

import (
	"context"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/config"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Config exports the targets, protections, policies and notifications, without their secrets.
func (s *Server) Config(ctx context.Context, id auth.Identity) (wire.ConfigExport, error) {
	have, err := read(s, ctx, id, func(st *step) (authority.Setup, error) { return st.Setup(id, "export") })
	if err != nil {
		return wire.ConfigExport{}, err
	}
	return config.Export(have, s.cfg.Drivers), nil
}

// PlanConfig compares a configuration with the installation, and changes nothing.
func (s *Server) PlanConfig(ctx context.Context, id auth.Identity, want wire.Config) (wire.ConfigPlan, error) {
	have, err := read(s, ctx, id, func(st *step) (authority.Setup, error) { return st.Setup(id, "apply") })
	if err != nil {
		return wire.ConfigPlan{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, protectTimeout)
	defer cancel()
	return config.Plan(ctx, configHost{s}, have, want)
}

// configHost implements [config.Host].
type configHost struct{ s *Server }

func (h configHost) Resolve(source wire.TargetSource) (target.Driver, string, error) {
	return h.s.resolve(source)
}

func (configHost) Notification(req wire.NotificationRequest, old authority.Notification) (authority.Notification, error) {
	n, _, err := planNotification(req, old)
	return n, err
}

func (h configHost) Look(ctx context.Context, req wire.TargetRequest, look func(context.Context, target.Target) error) error {
	if req.TargetSource == (wire.TargetSource{}) {
		t, err := h.s.runners.target(req.Name)
		if err != nil {
			return err
		}
		return look(ctx, t)
	}
	driver, t, _, err := h.s.openSource(req.TargetSource, "")
	if err != nil {
		return err
	}
	defer t.Close()
	if _, err := checkApply(ctx, driver, t, req.Apply); err != nil {
		return err
	}
	if previewer, ok := t.(target.Previewer); ok {
		return previewer.Preview(ctx, target.Owner{Ledger: h.s.ledgerID, Name: req.Name}, func(ctx context.Context) error { return look(ctx, t) })
	}
	return look(ctx, t)
}
