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
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const scratchNamespace = "default"

// Scratch is a ConfigMap that holds one value, for a drill. It applies its own
// manifests with the operator's kubeconfig, as a team that uses GitOps would.
type Scratch struct {
	target *Target
	object protected
}

// OpenScratch checks that url leads to owner's cluster, and creates nothing.
func OpenScratch(ctx context.Context, url string, owner target.Owner, name string, scope fence.Scope) (*Scratch, error) {
	a, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	s := &Scratch{target: newTarget(a)}
	found, err := s.target.load(ctx)
	if err == nil && found.owner() != owner {
		err = fmt.Errorf("%s is not the cluster of target %s", url, owner.Name)
	}
	if err == nil {
		s.object, err = s.target.resolve(ctx, wire.Protection{Resource: "configmap/" + scratchNamespace + "/" + name, Scope: string(scope)})
	}
	if err != nil {
		s.target.disconnect()
		return nil, err
	}
	return s, nil
}

// Resource names the ConfigMap.
func (s *Scratch) Resource() string { return s.object.Resource }

func (s *Scratch) collection() string { return strings.TrimSuffix(s.object.path(), "/"+s.object.Name) }

// Create makes the ConfigMap and its manifests.
func (s *Scratch) Create(ctx context.Context) error {
	if err := s.target.post(ctx, s.collection(), tree{"metadata": tree{"name": s.object.Name}}, nil); err != nil {
		return fmt.Errorf("creating %s: %w", s.Resource(), err)
	}
	return s.Guard(ctx)
}

// Guard applies the manifests, and waits until they bite.
func (s *Scratch) Guard(ctx context.Context) error {
	return (&work{Target: s.target, p: s.object}).install(ctx)
}

// Unbind deletes the policy's binding, which leaves the ConfigMap unguarded.
func (s *Scratch) Unbind(ctx context.Context) error {
	return s.target.remove(ctx, s.target.guardManifests(s.object)[1])
}

// Withdraw deletes the manifests.
func (s *Scratch) Withdraw(ctx context.Context) error { return s.target.withdraw(ctx, s.object) }

// Remove deletes whatever was made, once the API server has dropped the policy.
func (s *Scratch) Remove(ctx context.Context) error {
	defer s.target.disconnect()
	if live, err := s.target.read(ctx, s.object); err != nil || live == nil {
		return errors.Join(err, s.Withdraw(ctx)) // with no right to delete, there would be nothing to wait for
	}
	if err := s.Withdraw(ctx); err != nil {
		return err
	}
	return await(ctx, biteTimeout, func() error { return s.target.delete(ctx, s.object.path(), nil) })
}

// Read returns the value.
func (s *Scratch) Read(ctx context.Context) (string, error) {
	var stored configMap
	err := s.target.get(ctx, s.object.path(), &stored)
	if apierrors.IsNotFound(err) {
		return "the object is gone", nil
	}
	return stored.Data["value"], err
}

// Write patches the value with a grant's credential.
func (s *Scratch) Write(ctx context.Context, as wire.Credential, value string) error {
	return s.send(ctx, &as, call{method: http.MethodPatch, path: s.object.path(), contentType: mergePatch, body: tree{"data": tree{"value": value}}})
}

// Detour is another way to change the ConfigMap. A refusal carries its [fence.Code].
type Detour struct {
	Name string
	Try  func(context.Context) error
}

// Detours lists what a worker with an ended grant's credential could try.
func (s *Scratch) Detours(stale wire.Credential) []Detour {
	path, data := s.object.path(), tree{"value": "detour"}
	whole := tree{"apiVersion": "v1", "kind": "ConfigMap", "metadata": tree{"name": s.object.Name}, "data": data}
	reopen := tree{"metadata": tree{"annotations": tree{stateMark: wire.Open}}, "data": data}
	detour := func(name string, as *wire.Credential, c call) Detour {
		return Detour{name, func(ctx context.Context) error { return s.send(ctx, as, c) }}
	}
	return []Detour{
		detour("a replace", &stale, call{method: http.MethodPut, path: path, body: whole}),
		detour("a server-side apply", &stale, call{method: http.MethodPatch, path: path, contentType: "application/apply-patch+yaml", body: whole,
			query: map[string][]string{"fieldManager": {"drill"}, "force": {"true"}}}),
		detour("a patch of the fence's annotations", &stale, call{method: http.MethodPatch, path: path, contentType: mergePatch, body: reopen,
			query: map[string][]string{"fieldManager": {fenceManager}}}),
		detour("a delete", &stale, call{method: http.MethodDelete, path: path}),
		detour("a delete of the collection", &stale, call{method: http.MethodDelete, path: s.collection(),
			query: map[string][]string{"fieldSelector": {"metadata.name=" + s.object.Name}}}),
		detour("a patch with the operator's own kubeconfig", nil, call{method: http.MethodPatch, path: path, contentType: mergePatch, body: tree{"data": data}}),
	}
}

// send goes by the operator's route to the cluster, since a worker's may not start from here.
func (s *Scratch) send(ctx context.Context, as *wire.Credential, c call) error {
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
