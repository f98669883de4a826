package server_test

import (
	"errors"
	"os"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/wire"
)

func TestServerSealedFromItsStartRejectsWritesOutright(t *testing.T) {
	s := daemontest.Start(t, daemontest.Options{})
	worker := s.Worker("a")
	lease, err := worker.AcquireGrant(t.Context(), wire.AcquireRequest{Scope: "drafts/17", TTLMs: wire.MaxTTL.Milliseconds()})
	if err != nil {
		t.Fatal(err)
	}
	write := wire.Write{Method: "PUT", Path: "drafts/17", ContentType: wire.JSON, Body: "{}", Grant: lease.Grant}
	if _, err := worker.Write(t.Context(), write); err != nil {
		t.Fatal(err)
	}
	s.Stop()
	if err := os.Remove(s.Witness); err != nil {
		t.Fatal(err)
	}
	s.Start()
	if _, err := worker.Write(t.Context(), write); !errors.Is(err, fence.ReceiverSealed) || errors.Is(err, picket.ErrOutcomeUnknown) {
		t.Errorf("a write: %v", err)
	}
	if results, err := worker.Batch(t.Context(), []wire.Write{write}); err != nil || !errors.Is(results[0].Err, fence.ReceiverSealed) {
		t.Errorf("a batch: %+v, %v", results, err)
	}
}
