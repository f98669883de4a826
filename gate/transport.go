package gate

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// Transport returns a worker's transport, which sends the grant to the named services and to no
// others. A service is a scheme, a host and a port, as in "https://billing.internal". Once a redirect
// has led to another, the grant is no longer sent. If base is nil it is [http.DefaultTransport].
//
// A service's rejection of the grant becomes an error that matches [picket.ErrFenced].
func Transport(base http.RoundTripper, grant fence.Grant, services ...string) (http.RoundTripper, error) {
	if len(services) == 0 {
		return nil, fence.Errorf(fence.Invalid, "Name the services that may see the grant, such as https://billing.internal.")
	}
	t := &transport{base: cmp.Or(base, http.DefaultTransport), grant: func() string { return string(grant) }}
	for i, service := range services {
		u, err := url.Parse(service)
		if err != nil || defaultPorts[u.Scheme] == "" || u.Host == "" || strings.ContainsAny(service, "@?#*") || (u.Path != "" && u.Path != "/") {
			// The text is not repeated, since it may hold a password.
			return nil, fence.Errorf(fence.Invalid, "Service %d is not of the form https://HOST or http://HOST:PORT, with no path, user or wildcard.", i+1)
		}
		t.services = append(t.services, origin(u))
	}
	return t, nil
}

type transport struct {
	base     http.RoundTripper
	grant    func() string // a closure, where no formatting verb finds it
	services []string
}

func origin(u *url.URL) string {
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// mayShow reports whether a request is for a named service, as was each that redirected to it.
func (t *transport) mayShow(r *http.Request) bool {
	service := origin(r.URL)
	for r.Response != nil {
		if r = r.Response.Request; r == nil || origin(r.URL) != service {
			return false
		}
	}
	return slices.Contains(t.services, service)
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if !t.mayShow(r) {
		return t.base.RoundTrip(r)
	}
	// The client builds a redirect from the request that it has, so the grant goes on a copy.
	granted := r.Clone(r.Context())
	granted.Header.Set(wire.HeaderGrant, t.grant())
	response, err := t.base.RoundTrip(granted)
	if err != nil {
		return nil, err
	}
	response.Request = r
	code := fence.Code(response.Header.Get(HeaderRefusal))
	if !code.Fenced() {
		return response, nil
	}
	defer response.Body.Close()
	problem := wire.Problem{Detail: "The service rejected the grant. Stop this work."}
	_ = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&problem) // the reply to a HEAD has no body
	return nil, &picket.Error{Code: code, Detail: problem.Detail}
}
