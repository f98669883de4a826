package pickettest_test

import (
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

func TestAdvanceEndsALeaseAndARestartDoesNot(t *testing.T) {
	for name, options := range map[string][]pickettest.Option{"running": nil, "frozen": {pickettest.FrozenClock()}} {
		t.Run(name, func(t *testing.T) {
			server := pickettest.Start(t, options...)
			a := server.Worker("agent-a", "drafts")
			lease, err := a.Acquire(t.Context(), "drafts/17", picket.AcquireOptions{TTL: 10 * time.Minute})
			testserver.Check(t, err)
			server.Restart()
			_, err = lease.Put(t.Context(), "drafts/17", 1)
			testserver.Check(t, err)

			server.Advance(time.Hour)
			if _, err := lease.Put(t.Context(), "drafts/17", 2); !errors.Is(err, fence.StaleOrUnknownEpoch) {
				t.Errorf("a write after the lease ran out: %v", err)
			}
			auditor := server.Client(server.CreateToken(wire.TokenRequest{Name: "audit", Roles: []wire.Role{wire.Auditor}}))
			if scope, err := auditor.Scope(t.Context(), "drafts/17"); err != nil || scope.State != wire.Vacant {
				t.Errorf("the scope: %+v, %v", scope, err)
			}
		})
	}
}

func TestUsersLinkNeitherKubernetesNorEtcd(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	testserver.Check(t, err)
	for _, heavy := range []string{"k8s.io/client-go", "go.etcd.io/"} {
		if strings.Contains(string(out), heavy) {
			t.Errorf("pickettest imports %s", heavy)
		}
	}
}

func TestAWorkerIsInterruptedAtTheChosenStep(t *testing.T) {
	server, ctx := pickettest.Start(t, pickettest.FrozenClock()), t.Context()
	terms := picket.AcquireOptions{TTL: time.Hour}
	bystander, err := server.Worker("other").Acquire(ctx, "stock", terms)
	testserver.Check(t, err)
	for scope, c := range map[string]struct {
		interrupt func(scope string)
		code      fence.Code
	}{
		"held":       {func(scope string) { server.Hold(scope) }, fence.ReceiverHeld},
		"superseded": {func(scope string) { testserver.Check(t, server.Supersede(scope).Err()) }, fence.StaleOrUnknownEpoch},
		"expired":    {server.Expire, fence.StaleOrUnknownEpoch},
	} {
		step := server.AtStep(3, func() { c.interrupt(scope) })
		lease, err := server.Worker("agent").Acquire(ctx, scope, terms)
		written := 0
		for ; err == nil && written < 5; written++ {
			step()
			_, err = lease.Put(ctx, scope, written)
		}
		if written != 3 || !errors.Is(picket.StopReason(err), c.code) {
			t.Errorf("%s: write %d ended with %v", scope, written, err)
		}
	}
	server.Resume("held")
	_, err = server.Worker("agent").Acquire(ctx, "held", terms)
	testserver.Check(t, err)
	_, err = bystander.Put(ctx, "stock", 1)
	testserver.Check(t, err)
}
