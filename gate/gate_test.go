package gate_test

// What every form of a gate must do is tested in sdk/scenarios. These tests are for what only Go's has.

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/internal/gatetest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func TestABadConfigurationIsRefused(t *testing.T) {
	scopeOf := func(*http.Request) (string, error) { return "a", nil }
	for want, config := range map[string]gate.Config{
		"has no target":         {Scope: "a"},
		"scope is empty":        {Target: "t"},
		"takes no value":        {Target: "t", Scope: "a", Path: "/a/{id}"},
		"must fill its segment": {Target: "t", Scope: "a/x{id}"},
		"has {id}":              {Target: "t", Scope: "a/{id}", Path: "/a/{key}"},
		"exactly once":          {Target: "t", Scope: "a/{id}", Path: "/{id}/{id}"},
		"is not of the form":    {Target: "t", Scope: "a/{id}", Path: "/a//{id}"},
		"not both":              {Target: "t", Scope: "a", ScopeOf: scopeOf},
	} {
		_, err := gate.New(config)
		testserver.Is(t, err, fence.Invalid, want)
	}
}

func TestGate(t *testing.T) {
	server := pickettest.Start(t, pickettest.FrozenClock())
	target, worker := gatetest.Add(t, server.Admin(), "billing"), server.Worker("agent")
	start := func(t *testing.T, config gate.Config) *gate.Gate {
		client, err := picket.New(picket.Config{URLs: []string{server.URL}, Token: target.Token, RetryFor: -1})
		testserver.Check(t, err)
		if config.Client, config.Target = client, "billing"; config.ScopeOf == nil {
			config.Scope = "billing/{id}"
		}
		if config.Log == nil {
			config.Log = slog.New(slog.DiscardHandler)
		}
		g, err := gate.New(config)
		testserver.Check(t, err)
		t.Cleanup(func() { _ = g.Close(t.Context()) })
		return g
	}
	post := func(handler http.Handler, path string, grant fence.Grant, user string) *httptest.ResponseRecorder {
		r, w := httptest.NewRequest(http.MethodPost, path, nil), httptest.NewRecorder()
		r.Header.Set(wire.HeaderGrant, string(grant))
		r.Header.Set("User", user)
		handler.ServeHTTP(w, r)
		return w
	}
	nothing := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

	t.Run("a service that knows its caller requires the caller's own grant", func(t *testing.T) {
		handler := start(t, gate.Config{
			ScopeOf:    func(r *http.Request) (string, error) { return "billing/" + fence.Segment(r.FormValue("id")), nil },
			ExecutorOf: func(r *http.Request) string { return r.Header.Get("User") },
		}).Wrap(nothing)
		grant := gatetest.Grant(t, worker, "billing/own")
		for user, want := range map[string]string{"agent": "", "other": "executor_mismatch", "": "executor_mismatch"} {
			testserver.Equal(t, "the refusal of "+user, post(handler, "/?id=own", grant, user).Header().Get(gate.HeaderRefusal), want)
		}
	})

	t.Run("no call is made for a client that has hung up already", func(t *testing.T) {
		gone, hangUp := context.WithCancel(t.Context())
		hangUp()
		r := httptest.NewRequestWithContext(gone, http.MethodPost, "/billing/gone", nil)
		r.Header.Set(wire.HeaderGrant, string(gatetest.Grant(t, worker, "billing/gone")))
		start(t, gate.Config{}).Wrap(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the call was made") })).ServeHTTP(httptest.NewRecorder(), r)
		target.Await(t, "billing/gone", wire.Failed)
	})

	t.Run("a handler that runs out of time is unknown", func(t *testing.T) {
		handler := start(t, gate.Config{Timeout: time.Millisecond}).Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
		post(handler, "/billing/slow", gatetest.Grant(t, worker, "billing/slow"), "")
		testserver.Contains(t, target.Await(t, "billing/slow", wire.Unknown).Detail, "longer than 1ms")
	})

	t.Run("a handler finishes the permit of work that it left running", func(t *testing.T) {
		var permit *gate.Permit
		post(start(t, gate.Config{}).Wrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			permit = gate.PermitOf(r.Context())
			permit.Finish(wire.Unknown, "queued \xff"+strings.Repeat("é", 600))
		})), "/billing/later", gatetest.Grant(t, worker, "billing/later"), "")
		target.Await(t, "billing/later", wire.Unknown)
		target.HoldPartial(t, "billing/later")
		permit.Finish(wire.Done, "")
		target.HoldFull(t, "billing/later")
	})

	t.Run("a fault of the gate is logged, and is no rejection of the worker", func(t *testing.T) {
		var log testserver.Log
		g, grant := start(t, gate.Config{Log: slog.New(slog.NewTextHandler(&log, nil))}), gatetest.Grant(t, worker, "unprotected")
		_, err := g.Begin(t.Context(), gate.Call{Grant: grant, Scope: "unprotected"})
		testserver.Is(t, err, fence.Unavailable, "(forbidden)", "was not made")
		testserver.Contains(t, log.String(), "unprotected")
		testserver.Omits(t, log.String(), grant.Secret())
	})

	t.Run("a report outlasts an outage, and Close waits for it", func(t *testing.T) {
		g := start(t, gate.Config{})
		call := gate.Call{Grant: gatetest.Grant(t, worker, "billing/outage"), Scope: "billing/outage"}
		permit, err := g.Begin(t.Context(), call)
		testserver.Check(t, err)
		server.Stop()
		permit.Finish(wire.Done, "")
		_, err = g.Begin(t.Context(), call)
		testserver.Is(t, err, fence.Unavailable)
		server.Restart()
		ctx, cancel := context.WithTimeout(t.Context(), testserver.Patience)
		defer cancel()
		testserver.Check(t, g.Close(ctx))
		testserver.Equal(t, "unfinished permits", len(target.Permits(t, "billing/outage")), 0)
		_, err = g.Begin(t.Context(), call)
		testserver.Is(t, err, fence.Unavailable, "shutting down")
	})

	t.Run("Close says what it left open, and a successor spares its own calls", func(t *testing.T) {
		grant := gatetest.Grant(t, worker, "billing/restart")
		first := start(t, gate.Config{Instance: "one"})
		_, err := first.Begin(t.Context(), gate.Call{Grant: grant, Scope: "billing/restart/old"})
		testserver.Check(t, err)
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		testserver.Fails(t, first.Close(ended), "finished 1 of its permits")
		_, err = start(t, gate.Config{Instance: "two"}).Begin(t.Context(), gate.Call{Grant: grant, Scope: "billing/restart/replica"})
		testserver.Check(t, err)
		_, err = start(t, gate.Config{Instance: "one"}).Begin(t.Context(), gate.Call{Grant: grant, Scope: "billing/restart/new"})
		testserver.Check(t, err)
		target.Await(t, "billing/restart/old", wire.Unknown)
		target.Await(t, "billing/restart/new", wire.Open)
		target.Await(t, "billing/restart/replica", wire.Open)
	})
}

func TestTransportShowsTheGrantToNamedServicesAlone(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		} else if r.URL.Path == "/held" {
			gate.Refuse(w, fence.Errorf(fence.ReceiverHeld, "An operator said stop."))
		} else {
			_, _ = io.WriteString(w, string(gate.GrantOf(r)))
		}
	})
	named, second, other := httptest.NewServer(echo), httptest.NewServer(echo), httptest.NewServer(echo)
	defer named.Close()
	defer second.Close()
	defer other.Close()
	transport, err := gate.Transport(nil, "7.secret", named.URL, second.URL+"/")
	testserver.Check(t, err)
	for url, want := range map[string]string{
		named.URL: "7.secret", second.URL: "7.secret", named.URL + "?to=/moved": "7.secret",
		other.URL: "", named.URL + "?to=" + other.URL: "", named.URL + "?to=" + second.URL: "", other.URL + "?to=" + named.URL: "",
		named.URL + "?to=" + other.URL + "?to=" + named.URL + "?to=/moved": "",
	} {
		_, got, err := testserver.Fetch(transport, http.MethodPost, url, nil, nil)
		testserver.Check(t, err)
		testserver.Equal(t, url, got, want)
	}
	_, _, err = testserver.Fetch(transport, http.MethodPost, named.URL+"/held", nil, nil)
	testserver.Is(t, err, picket.ErrFenced, "An operator said stop.")

	for _, services := range [][]string{nil, {"billing.internal"}, {"https://*.internal"}, {"https://a/v1"}, {"https://me:hunter2@a"}} {
		if _, err := gate.Transport(nil, "7.secret", services...); !errors.Is(err, fence.Invalid) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", services, err)
		}
	}
}
