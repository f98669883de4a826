package mcp

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket/fence"
)

// Path is where the Streamable HTTP endpoint is.
const Path = "/mcp"

const (
	minSecretBytes = 32
	maxCallers     = 1000
	replyTime      = 2 * time.Minute // beyond the longest call
)

type callerKey struct{}

// gate admits requests to the endpoint, and says whose they are.
type gate struct {
	hosts   []string
	callers map[[sha256.Size]byte]*sdk.Server // by digest, so that a look-up's time says nothing of a secret
	next    http.Handler
}

// Handler serves Streamable HTTP, without sessions. Each line of secrets is one
// caller's bearer token. Hosts are the names, besides localhost and IP addresses,
// by which the server may be reached.
func (s *Server) Handler(secrets string, hosts []string) (http.Handler, error) {
	g := &gate{hosts: append([]string{"localhost"}, hosts...), callers: map[[sha256.Size]byte]*sdk.Server{}}
	for i, line := range strings.Split(secrets, "\n") {
		secret := strings.TrimSpace(line)
		if secret == "" || secret[0] == '#' {
			continue
		}
		digest := sha256.Sum256([]byte(secret))
		switch {
		case len(secret) < minSecretBytes || strings.ContainsFunc(secret, func(r rune) bool { return r <= ' ' || r > '~' }):
			return nil, fence.Errorf(fence.Invalid, "Line %d of the secrets is not %d or more ASCII characters without spaces. Make one with: openssl rand -hex 32", i+1, minSecretBytes)
		case g.callers[digest] != nil:
			return nil, fence.Errorf(fence.Invalid, "Line %d of the secrets repeats an earlier one. Give each caller its own.", i+1)
		case len(g.callers) == maxCallers:
			return nil, fence.Errorf(fence.Invalid, "There are more than %d secrets.", maxCallers)
		}
		g.callers[digest] = s.newCaller("line " + strconv.Itoa(i+1)).tools()
	}
	if len(g.callers) == 0 {
		return nil, fence.Errorf(fence.Invalid, "There is no secret, so nobody could call. Make one with: openssl rand -hex 32")
	}
	g.next = sdk.NewStreamableHTTPHandler(
		func(r *http.Request) *sdk.Server { return r.Context().Value(callerKey{}).(*sdk.Server) },
		&sdk.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxMessageBytes, PropagateRequestCancellation: true,
			DisableLocalhostProtection: true, // the gate checks Host on every address, and knows a proxy's name
		})
	return g, nil
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(replyTime))
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	caller := g.callers[sha256.Sum256([]byte(secret))]
	switch {
	case !g.knows(r.Host):
		http.Error(w, fmt.Sprintf("The Host %.100q is not this server's. To allow a name, give --allow-host.", r.Host), http.StatusForbidden)
	case crossOrigin(r):
		http.Error(w, "Requests from other origins are refused.", http.StatusForbidden)
	case r.URL.Path != Path:
		http.Error(w, "The MCP endpoint is "+Path+".", http.StatusNotFound)
	case caller == nil || !strings.EqualFold(scheme, "Bearer"):
		w.Header().Set("WWW-Authenticate", `Bearer realm="picket mcp"`)
		http.Error(w, "Send Authorization: Bearer SECRET, with a line of the server's --secrets file.", http.StatusUnauthorized)
	default:
		g.next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	}
}

// knows allows any IP address, since DNS rebinding needs a name.
func (g *gate) knows(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return net.ParseIP(name) != nil || slices.ContainsFunc(g.hosts, func(h string) bool { return h != "" && strings.EqualFold(h, name) })
}

func crossOrigin(r *http.Request) bool {
	return slices.ContainsFunc(r.Header.Values("Origin"), func(origin string) bool {
		u, err := url.Parse(origin)
		return err != nil || !strings.EqualFold(u.Host, r.Host)
	})
}
