//go:build unix

package e2e

import (
	"net/http"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAProposalReachesAWebhookAlthoughTheServerWasKilled(t *testing.T) {
	slow(t)
	// propose leaves a message waiting at a receiver that is down.
	propose := func(t *testing.T, s *site) (*testserver.Receiver, string) {
		receiver := testserver.NewReceiver(t)
		receiver.Status.Store(http.StatusServiceUnavailable)
		var added wire.Notification
		s.JSON(t, &added, "notify", "add", "merchants", receiver.URL)
		_, err := s.worker.Propose(t.Context(), wire.ProposalRequest{
			Action: "restock", Scope: "stock/17", Reason: "it is low",
			Request: fence.Request{Method: "PUT", Path: "stock/17", ContentType: wire.JSON, Body: `{"quantity": 4711}`},
		})
		testserver.Check(t, err)
		testserver.Eventually(t, "the failure to show", func() bool { return s.status().NotificationsFailing == 1 })
		out, _ := s.Expect(t, 0, "status")
		testserver.Contains(t, out, "1 notification FAILING")
		s.Kill()
		receiver.Status.Store(http.StatusOK)
		testserver.Omits(t, s.Process.Output(), added.Secret, "private-path")
		return receiver, added.Secret
	}
	arrives := func(t *testing.T, s *site, receiver *testserver.Receiver, secret string) {
		m := receiver.Messages(t, secret, 1)[0]
		e := m.Data.Events[0]
		testserver.Equal(t, "the message", [...]string{m.Type, e.Subject, e.Actor, e.Reason}, [...]string{"proposed", "restock", "agent-a", "it is low"})
		testserver.Equal(t, "its link", m.Data.Link, s.URL+"/console/#/action?name=restock")
		testserver.Omits(t, string(receiver.Taken()[0].Body), "quantity")
	}
	t.Run("restart", func(t *testing.T) {
		s := newSite(t, "")
		receiver, secret := propose(t, s)
		s.Start(t, "--admit", "manual")
		arrives(t, s, receiver, secret)
		testserver.Equal(t, "what the sealed server sent next", receiver.Messages(t, secret, 2)[1].Type, wire.EventSealed)
	})
	t.Run("failover", func(t *testing.T) {
		s := newCluster(t).active(nil)
		receiver, secret := propose(t, s)
		arrives(t, s, receiver, secret)
	})
}
