package server_test

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// addLetters adds the target shop, with the tables a, b, c and d.
func (r *rig) addLetters() *sql.DB {
	db, shop := newShop(r.t)
	must(db.Exec(`CREATE TABLE a (id); CREATE TABLE b (id); CREATE TABLE c (id); CREATE TABLE d (id)`))(r.t)
	must(r.AddTarget(r.ctx, r.op, shop))(r.t)
	return db
}

func protecting(tables ...string) (changes wire.ProtectionChanges) {
	for _, table := range tables {
		changes.Protect = append(changes.Protect, wire.ProtectRequest{Resource: table, Scope: table})
	}
	return changes
}

func (r *rig) changeShop(changes wire.ProtectionChanges) error {
	return refused(r.ChangeProtections(r.ctx, r.op, "shop", changes))
}

// interrupt leaves a change announced and not made, as a crash in the middle does.
func (r *rig) interrupt(changes wire.ProtectionChanges) {
	resume := r.witness.stall()
	defer resume()
	announced, result := len(r.events(wire.EventProtectionChanged)), make(chan error, 1)
	go func() { result <- r.changeShop(changes) }()
	testserver.Eventually(r.t, "the announcement", func() bool { return len(r.events(wire.EventProtectionChanged)) > announced })
	r.witness.down.Store(true)
	resume()
	want(r.t, <-result, fence.Unavailable)
	r.witness.down.Store(false)
	r.awaitReady(true)
}

// planShop returns the plan for a file that protects some tables, and its steps in short.
func (r *rig) planShop(protections map[string]wire.ProtectionConfig) (wire.ConfigPlan, string) {
	plan := must(r.PlanConfig(r.ctx, r.op, wire.Config{Version: wire.ConfigVersion, Targets: map[string]wire.TargetConfig{"shop": {Protections: protections}}}))(r.t)
	var steps []string
	for _, s := range plan.Steps {
		steps = append(steps, s.Op+" "+s.Name)
	}
	return plan, strings.Join(steps, ", ")
}

func TestManyProtectionsStopAtTheFirstThatFails(t *testing.T) {
	r := newRig(t)
	db := r.addLetters()
	testserver.Check(t, r.changeShop(protecting("c", "d")))
	r.interrupt(protecting("d"))
	must(db.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON picket_protections WHEN NEW.resource = 'b' BEGIN SELECT RAISE(ABORT, 'not now'); END`))(t)

	changes := protecting("a", "b", "c", "d")
	changes.Protect[2].Scope = "other"
	testserver.Fails(t, r.changeShop(changes), "1 of 4 resources are done, and then b failed")
	// Nothing after b was tried, so c is as it was, and d is still interrupted.
	_, steps := r.planShop(map[string]wire.ProtectionConfig{"a": {Scope: "a"}, "b": {Scope: "b"}, "c": {Scope: "c"}, "d": {Scope: "d"}})
	testserver.Equal(t, "what is left", steps, "change d, add b")
}

func TestAPlanFinishesAnInterruptedRemovalFirst(t *testing.T) {
	r := newRig(t)
	r.addLetters()
	testserver.Check(t, r.changeShop(protecting("b", "c", "d")))
	r.interrupt(wire.ProtectionChanges{Unprotect: []string{"c", "d"}})

	plan, steps := r.planShop(map[string]wire.ProtectionConfig{"a": {Scope: "a"}})
	testserver.Equal(t, "the steps", steps, "remove c, remove d, add a, remove b")
	testserver.Equal(t, "the warnings", len(plan.Warnings), 1)
	testserver.Contains(t, plan.Warnings[0].Detail, "c and 1 more", "interrupted")
	testserver.Contains(t, r.readyShop().Detail, "c and 1 more has not finished")
	want(t, r.changeShop(protecting("a")), fence.Unreconciled)
	testserver.Check(t, r.changeShop(wire.ProtectionChanges{Unprotect: []string{"c", "d"}}))
	testserver.Check(t, r.changeShop(protecting("a")))
	testserver.Equal(t, "the target's detail", r.readyShop().Detail, "")
}

func (r *rig) readyShop() (shop wire.Target) {
	testserver.Eventually(r.t, "the target to be ready", func() bool {
		shop = must(r.Target(r.ctx, r.op, "shop"))(r.t)
		return shop.State == wire.Ready
	})
	return shop
}

// slowTable is a real target at which protecting the table b takes most of a minute.
type slowTable struct {
	target.Target
	clock *clock.Fake
	then  func()
}

func (s slowTable) Protect(ctx context.Context, p wire.Protection) error {
	if p.Resource == "b" {
		s.clock.Advance(50 * time.Second)
		s.then()
	}
	return s.Target.Protect(ctx, p)
}

func TestASlowTableDoesNotUseUpTheTimeOfTheOthers(t *testing.T) {
	r := newRig(t)
	r.restartAround(func(shop target.Target) target.Target { return slowTable{shop, r.clock, func() {}} })
	r.addLetters()
	testserver.Check(t, r.changeShop(protecting("a", "b", "c", "d")))
	states := map[string][]string{}
	for _, e := range r.events(wire.EventProtectionChanged) {
		states[e.Subject] = append(states[e.Subject], e.State)
	}
	first, second := []string{"changing", "protected"}, []string{"changing", "abandoned", "changing", "protected"}
	testserver.Equal(t, "the steps of each table", states, map[string][]string{"a": first, "b": first, "c": second, "d": second})
}

func TestARequestThatRunsOutOfTimeSaysHowFarItGot(t *testing.T) {
	r := newRig(t)
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	r.restartAround(func(shop target.Target) target.Target { return slowTable{shop, r.clock, cancel} })
	r.addLetters()
	_, err := r.ChangeProtections(ctx, r.op, "shop", protecting("a", "b", "c", "d"))
	testserver.Fails(t, err, "2 of 4 resources are done; run the command again for the rest. The request ran out of time before c.")
	testserver.Check(t, r.changeShop(protecting("c", "d")))
}
