package api

import (
	"encoding/json"
	"net/http"
	"reflect"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

// maxAuditEvents is well above the 400 that an API server sends at once by default.
const maxAuditEvents = 5000

type auditLogQuery struct {
	Timeout string `query:"timeout" doc:"The API server adds this; it is ignored"`
}

// auditLogRoute takes a Kubernetes API server's audit webhook. That format is
// not Picket's, so unknown fields are ignored.
func auditLogRoute() *route {
	return &route{id: "audit-log", method: http.MethodPost, path: "/v1/targets/{name}/audit-log",
		summary: "Record the denials in a Kubernetes audit.k8s.io/v1 EventList", maxBody: wire.MaxBatchBytes,
		query: reflect.TypeFor[auditLogQuery](), request: reflect.TypeFor[map[string]any](), reply: reflect.TypeFor[struct{}](), serve: serveAuditLog}
}

func serveAuditLog(c *call) error {
	if err := c.parseQuery(&auditLogQuery{}); err != nil {
		return err
	}
	body, err := c.readBody()
	if err != nil {
		return err
	}
	var list struct {
		Kind string `json:"kind"`
		// An array, so that no body can allocate more; one item over shows that there are too many.
		Items [maxAuditEvents + 1]*denial.AuditEvent `json:"items"`
	}
	if json.Unmarshal(body, &list) != nil || list.Kind != "EventList" {
		return fence.Errorf(fence.Invalid, "The body must be an audit.k8s.io/v1 EventList in JSON.")
	}
	if list.Items[maxAuditEvents] != nil {
		return fence.Errorf(fence.TooLarge, "items has more than %d events. Lower --audit-webhook-batch-max-size.", maxAuditEvents)
	}
	var denials []denial.Denial
	for _, event := range list.Items {
		if event != nil {
			denials = append(denials, event.Denials()...)
		}
	}
	return c.reply(struct{}{}, c.server.RecordDenials(c.r.Context(), c.id, c.name, denials))
}
