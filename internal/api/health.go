package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"reflect"
	"sync"

	"github.com/picket/picket/fence"
)

// health answers /healthz and /readyz.
type health struct {
	Status string `json:"status" enum:"ok,ready"`
}

// publicRoutes need no identity, and answer on a standby too.
func (a *API) publicRoutes() []*route {
	document := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(describeRoutes(a.routes, a.config.Version)) })
	routes := []*route{
		{id: "healthz", path: "/healthz", summary: "Whether the process is up", reply: reflect.TypeFor[health](),
			serve: func(c *call) error { return c.reply(health{"ok"}, nil) }},
		{id: "readyz", path: "/readyz", summary: "Whether this server can hand out grants", reply: reflect.TypeFor[health](),
			serve: func(c *call) error { return c.reply(health{"ready"}, a.ready()) }},
		{id: "metrics", path: "/metrics", summary: "Prometheus metrics", replyType: "text/plain",
			serve: func(c *call) error { a.metrics.handler.ServeHTTP(c.w, c.r); return nil }},
		{id: "openapi", path: "/openapi.json", summary: "This document", reply: reflect.TypeFor[any](),
			serve: func(c *call) error { return c.reply(document()) }},
	}
	for _, r := range routes {
		r.method, r.public = http.MethodGet, true
	}
	return routes
}

// ready returns why the server is not. It answers strangers, so it leaves
// addresses and names to /v1/status.
func (a *API) ready() error {
	s, err := a.active()
	if err != nil {
		return err
	}
	switch status := s.Health(); {
	case status.Seal != nil:
		return fence.Errorf(fence.ReceiverSealed, "The ledger is sealed (%s) until it is admitted. See: picket status", status.Seal.Cause)
	case status.Ready:
		return nil
	case status.WitnessError != "":
		return fence.Errorf(fence.Unavailable, "The witness is out of reach, so no grant opens and holds are partial. See: picket status")
	default:
		return fence.Errorf(fence.Unavailable, "%s", cmp.Or(status.Detail, "The server is not ready."))
	}
}
