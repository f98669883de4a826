package testserver

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/picket/picket/wire"
)

// Receiver is an endpoint for notifications, on loopback.
type Receiver struct {
	URL string
	// Status is what it answers. It keeps only the messages that it answers with 200.
	Status atomic.Int32
	// Refused counts the others.
	Refused atomic.Int32

	mu    sync.Mutex
	taken []Delivery
}

// Delivery is one request that a [Receiver] took.
type Delivery struct {
	Header http.Header
	Body   []byte
}

// NewReceiver starts a receiver that takes every message. Its URL has a path that tests can treat as a secret.
func NewReceiver(t testing.TB) *Receiver {
	r := &Receiver{}
	r.Status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if status := r.Status.Load(); status != http.StatusOK && request.URL.Path != "/moved" {
			r.Refused.Add(1)
			w.Header().Set("Location", "/moved")
			w.WriteHeader(int(status))
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.taken = append(r.taken, Delivery{request.Header, body})
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL + "/private-path"
	return r
}

// Taken returns the deliveries so far.
func (r *Receiver) Taken() []Delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.taken)
}

// Messages waits for count deliveries, and returns them all. The Standard Webhooks library must verify each under secret.
func (r *Receiver) Messages(t testing.TB, secret string, count int) (messages []wire.Message) {
	t.Helper()
	Eventually(t, "messages to arrive", func() bool { return len(r.Taken()) >= count })
	verifier, err := webhooks.NewWebhook(secret)
	Check(t, err)
	for _, d := range r.Taken() {
		var m wire.Message
		Check(t, verifier.Verify(d.Body, d.Header))
		Check(t, json.Unmarshal(d.Body, &m))
		messages = append(messages, m)
	}
	return messages
}
