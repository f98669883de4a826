package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const scratchNamespace = "default"

// probe is the drill's scratch ConfigMap, which holds one value. It applies its own
// manifests with the operator's kubeconfig, as a team that uses GitOps would.
type probe struct {
	target *Target
	object protected
}

// OpenProbe is the [drill.Opener] for Kubernetes.
func OpenProbe(ctx context.Context, scratch drill.Scratch) (drill.Probe, error) {
	a, err := parseAddress(scratch.URL)
	s := &probe{target: newTarget(a)}
	if err == nil {
		err = s.locate(ctx, scratch)
	}
	if err != nil {
		s.target.disconnect()
		return nil, fmt.Errorf("%w; give an administrator's kubeconfig with --target-url 'kubernetes://?kubeconfig=FILE'", err)
	}
	return s, nil
}

func (s *probe) locate(ctx context.Context, scratch drill.Scratch) error {
	found, err := s.target.load(ctx)
	if err != nil {
		return err
	}
	if found.owner() != scratch.Owner {
		return fmt.Errorf("%s is not the cluster of target %s", scratch.URL, scratch.Target)
	}
	s.object, err = s.target.resolve(ctx, wire.Protection{Resource: "configmap/" + scratchNamespace + "/picket-drill-" + scratch.ID, Scope: string(scratch.Scope)})
	return err
}

func (s *probe) String() string { return s.object.Resource + " with its admission policy and role" }

func (s *probe) collection() string { return strings.TrimSuffix(s.object.path(), "/"+s.object.Name) }

func (s *probe) Create(ctx context.Context) (*wire.ProtectRequest, error) {
	if err := s.target.post(ctx, s.collection(), tree{"metadata": tree{"name": s.object.Name}}, nil); err != nil {
		return nil, fmt.Errorf("creating %s: %w", s.object.Resource, err)
	}
	return &wire.ProtectRequest{Resource: s.object.Resource, Scope: s.object.Scope}, s.install(ctx)
}

// install applies the manifests, and waits until the API server enforces them.
func (s *probe) install(ctx context.Context) error {
	return (&work{Target: s.target, p: s.object}).install(ctx)
}

// Obstruct deletes the policy's binding, which leaves the ConfigMap unguarded.
func (s *probe) Obstruct(ctx context.Context, _ drill.Worker) (func(context.Context) error, error) {
	return s.install, s.target.remove(ctx, s.target.guardManifests(s.object)[1])
}

func (s *probe) Copy(context.Context) (drill.Store, error) {
	return nil, drill.CannotStage("a drill cannot restore a cluster's etcd. A restored cluster is not closed by itself: " +
		"the grants in the copy work until Picket sees it and seals it")
}

// Withdraw deletes the manifests.
func (s *probe) Withdraw(ctx context.Context) error { return s.target.withdraw(ctx, s.object) }

// Remove deletes whatever was made, once the API server has dropped the policy.
func (s *probe) Remove(ctx context.Context) error {
	defer s.target.disconnect()
	if live, err := s.target.read(ctx, s.object); err != nil || live == nil {
		return errors.Join(err, s.Withdraw(ctx)) // without the right to read it, waiting for a delete to pass is of no use
	}
	if err := s.Withdraw(ctx); err != nil {
		return err
	}
	return await(ctx, biteTimeout, func() error { return s.target.delete(ctx, s.object.path(), nil) })
}

func (s *probe) Read(ctx context.Context) (string, error) {
	var stored configMap
	err := s.target.get(ctx, s.object.path(), &stored)
	if apierrors.IsNotFound(err) {
		return "the object is gone", nil
	}
	return stored.Data["value"], err
}

func (s *probe) Write(ctx context.Context, w drill.Worker, value string) error {
	if w.Credential == nil {
		return errors.New("the server gave no credential for this cluster")
	}
	return s.send(ctx, w.Credential, call{method: http.MethodPatch, path: s.object.path(), contentType: mergePatch, body: tree{"data": tree{"value": value}}})
}

func (s *probe) Detours(stale drill.Worker) []drill.Detour {
	path, data := s.object.path(), tree{"value": "detour"}
	whole := tree{"apiVersion": "v1", "kind": "ConfigMap", "metadata": tree{"name": s.object.Name}, "data": data}
	reopen := tree{"metadata": tree{"annotations": tree{stateMark: wire.Open}}, "data": data}
	detour := func(name string, as *wire.Credential, c call) drill.Detour {
		return drill.Detour{Name: name, Try: func(ctx context.Context) error { return s.send(ctx, as, c) }}
	}
	return []drill.Detour{
		detour("a replace", stale.Credential, call{method: http.MethodPut, path: path, body: whole}),
		detour("a server-side apply", stale.Credential, call{method: http.MethodPatch, path: path, contentType: "application/apply-patch+yaml", body: whole,
			query: map[string][]string{"fieldManager": {"drill"}, "force": {"true"}}}),
		detour("a patch of the fence's annotations", stale.Credential, call{method: http.MethodPatch, path: path, contentType: mergePatch, body: reopen,
			query: map[string][]string{"fieldManager": {fenceManager}}}),
		detour("a delete", stale.Credential, call{method: http.MethodDelete, path: path}),
		detour("a delete of the collection", stale.Credential, call{method: http.MethodDelete, path: s.collection(),
			query: map[string][]string{"fieldSelector": {"metadata.name=" + s.object.Name}}}),
		detour("a patch with the operator's own kubeconfig", nil, call{method: http.MethodPatch, path: path, contentType: mergePatch, body: tree{"data": data}}),
	}
}

// send makes a request with a grant's token or, with none, as the operator. It always uses
// the operator's address for the cluster, since the workers' address may not work from this machine.
func (s *probe) send(ctx context.Context, as *wire.Credential, c call) error {
	sender := s.target
	if as != nil {
		api, err := s.target.connect()
		if err != nil {
			return err
		}
		config := rest.AnonymousClientConfig(api.config)
		config.BearerToken = as.Token
		sender = newTarget(s.target.address)
		if sender.client, err = newClient(config); err != nil {
			return err
		}
		defer sender.disconnect()
	}
	err := sender.do(ctx, c)
	if !apierrors.IsForbidden(err) {
		return err
	}
	if d, ok := denial.Find(err.Error()); ok {
		return fence.Errorf(d.Code, "%s", d.Detail)
	}
	return fence.Errorf(fence.Forbidden, "%v", err)
}
