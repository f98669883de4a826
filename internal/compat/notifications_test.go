package compat

import (
	"os"
	"path/filepath"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func notification(source wire.TargetSource) wire.NotificationRequest {
	return wire.NotificationRequest{Name: "pager", TargetSource: source, Kinds: []string{wire.EventPolicyChanged}, Scopes: []string{"notified"}}
}

// fillNotification stores a notification with one event in its backlog. The file with its URL is gone, so nothing is sent.
func (s *session) fillNotification() {
	file := filepath.Join(s.TempDir(), "pager.url")
	write(s.T, []byte(testserver.NewReceiver(s).URL), file)
	s.WebhookSecret = must(s.as("admin").SetNotification(s.Context(), notification(wire.TargetSource{URLFile: file})))(s).Secret
	testserver.Check(s, os.Remove(file))
	must(s.as("admin").SetPolicy(s.Context(), wire.PolicyRequest{Prefix: "notified", Takeover: wire.TakeoverReview}))(s)
}

// notificationWorks checks that the recorded event is delivered, under the recorded secret.
func (s *session) notificationWorks() {
	receiver := testserver.NewReceiver(s)
	must(s.as("admin").SetNotification(s.Context(), notification(wire.TargetSource{URL: receiver.URL})))(s)
	testserver.Equal(s, "the scope of the event that waited", receiver.Messages(s, s.WebhookSecret, 1)[0].Data.Events[0].Scope, "notified")
}
