// Package kubernetes fences named objects in a cluster.
//
// The fence is a set of annotations on the protected object. An admission
// policy checks them in the object that a request replaces, and the API server
// commits only if that object is still the stored one. So once a close is
// stored, no request under the old grant commits, however long it was paused.
// The credential is the grant: each grant has a service account of its own.
//
// The position, the open grants and the fence that each object should carry are
// in one ConfigMap, and an install commits by swapping it. Picket then rewrites
// each object's annotations; an object where that fails is an obstacle until a
// later call succeeds. Each fence has a version that is never used twice, and a
// write of it names the version that it replaces. So a delayed write that would
// open an object fails once a later one has closed it.
//
// A cluster cannot tell that it was restored. It shows a position that is
// behind, and until the authority seals it, the restored grants work again.
package kubernetes

import (
	"cmp"
	"net/url"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Driver opens kubernetes://?kubeconfig=FILE and kubernetes://in-cluster.
var Driver = target.Driver{
	Kind:        wire.Kubernetes,
	Schemes:     []string{wire.Kubernetes},
	Open:        open,
	Redact:      redact,
	Absolute:    absolute,
	SetupScript: setupScript,
}

// Target is a connection to one cluster.
type Target struct {
	address
	now func() time.Time

	mu     sync.Mutex
	client *client
	// turn counts polls, which take the objects in rotation.
	turn int
	// troubles says, for an object, why the last attempt to read or fence it failed.
	troubles map[string]string
	guards   map[string]guard
	// accounts says when each grant's account was last given a token, or else first seen.
	accounts map[string]time.Time
	listedAt time.Time
}

var _ interface {
	target.Approver
	target.Comparer
	target.Issuer
	target.Pruner
	target.Scripter
	target.Sender
} = (*Target)(nil)

func open(text string) (target.Target, error) {
	a, err := parseAddress(text)
	if err != nil {
		return nil, err
	}
	return newTarget(a), nil
}

func newTarget(a address) *Target {
	return &Target{address: a, now: time.Now,
		troubles: map[string]string{}, guards: map[string]guard{}, accounts: map[string]time.Time{}}
}

// Close drops idle connections.
func (t *Target) Close() error {
	t.disconnect()
	return nil
}

// address is a parsed URL. With no kubeconfig, Picket runs in the cluster.
type address struct {
	kubeconfig, context string
	// namespace is Picket's own.
	namespace string
	// server, if set, is where workers reach the API server.
	server string
}

const (
	inCluster        = "in-cluster"
	defaultNamespace = "picket"
	urlForms         = "write kubernetes://?kubeconfig=FILE or kubernetes://in-cluster"
)

func parseAddress(text string) (address, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != wire.Kubernetes || u.User != nil || u.Opaque != "" || u.Fragment != "" || strings.Trim(u.Path, "/") != "" {
		return address{}, invalid("the URL is not that of a cluster; %s", urlForms)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return address{}, invalid("the URL's parameters are malformed; %s", urlForms)
	}
	var a address
	fields := map[string]*string{"kubeconfig": &a.kubeconfig, "context": &a.context, "namespace": &a.namespace, "server": &a.server}
	for name, values := range query {
		if fields[name] == nil {
			return address{}, invalid("the URL has the parameter %.40q; the known ones are kubeconfig, context, namespace and server", name)
		}
		if len(values) != 1 || values[0] == "" {
			return address{}, invalid("the URL's parameter %s needs exactly one value", name)
		}
		*fields[name] = values[0]
	}
	a.namespace = cmp.Or(a.namespace, defaultNamespace)
	fromFile, fromPod := u.Host == "" && a.kubeconfig != "", u.Host == inCluster && a.kubeconfig == "" && a.context == ""
	if !fromFile && !fromPod {
		return address{}, invalid("the URL must name one source of credentials; %s", urlForms)
	}
	return a, a.validate()
}

func (a address) validate() error {
	if len(validation.IsDNS1123Label(a.namespace)) > 0 {
		return invalid("namespace %.80q is not a namespace's name: up to 63 lower-case letters, digits and hyphens", a.namespace)
	}
	if a.namespace == "default" || strings.HasPrefix(a.namespace, "kube-") {
		return invalid("namespace %s is shared; Picket needs its own, because every account in it may read the protected objects", a.namespace)
	}
	if u, err := url.Parse(a.server); a.server != "" && (err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil) {
		return invalid("server must be the https:// address at which workers reach the API server")
	}
	return nil
}

// redact keeps a URL that parses, since it has no place for a secret.
func redact(text string) string {
	if _, err := parseAddress(text); err != nil {
		return wire.Kubernetes + "://"
	}
	return text
}

func absolute(text string) (string, error) {
	base, rawQuery, _ := strings.Cut(text, "?")
	query, err := url.ParseQuery(rawQuery)
	if err != nil || query.Get("kubeconfig") == "" {
		return text, nil // Open reports a malformed URL
	}
	path, err := target.AbsolutePath(query.Get("kubeconfig"))
	query.Set("kubeconfig", path)
	return base + "?" + strings.ReplaceAll(query.Encode(), "%2F", "/"), err
}

func invalid(format string, args ...any) error { return fence.Errorf(fence.Invalid, format, args...) }
