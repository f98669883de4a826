package kubernetes

import (
	"cmp"
	"fmt"
	"sync"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/internal/target/targettest"
	"github.com/picket/picket/wire"
)

// A cluster cannot tell a restart or a restore, and has no clock, so the suite
// skips those; restore_test.go shows what happens instead.
func TestSuite(t *testing.T) {
	t.Parallel()
	targettest.Run(t, func(t *testing.T) targettest.Harness {
		t.Parallel()
		s := newSite(t)
		pauser := sync.OnceValue(s.pauser)
		write := func(w targettest.Write) error {
			token := cmp.Or(w.Credential, &wire.Credential{Token: s.AdminToken}).Token
			if w.Request != nil {
				return s.try(token, w.Request.Method, s.path("configmaps", w.Resource.Name), w.Request.ContentType, w.Request.Body)
			}
			return s.set(token, w.Resource.Name, w.Value)
		}
		return targettest.Harness{
			Driver: Driver, URL: s.url(s.Kubeconfig), Observe: true,
			Create: func(t *testing.T, name string, scope fence.Scope) wire.Protection {
				s.Admin(t, "POST", s.path("configmaps", ""), fmt.Sprintf("{metadata: {name: %s}, data: {retention: %s}}", name, targettest.Initial))
				return wire.Protection{Resource: "cm/" + s.ns + "/" + name, Scope: string(scope)}
			},
			Write: func(_ *testing.T, w targettest.Write) (bool, error) { err := write(w); return err == nil, err },
			Read:  func(_ *testing.T, r targettest.Resource) string { return s.retention(r.Name) },
			Break: func(t *testing.T, r targettest.Resource) {
				s.Admin(t, "DELETE", admissionPath+bindings+"/"+denial.PolicyName(r.Protection.Resource), "")
			},
			Pause: func(_ *testing.T, w targettest.Write) func() error { return pauser()(func() error { return write(w) }) },
			Request: func(_ *testing.T, r targettest.Resource, value string) fence.Request {
				return changeRequest(r.Protection.Resource, "/data/retention", targettest.Initial, value)
			},
		}
	})
}
