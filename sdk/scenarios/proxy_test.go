package scenarios

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// proxy stands before the server, keeps a record of requests, and fails as it is told.
type proxy struct {
	url     string
	forward http.Handler

	mu       sync.Mutex
	fault    *fault
	attempts []*attempt
	effect   wire.EffectRequest // the last that was begun
}

type fault struct {
	route, mode string
	left        int // negative: until healed
	healed      chan struct{}
	first, last time.Time // of the attempts that it met
}

type attempt struct {
	route, request string // request is its id or key
	answered       bool   // by the server, whatever became of the reply
}

func startProxy(t *testing.T, server string) *proxy {
	target, err := url.Parse(server)
	must(t, err)
	p := &proxy{forward: &httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}}
	listener := httptest.NewServer(p)
	t.Cleanup(func() {
		p.heal()
		listener.CloseClientConnections()
		listener.Close()
	})
	p.url = listener.URL
	return p
}

func (p *proxy) fail(route, mode string, times int) {
	p.heal()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = &fault{route: route, mode: mode, left: cmp.Or(times, -1), healed: make(chan struct{})}
}

func (p *proxy) heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.fault != nil {
		close(p.fault.healed)
		p.fault = nil
	}
}

// count says how many attempts a route saw, how many were answered, and for how many requests.
func (p *proxy) count(route string) (attempts, answered, requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	distinct := map[string]bool{}
	for _, a := range p.attempts {
		if strings.HasPrefix(a.route, route) {
			attempts++
			distinct[a.request] = true
			if a.answered {
				answered++
			}
		}
	}
	return attempts, answered, len(distinct)
}

// outage returns for how long a client has gone on trying under the present fault.
func (p *proxy) outage() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault.last.Sub(p.fault.first)
}

func (p *proxy) lastEffect() wire.EffectRequest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.effect
}

func (p *proxy) record(r *http.Request) (*attempt, fault) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var named wire.AcquireRequest
	_ = json.Unmarshal(body, &named)
	a := &attempt{route: r.URL.Path, request: cmp.Or(r.Header.Get(wire.HeaderKey), named.RequestID)}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.attempts = append(p.attempts, a)
	if a.route == "/v1/effects" {
		_ = json.Unmarshal(body, &p.effect)
	}
	if f := p.fault; f != nil && f.left != 0 && strings.HasPrefix(a.route, f.route) {
		f.left--
		if f.last = time.Now(); f.first.IsZero() {
			f.first = f.last
		}
		return a, *f
	}
	return a, fault{}
}

func rewrite(r *http.Request, change func(fields map[string]any)) {
	fields := map[string]any{}
	_ = json.NewDecoder(r.Body).Decode(&fields)
	change(fields)
	body := toJSON(fields)
	r.Body, r.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a, f := p.record(r)
	switch f.mode {
	case "hang":
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case "stranger":
		_, _ = io.WriteString(w, "{}")
		return
	case "no_request_id": // the first release's answer, word for word
		if a.request != "" {
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode(wire.Problem{Code: fence.Invalid, Detail: `The body has this unknown field "request_id". The fields are scope, grant, key, description.`})
			return
		}
	case "unknown_field": // as a server that is older than a field
		rewrite(r, func(fields map[string]any) { fields["unheard_of"] = true })
	case "unknown_route":
		r.URL.Path += "-unheard-of"
	case "drop_also":
		rewrite(r, func(fields map[string]any) { delete(fields, "also") })
	case "standby":
		w.Header().Set(wire.HeaderStandby, "true")
		w.WriteHeader(http.StatusServiceUnavailable)
		_ = json.NewEncoder(w).Encode(wire.Problem{Code: fence.Unavailable, Detail: "This server stands by.", Retryable: true})
		return
	}
	reply := httptest.NewRecorder()
	p.forward.ServeHTTP(reply, r)
	p.mu.Lock()
	a.answered = true
	p.mu.Unlock()
	switch f.mode {
	case "lose_reply":
		panic(http.ErrAbortHandler)
	case "delay_reply":
		<-f.healed
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w)
}
