package drill

import (
	"context"
	"errors"
	"fmt"

	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/kubernetes"
	"github.com/picket/picket/wire"
)

// configMap is a scratch ConfigMap in the user's cluster.
type configMap struct {
	*kubernetes.Scratch
	scope string
}

func openKubernetes(ctx context.Context, s Scratch) (receiver, error) {
	status, err := s.Admin.Status(ctx)
	if err != nil {
		return nil, err
	}
	scratch, err := kubernetes.OpenScratch(ctx, s.URL, target.Owner{Ledger: status.Ledger, Name: s.Target}, "picket-drill-"+s.ID, s.Scope)
	if err != nil {
		return nil, fmt.Errorf("%w; give an administrator's kubeconfig with --target-url 'kubernetes://?kubeconfig=FILE'", err)
	}
	return &configMap{Scratch: scratch, scope: string(s.Scope)}, nil
}

func (c *configMap) String() string { return c.Resource() + " with its admission policy and role" }

func (c *configMap) Create(ctx context.Context) (*wire.ProtectRequest, error) {
	return &wire.ProtectRequest{Resource: c.Resource(), Scope: c.scope}, c.Scratch.Create(ctx)
}

func (c *configMap) Write(ctx context.Context, w Worker, value string) error {
	if w.Credential == nil {
		return errors.New("the server gave no credential for this cluster")
	}
	return c.Scratch.Write(ctx, *w.Credential, value)
}

func (c *configMap) Detours(stale Worker) []detour {
	var detours []detour
	for _, d := range c.Scratch.Detours(*stale.Credential) {
		detours = append(detours, detour{d.Name, d.Try})
	}
	return detours
}

func (c *configMap) Obstruct(ctx context.Context, _ Worker) (func(context.Context) error, error) {
	return c.Guard, c.Unbind(ctx)
}

func (c *configMap) Copy(context.Context) (store, error) {
	return nil, notRun("a drill cannot restore a cluster's etcd. A restored cluster is not closed by itself: " +
		"the grants in the copy work until Picket sees it and seals it")
}
