// Package drill runs the acceptance cases against a user's own set-up.
//
// It works through the running server, on one scratch object in one scratch
// scope with scratch tokens, and removes them even when interrupted. It
// holds only its own grants and never seals anything. A case passes only on
// what was observed; one that cannot be staged safely is not run.
package drill

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// The outcomes of a case.
const (
	Passed = "passed"
	Failed = "failed"
	NotRun = "not_run"
)

// stepLimit bounds the set-up, each case and each step of the clean-up.
const stepLimit = 2 * time.Minute

// Config says what to drill.
type Config struct {
	// Client reaches the server with the roles admin and operator.
	Client picket.Config
	// Target is a target's name, or documents.
	Target string
	// URL is how this machine reaches the target. The default is the address that
	// the server shows, which has no secrets.
	URL string
	// Probes has the probe of each kind of target, by the name of the kind.
	Probes map[string]Opener
	// Progress, if set, is called with each case as it ends.
	Progress func(Case)
}

// Case is one challenge and what came of it.
type Case struct {
	Name     string   `json:"name"`
	Title    string   `json:"title"`
	Outcome  string   `json:"outcome"`
	Observed []string `json:"observed"`
	// Reason says why it failed or was not run.
	Reason string `json:"reason,omitempty"`
}

// Report is what picket drill --json prints.
type Report struct {
	Target string      `json:"target"`
	Kind   string      `json:"kind"`
	Scope  fence.Scope `json:"scope"`
	Cases  []Case      `json:"cases"`
	Passed int         `json:"passed"`
	Failed int         `json:"failed"`
	NotRun int         `json:"not_run"`
	// Leftovers are the scratch objects that could not be removed, each with the cause.
	Leftovers []string `json:"leftovers"`
}

// drill is one run.
type drill struct {
	Scratch
	kind    string
	open    Opener
	probe   Probe
	a, b    Worker
	clients []*picket.Client
	protect *wire.ProtectRequest
	grants  []Worker
	undo    []undo
	current *Case
	writes  int
}

type undo struct {
	what string
	do   func(context.Context) error
}

// Run drills one receiver. Failed cases are in the report; an error means that
// the drill could not start or was interrupted. When ctx ends, the step in
// progress is finished first, so that no request lands after the clean-up.
func Run(ctx context.Context, config Config) (report Report, err error) {
	id := strings.ToLower(rand.Text()[:10])
	d := &drill{Scratch: Scratch{ID: id, Scope: fence.Scope("picket-drill-" + id), Target: config.Target, URL: config.URL}}
	report = Report{Target: config.Target, Scope: d.Scope, Cases: []Case{}}
	if d.Admin, err = picket.New(config.Client); err != nil {
		return report, err
	}
	defer d.Admin.Close()
	defer func() { report.Leftovers = d.cleanUp(ctx) }()
	if err := d.identify(ctx, config.Probes); err != nil {
		return report, err
	}
	report.Kind = d.kind
	if err := step(ctx, func(ctx context.Context) error { return d.setUp(ctx, config.Client) }); err != nil {
		return report, fmt.Errorf("set up the drill: %w", err)
	}
	for _, c := range cases {
		result := d.attempt(ctx, c)
		if report.add(result); config.Progress != nil {
			config.Progress(result)
		}
	}
	if ctx.Err() != nil {
		return report, fmt.Errorf("the drill was interrupted: %w", ctx.Err())
	}
	return report, nil
}

func step(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stepLimit)
	defer cancel()
	return do(ctx)
}

func (r *Report) add(c Case) {
	r.Cases = append(r.Cases, c)
	switch c.Outcome {
	case Passed:
		r.Passed++
	case Failed:
		r.Failed++
	default:
		r.NotRun++
	}
}

func (d *drill) attempt(ctx context.Context, c challenge) Case {
	d.current = &Case{Name: c.name, Title: c.title, Outcome: Passed, Observed: []string{}}
	err := error(CannotStage("the drill was interrupted"))
	if ctx.Err() == nil {
		err = step(ctx, func(ctx context.Context) error {
			a, err := d.own(ctx, d.a)
			if err != nil {
				return err
			}
			return c.run(d, ctx, a)
		})
		if failed := step(ctx, d.vacate); failed != nil {
			d.current.Outcome, d.current.Reason = Failed, errors.Join(err, failed).Error()
			return *d.current
		}
	}
	if reason, ok := errors.AsType[CannotStage](err); ok {
		d.current.Outcome, d.current.Reason = NotRun, string(reason)
	} else if err != nil {
		d.current.Outcome, d.current.Reason = Failed, err.Error()
	}
	return *d.current
}

// identify checks all that can be checked before anything is made.
func (d *drill) identify(ctx context.Context, probes map[string]Opener) error {
	me, err := d.Admin.Whoami(ctx)
	if err != nil {
		return err
	}
	if !slices.Contains(me.Roles, wire.Admin) || !slices.Contains(me.Roles, wire.Operator) || !slices.Contains(me.Scopes, fence.Root) {
		return fence.Errorf(fence.Forbidden, "A drill needs the roles admin and operator on /; %s has %v on %v.", me.Name, me.Roles, me.Scopes)
	}
	root, err := d.Admin.Scope(ctx, string(d.Scope))
	switch {
	case err != nil:
		return err
	case root.Seal != nil:
		return fence.Errorf(fence.ReceiverSealed, "The ledger is sealed; admit it before a drill.")
	case root.State != wire.Vacant:
		return fence.Errorf(fence.ScopeBusy, "The scope / is %s, and a drill must not disturb that. Try again when it is vacant.", root.State)
	}
	if d.kind, d.open = wire.DocumentsReceiver, openDocuments; d.Target == wire.DocumentsReceiver {
		return nil
	}
	shown, err := d.Admin.Target(ctx, d.Target)
	if err != nil {
		return err
	}
	if d.kind, d.open = shown.Kind, probes[shown.Kind]; d.open == nil {
		return fence.Errorf(fence.Invalid, "There is no drill for targets of kind %s.", d.kind)
	}
	if shown.State != wire.Ready && shown.State != wire.Pending && shown.State != wire.Obstructed {
		return fence.Errorf(fence.Unavailable, "Target %s is %s; a drill needs it in service. %s", d.Target, shown.State, shown.Detail)
	}
	status, err := d.Admin.Status(ctx)
	d.URL, d.Owner = cmp.Or(d.URL, shown.Address), target.Owner{Ledger: status.Ledger, Name: d.Target}
	return err
}

// setUp notes how to undo each change before making it, since a request whose
// reply is lost may have been applied.
func (d *drill) setUp(ctx context.Context, config picket.Config) (err error) {
	scope := string(d.Scope)
	d.later("the policy on "+scope, func(ctx context.Context) error { return errOf(d.Admin.DeletePolicy(ctx, scope)) })
	_, err = d.Admin.SetPolicy(ctx, wire.PolicyRequest{Prefix: scope, Takeover: wire.TakeoverAuto,
		RequireApproval: new(false), Effects: wire.EffectsBlock, Rule: wire.RuleExact})
	if err != nil {
		return err
	}
	if d.a, err = d.worker(ctx, config, "a", wire.Worker); err != nil {
		return err
	}
	if d.b, err = d.worker(ctx, config, "b", wire.Worker); err != nil {
		return err
	}
	d.Helper = d.b.Client
	d.Identity = func(ctx context.Context, role wire.Role) (*picket.Client, error) {
		w, err := d.worker(ctx, config, string(role), role)
		return w.Client, err
	}
	if d.probe, err = d.open(ctx, d.Scratch); err != nil {
		return err
	}
	d.later(d.probe.String(), d.probe.Remove)
	if d.protect, err = d.probe.Create(ctx); err != nil {
		return err
	}
	if d.protect != nil {
		d.later("the protection of "+d.protect.Resource, func(ctx context.Context) error {
			return errOf(d.Admin.Unprotect(ctx, d.Target, wire.ProtectRequest{Resource: d.protect.Resource}))
		})
		if r, ok := d.probe.(SelfApplied); ok {
			d.later("the manifests for "+d.protect.Resource, r.Withdraw)
		}
		_, err = d.Admin.Protect(ctx, d.Target, *d.protect)
	}
	d.later("the grants, hold and effects on "+scope, d.vacate)
	return err
}

func (d *drill) worker(ctx context.Context, config picket.Config, suffix string, role wire.Role) (Worker, error) {
	name := string(d.Scope) + "-" + suffix
	d.later("the token "+name, func(ctx context.Context) error { return errOf(d.Admin.RevokeToken(ctx, name)) })
	token, err := d.Admin.CreateToken(ctx, wire.TokenRequest{Name: name, Roles: []wire.Role{role},
		Scopes: []string{string(d.Scope)}, TTLMs: time.Hour.Milliseconds()})
	if err != nil {
		return Worker{}, err
	}
	config.Token, config.TokenFile, config.CertFile, config.KeyFile = token.Token, "", "", ""
	config.RetryFor = -1 // a refusal is what some cases look for
	client, err := picket.New(config)
	if err == nil {
		d.clients = append(d.clients, client)
	}
	return Worker{Name: name, Client: client}, err
}

func (d *drill) later(what string, do func(context.Context) error) {
	d.undo = append(d.undo, undo{what, do})
}

func (d *drill) cleanUp(ctx context.Context) []string {
	leftovers := []string{}
	for _, u := range slices.Backward(d.undo) {
		if err := step(ctx, u.do); err != nil && !errors.Is(err, fence.NotFound) {
			leftovers = append(leftovers, u.what+": "+err.Error())
		}
	}
	for _, client := range d.clients {
		client.Close()
	}
	return leftovers
}

func errOf[T any](_ T, err error) error { return err }
