// Package console serves the operator's web console: static files, sessions,
// and a way for a session to reach the /v1 routes that the pages use.
//
// It decides nothing. Every request is authenticated afresh with the credential
// that signed in, so a session has that identity's powers at most, and ends when
// the credential does. Sessions are kept in memory, and a restart ends them all.
package console

import (
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/wire"
)

// Path is where the console is served.
const Path = "/console/"

const (
	prefix = "/console"
	// headerTime is the server's clock in Unix milliseconds, by which pages count leases down.
	headerTime = "Picket-Time"

	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

// API is the handler of the /v1 routes.
type API interface {
	http.Handler
	Authenticate(*http.Request) (auth.Identity, error)
}

type console struct {
	api      API
	clock    clock.Clock
	sessions *sessions
	origins  *http.CrossOriginProtection
}

// New returns the handler for "/" and everything beneath [Path].
func New(api API, c clock.Clock) http.Handler {
	return &console{api: api, clock: c, sessions: newSessions(c), origins: http.NewCrossOriginProtection()}
}

func (c *console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if err := c.serve(w, r); err != nil {
		refuse(w, err)
	}
}

func (c *console) serve(w http.ResponseWriter, r *http.Request) error {
	if c.origins.Check(r) != nil {
		return fence.Errorf(fence.Forbidden, "The console accepts no request that another site's page made.")
	}
	name, inside := strings.CutPrefix(r.URL.Path, Path)
	switch {
	case !inside:
		http.Redirect(w, r, Path, http.StatusFound)
		return nil
	case strings.HasPrefix(name, "v1/"):
		return c.forward(w, r)
	case name == "session" && r.Method == http.MethodPost:
		return c.signIn(w, r)
	case name == "session" && r.Method == http.MethodDelete:
		return c.signOut(w, r)
	}
	return serveFile(w, r, name)
}

// usedRoutes leaves out what would outlast a session, such as a new token or a backup.
var usedRoutes = regexp.MustCompile(`^(?:` +
	`GET /v1/(?:whoami|status|notifications|scope-list|holds|revisions|events|evidence|changes|undo/[^/]+|(?:scopes|documents|effects|permits|approvals|targets)(?:/.*)?)|` +
	`POST /v1/(?:hold|resume|undo|activate|admit|approvals|(?:approvals|effects|permits)/[^/]+/resolve|approvals/[^/]+/(?:approve|decline|withdraw)|targets/[^/]+/retire))$`)

// forward passes a session's request to the API as its credential's own.
func (c *console) forward(w http.ResponseWriter, r *http.Request) error {
	s, err := c.sessions.find(r)
	if err != nil {
		return err
	}
	r = r.Clone(r.Context())
	r.URL.Path, r.URL.RawPath = strings.TrimPrefix(r.URL.Path, prefix), strings.TrimPrefix(r.URL.RawPath, prefix)
	r.Header.Del("Authorization")
	if s.authorization != "" {
		r.Header.Set("Authorization", s.authorization)
	}
	id, err := c.staff(r)
	if err == nil && id.Name != s.name {
		err = errSignedOut // the browser now shows another certificate
	}
	if errors.Is(err, fence.Unauthenticated) || errors.Is(err, fence.Forbidden) {
		c.sessions.end(s)
		return fence.Errorf(fence.Unauthenticated, "The credential of this session has expired or was revoked.")
	}
	if err != nil {
		return err
	}
	if !usedRoutes.MatchString(r.Method + " " + r.URL.Path) {
		return fence.Errorf(fence.Forbidden, "A console session cannot use this route. Call it with a token, or use the picket command.")
	}
	wall, _ := c.clock.Now()
	w.Header().Set(headerTime, strconv.FormatInt(wall.UnixMilli(), 10))
	c.api.ServeHTTP(w, r)
	return nil
}

// staff authenticates anyone but a worker or a gate.
func (c *console) staff(r *http.Request) (auth.Identity, error) {
	id, err := c.api.Authenticate(r)
	if err == nil && !id.IsStaff() {
		err = fence.Errorf(fence.Forbidden, "%s is a %s, and %[2]ss cannot sign in to the console. "+
			"An admin makes a token for a person with: picket token create NAME --role operator", id.Name, id.Roles[0])
	}
	return id, err
}

// signIn takes the credential as the API does: a bearer token, or else the client certificate.
func (c *console) signIn(w http.ResponseWriter, r *http.Request) error {
	id, err := c.staff(r)
	if err != nil {
		return err
	}
	if old, err := c.sessions.find(r); err == nil {
		c.sessions.end(old)
	}
	secret, key := c.sessions.begin(id.Name, r.Header.Get("Authorization"))
	http.SetCookie(w, cookie(r, secret))
	send(w, http.StatusOK, wire.JSON, struct {
		Identity wire.Identity `json:"identity"`
		Key      string        `json:"key"`
	}{id.Identity, key})
	return nil
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) error {
	s, err := c.sessions.find(r)
	if err != nil {
		return err
	}
	c.sessions.end(s)
	http.SetCookie(w, cookie(r, ""))
	send(w, http.StatusOK, wire.JSON, struct{}{})
	return nil
}

func refuse(w http.ResponseWriter, err error) {
	if fence.CodeOf(err) == "" {
		err = fence.Errorf(fence.Unavailable, "The server could not check the credential. Try again.")
	}
	code := fence.CodeOf(err)
	if code == fence.Unauthenticated {
		w.Header().Set("WWW-Authenticate", `Bearer realm="picket"`)
	}
	send(w, code.Status(), "application/problem+json", wire.Problem{
		Type: "urn:picket:" + string(code), Title: http.StatusText(code.Status()), Status: code.Status(),
		Detail: fence.DetailOf(err), Code: code, Retryable: code.Retryable(),
	})
}

func send(w http.ResponseWriter, status int, contentType string, value any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the browser has gone
}
