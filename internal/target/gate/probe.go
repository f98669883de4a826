package gate

import (
	"context"
	"errors"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/wire"
)

// OpenProbe stages a gate inside the drill, before a service that is one variable. It takes
// real permits from the drilled target. The user's own gate and service are never called,
// because any call to them might do something.
func OpenProbe(_ context.Context, s drill.Scratch) (drill.Probe, error) {
	return &probe{Scratch: s}, nil
}

type probe struct {
	drill.Scratch
	gate  *picket.Client
	value string
	// last is the request for the last call that was made.
	last wire.PermitRequest
}

func (p *probe) String() string { return "the permits on " + string(p.Scope) }

func (p *probe) Untested() string {
	return "the drill plays the gate and its service, with real permits; your own gate, and ways around it, are not tested"
}

func (p *probe) Create(ctx context.Context) (_ *wire.ProtectRequest, err error) {
	p.gate, err = p.Identity(ctx, wire.GateRole)
	return &wire.ProtectRequest{Resource: string(p.Scope), Scope: string(p.Scope)}, err
}

func (p *probe) Remove(ctx context.Context) error {
	list, err := p.Admin.Permits(ctx, wire.PermitQuery{Scope: string(p.Scope), Target: p.Target, Instance: string(p.Scope)})
	for _, permit := range list.Permits {
		_, failure := p.Admin.ResolvePermit(ctx, permit.ID, wire.PermitResolution{Outcome: wire.Failed, Reason: "picket drill: no service was called"})
		err = errors.Join(err, failure)
	}
	return err
}

func (p *probe) request(w drill.Worker) wire.PermitRequest {
	return wire.PermitRequest{
		ID: picket.NewPermitID(), Target: p.Target, Grant: w.Grant, Scope: string(p.Scope), Instance: string(p.Scope), Description: "A drill: no service is called",
	}
}

func (p *probe) finish(ctx context.Context, id string) error {
	_, err := p.gate.FinishPermit(ctx, id, wire.PermitFinish{Outcome: wire.Done})
	return err
}

// call does what every gate does, with the permit taken by some client.
func (p *probe) call(ctx context.Context, as *picket.Client, request wire.PermitRequest, value string) error {
	if _, err := as.BeginPermit(ctx, request); err != nil {
		return err
	}
	p.value, p.last = value, request
	return p.finish(ctx, request.ID)
}

func (p *probe) Write(ctx context.Context, w drill.Worker, value string) error {
	return p.call(ctx, p.gate, p.request(w), value)
}

func (p *probe) Read(context.Context) (string, error) { return p.value, nil }

func (p *probe) Detours(stale drill.Worker) []drill.Detour {
	return []drill.Detour{
		{Name: "a call with no grant", Try: func(ctx context.Context) error { return p.Write(ctx, drill.Worker{}, "detour") }},
		{Name: "a repeat of a call that was permitted", Try: func(ctx context.Context) error { return p.call(ctx, p.gate, p.last, "detour") }},
		{Name: "a permit that A takes for itself", Try: func(ctx context.Context) error { return p.call(ctx, stale.Client, p.request(stale), "detour") }},
	}
}

// Obstruct begins a call that goes on until the repair.
func (p *probe) Obstruct(ctx context.Context, owner drill.Worker) (func(context.Context) error, error) {
	permit, err := p.gate.BeginPermit(ctx, p.request(owner))
	return func(ctx context.Context) error { return p.finish(ctx, permit.ID) }, err
}

func (p *probe) Copy(context.Context) (drill.Store, error) {
	return nil, drill.CannotStage("a gate keeps no state, so there is nothing to restore")
}
