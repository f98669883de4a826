package picket

import (
	"context"
	"net/http"

	"github.com/picket/picket/wire"
)

// SetNotification adds a notification or replaces its settings. A secret in the reply cannot be had again.
func (c *Client) SetNotification(ctx context.Context, request wire.NotificationRequest) (wire.Notification, error) {
	return do[wire.Notification](ctx, c, decide("/v1/notifications"), request)
}

// Notifications lists the notifications, without their secrets.
func (c *Client) Notifications(ctx context.Context) (wire.NotificationList, error) {
	return get[wire.NotificationList](ctx, c, "/v1/notifications")
}

// TestNotification has the server send a test message. The reply's state says whether it arrived.
func (c *Client) TestNotification(ctx context.Context, name string) (wire.Notification, error) {
	return named[wire.Notification](ctx, c, decide("/v1/notifications/{name}/test"), name, struct{}{})
}

// RemoveNotification removes a notification, with the events that wait for it.
func (c *Client) RemoveNotification(ctx context.Context, name string) (wire.Notification, error) {
	return named[wire.Notification](ctx, c, &call{method: http.MethodDelete, path: "/v1/notifications/{name}", extra: wire.SettleTime}, name, nil)
}

// ExportConfig returns the targets, protections, policies and notifications, without their secrets.
func (c *Client) ExportConfig(ctx context.Context) (wire.ConfigExport, error) {
	return get[wire.ConfigExport](ctx, c, "/v1/config")
}

// PlanConfig compares a configuration with the installation, and changes nothing.
func (c *Client) PlanConfig(ctx context.Context, config wire.Config) (wire.ConfigPlan, error) {
	return do[wire.ConfigPlan](ctx, c, &call{path: "/v1/config/plan", repeatable: true, extra: longWork}, config)
}
