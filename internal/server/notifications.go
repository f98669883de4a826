package server

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/notify"
	"github.com/picket/picket/wire"
)

// SetNotification adds a notification or replaces its settings. It returns a signing secret that it makes, this once.
func (s *Server) SetNotification(ctx context.Context, id auth.Identity, req wire.NotificationRequest) (wire.Notification, error) {
	old, err := s.notification(ctx, id, "notify add", req.Name)
	if err != nil && fence.CodeOf(err) != fence.NotFound {
		return wire.Notification{}, err
	}
	n, made, err := planNotification(req, old)
	if err != nil {
		return wire.Notification{}, err
	}
	if _, err := witnessed(s, ctx, id, func(st *step) (any, error) { return nil, st.SetNotification(id, n) }); err != nil {
		return wire.Notification{}, err
	}
	outbox, _ := s.outbox(n.Name)
	view := s.couriers.view(outbox)
	view.Secret = made
	return view, nil
}

// planNotification returns the settings that a request leads to, and the secret if it had to make one.
func planNotification(req wire.NotificationRequest, old authority.Notification) (n authority.Notification, made string, err error) {
	if n, err = authority.ValidNotification(req); err != nil {
		return n, "", err
	}
	// Slack's URL is a secret, which an export would show once it passed for a webhook's.
	if old.Name != "" && n.Format != old.Format && n.Source == (wire.TargetSource{}) {
		return n, "", fence.Errorf(fence.Invalid, "%s has the format %s. Give that, or a URL for the format %s", n.Name, old.Format, n.Format)
	}
	n.Source = cmp.Or(n.Source, old.Source)
	if n.Format == wire.FormatWebhook {
		if n.Secret = cmp.Or(n.Secret, old.Secret); req.NewSecret || n.Secret == (wire.TargetSource{}) {
			made = notify.NewSecret()
			n.Secret = wire.TargetSource{URL: made}
		}
	}
	endpoint, err := endpointOf(n)
	if err != nil {
		return n, "", err
	}
	n.Address = endpoint.Address()
	return n, made, nil
}

// endpointOf reads the URL and the secret afresh, so that a changed file counts from the next message.
func endpointOf(n authority.Notification) (notify.Endpoint, error) {
	url, err := readSource(n.Source)
	var secret string
	if err == nil && n.Format == wire.FormatWebhook {
		secret, err = readSourceOf("secret", n.Secret)
	}
	if err != nil {
		return notify.Endpoint{}, err
	}
	return notify.NewEndpoint(n.Format, url, secret)
}

func (s *Server) notification(ctx context.Context, id auth.Identity, operation, name string) (authority.Notification, error) {
	return read(s, ctx, id, func(st *step) (authority.Notification, error) {
		n, found, err := st.Notification(id, operation, name)
		if err == nil && !found {
			err = authority.NoNotification(name)
		}
		return n, err
	})
}

// RemoveNotification forgets a notification. Its reply counts the events that it will now never receive.
func (s *Server) RemoveNotification(ctx context.Context, id auth.Identity, name string) (wire.Notification, error) {
	removed, err := witnessed(s, ctx, id, func(st *step) (authority.Outbox, error) { return st.RemoveNotification(id, name) })
	return s.couriers.view(removed), err
}

// Notifications lists the notifications, without their secrets.
func (s *Server) Notifications(ctx context.Context, id auth.Identity) (wire.NotificationList, error) {
	outboxes, err := read(s, ctx, id, func(st *step) ([]authority.Outbox, error) { return st.Notifications(id) })
	list := wire.NotificationList{Notifications: []wire.Notification{}}
	for _, o := range outboxes {
		list.Notifications = append(list.Notifications, s.couriers.view(o))
	}
	return list, err
}

// TestNotification sends one test message, past any that wait. The reply's state says whether it arrived.
func (s *Server) TestNotification(ctx context.Context, id auth.Identity, name string, _ struct{}) (wire.Notification, error) {
	n, err := s.notification(ctx, id, "notify test", name)
	if err != nil {
		return wire.Notification{}, err
	}
	endpoint, err := endpointOf(n)
	if err == nil {
		err = endpoint.Send(ctx, "msg_"+rand.Text(), notify.Compose(s.ledgerID, n.Console, map[string]int64{wire.MessageTest: 1}, nil))
	}
	outbox, _ := s.outbox(name)
	view := s.couriers.view(outbox)
	if view.State, view.Detail = wire.Ready, ""; err != nil {
		view.State, view.Detail = wire.Failing, fence.DetailOf(err)
	}
	return view, nil
}
