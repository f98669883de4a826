package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func startTemporal(t *testing.T) (c client.Client) {
	if testing.Short() {
		t.Skip("starts a Temporal server")
	}
	port := strconv.Itoa(testserver.FreePort(t))
	cmd := exec.Command(testserver.Program(t, "temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	server := testserver.Run(t, cmd)
	testserver.Check(t, server.Await(func() bool {
		if !strings.Contains(server.Output(), ":"+port) {
			return false
		}
		var err error
		c, err = dial(t.Context(), "127.0.0.1:"+port)
		return err == nil
	}))
	t.Cleanup(c.Close)
	return c
}

func TestExample(t *testing.T) {
	c, server := startTemporal(t), pickettest.Start(t)
	worker, admin := server.Worker("reporter"), server.Admin()
	ctx, cancel := context.WithTimeout(t.Context(), 2*testserver.Patience)
	defer cancel()

	t.Run("a fenced attempt is not retried", func(t *testing.T) {
		var attempts atomic.Int32
		a := &Activities{Picket: worker, Ended: func(int32, error) { attempts.Add(1) }, Compose: func(*picket.Lease, int32) string {
			if _, err := admin.Hold(ctx, wire.HoldRequest{Scope: "held", Reason: "test"}); err != nil {
				t.Error(err)
			}
			return "late"
		}}
		_, err := publish(ctx, c, a, Report{Path: "held", Timeout: testserver.Patience})
		failure, ok := errors.AsType[*temporal.ApplicationError](err)
		if !ok || !failure.NonRetryable() || failure.Type() != string(fence.ReceiverHeld) || attempts.Load() != 1 {
			t.Errorf("after %d attempts: %v", attempts.Load(), err)
		}
	})

	t.Run("only the retry commits", func(t *testing.T) {
		var out strings.Builder
		finished := make(chan error, 1)
		go func() { finished <- demo(ctx, c, worker, &out) }()
		var granted time.Time
		testserver.Eventually(t, "a renewal by the first attempt", func() bool {
			state, err := admin.Scope(ctx, "reports/q3")
			if err != nil || state.Holder == nil || state.Holder.Attempt != 1 {
				return false
			}
			if granted.IsZero() {
				granted = state.Holder.ExpiresAt
			}
			return state.Holder.ExpiresAt.Sub(granted) > time.Second
		})
		testserver.Check(t, <-finished)
		page, err := os.ReadFile("README.md")
		testserver.Check(t, err)
		if !strings.Contains(string(page), "```text\n"+out.String()+"```") {
			t.Errorf("the page does not show what it printed:\n%s", &out)
		}
	})
}
