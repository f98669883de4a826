package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/wire"
)

// runGrant is the grant under which a command runs.
type runGrant struct {
	lease *picket.Lease
	// terms is what the command is told. Its scopes are those asked for; an inherited grant may cover more.
	terms wire.Lease
	// dropCertificate is set if the inherited client certificate is a supervisor's, and the grant another worker's.
	dropCertificate bool
}

// grantFor returns the grant for a command. What that is depends on the grant in the environment:
//
//   - One that was handed out to this process is taken over.
//   - Under a supervising one, it is a child.
//   - An outer run's is shared if it covers the scopes.
//
// Otherwise it acquires. The first two never fall back on that, or a sub-agent
// that starts late would get a grant of its own after its family was stopped.
func (a *app) grantFor(ctx context.Context, client *picket.Client, scope string, o picket.AcquireOptions) (runGrant, error) {
	inherited := fence.Grant(os.Getenv(picket.EnvGrant))
	marked := func(name string) bool { return inherited != "" && os.Getenv(name) == fmt.Sprint(inherited.Epoch()) }
	if marked(picket.EnvKeep) {
		return takeOver(ctx, client, inherited, scope, o)
	}
	supervised := marked(runner.EnvSupervisor)
	if !supervised {
		outer, err := outerGrant(ctx, client, inherited, scope)
		if err != nil {
			return runGrant{}, err
		}
		if outer.lease != nil {
			if supervised = outer.terms.Supervise; !supervised && a.share(&outer, scope, o) {
				return outer, nil
			}
			_ = outer.lease.Release() // stops its polling, and leaves the grant as it is
		}
	}

	if o.Claim != "" {
		// An approved action's grant allows no effect, so takeTurn cannot be used.
		// With an id of its own a second run is refused: an action has one grant.
		o.RequestID = ""
	}
	defer a.noteWaiting(scope, o.Wait)()
	var g runGrant
	var err error
	if supervised {
		g, err = a.delegateFor(ctx, client, inherited, scope, o)
	} else if g.lease, err = client.Acquire(ctx, scope, o); err == nil {
		g.terms = termsOf(g.lease)
	}
	if err == nil && o.RequestID != "" {
		err = takeTurn(context.WithoutCancel(ctx), client, g)
	}
	return g, err
}

func termsOf(l *picket.Lease) wire.Lease {
	return wire.Lease{
		Scope: l.Scope(), Also: fence.ScopesOf(l.Scopes()[1:]...), Epoch: l.Epoch(), Grant: l.Grant(), Supervise: l.Supervises(),
		Parent: l.Parent(), RetryOf: l.RetryOf(), TargetKinds: l.TargetKinds(), Carried: l.Carried(),
	}
}

// setsTerms reports whether the options ask for more than a grant that exists already can give.
func setsTerms(o picket.AcquireOptions) bool {
	return o != picket.AcquireOptions{TTL: o.TTL, Wait: o.Wait, Also: o.Also}
}

// share reports whether a command can run under an outer run's grant, and tells a person if not.
func (a *app) share(outer *runGrant, scope string, o picket.AcquireOptions) bool {
	err := outer.narrow(scope, o.Also)
	switch {
	case err == nil && !setsTerms(o):
		return true
	case a.json:
	case err == nil:
		a.note("picket: with these flags %s needs a grant of its own, although the grant on %s covers it", outer.terms.Scope, outer.lease.Scope())
	case errors.Is(err, fence.OutOfScope):
		a.note("picket: %s So this needs a grant of its own, which the outer one is in the way of.", fence.DetailOf(err))
	}
	return false
}

// narrow makes the command's scopes those that were asked for. They must be fit for a grant, and lie within this one.
func (g *runGrant) narrow(first string, also fence.Scopes) (err error) {
	scopes := also.After(fence.Scope(first))
	if len(scopes) > fence.MaxGrantScopes {
		return fence.Errorf(fence.Invalid, "the request has %d scopes; a grant has at most %d", len(scopes), fence.MaxGrantScopes)
	}
	for i := range scopes {
		if scopes[i], err = fence.ParseScope(string(scopes[i])); err != nil {
			return err
		}
		if j := slices.IndexFunc(scopes[:i], scopes[i].Overlaps); j >= 0 {
			return fence.Errorf(fence.Invalid, "the scopes %s and %s overlap; name only the wider one, and that once", scopes[j], scopes[i])
		}
		if whole := (fence.Entry{Scope: g.terms.Scope, Also: g.terms.Also}); !whole.Covers(scopes[i]) {
			return fence.Errorf(fence.OutOfScope, "The inherited grant on %s does not cover %s.", join(whole.Scopes()), scopes[i])
		}
	}
	g.terms.Scope, g.terms.Also = scopes[0], fence.ScopesOf(scopes[1:]...)
	return nil
}

// takeOver returns a lease that renews and releases a child which was handed out to this process.
// After an error the caller must not release the grant, so that a corrected command can still take it.
func takeOver(ctx context.Context, client *picket.Client, grant fence.Grant, scope string, o picket.AcquireOptions) (runGrant, error) {
	supervise := o.Supervise
	if o.Supervise = false; setsTerms(o) {
		return runGrant{}, usagef("%s says to take over the grant in the environment, whose terms were set when it was delegated; leave out the flags that set them", picket.EnvKeep)
	}
	lease, err := client.Keep(ctx, scope, grant)
	if err != nil {
		return runGrant{}, err
	}
	if lease.Supervises() != supervise {
		return runGrant{}, usagef("give --supervise if the grant in the environment was delegated with it, and not otherwise")
	}
	g := runGrant{lease: lease, terms: termsOf(lease)}
	err = g.narrow(scope, o.Also)
	return g, err
}

// outerGrant returns the inherited grant if the server confirms that it is open,
// covers the scope and is this worker's. Otherwise the result has no lease.
// The lease is an adopted one, which neither renews nor releases the grant.
func outerGrant(ctx context.Context, client *picket.Client, grant fence.Grant, text string) (runGrant, error) {
	if _, err := fence.ParseScope(text); grant == "" || err != nil {
		return runGrant{}, nil //nolint:nilerr // the acquire reports a bad scope
	}
	// Adopt compares only the epoch. One renewal checks the secret and the worker too.
	// It comes second so that a grant on some other scope leaves no rejection in the evidence.
	var terms wire.Lease
	lease, err := client.Adopt(ctx, text, grant)
	if err == nil {
		terms, err = client.Renew(ctx, wire.GrantRequest{Scope: text, Grant: grant})
		if err != nil {
			_ = lease.Release() // stops its polling, and leaves the grant as it is
		}
	}
	switch {
	case err == nil:
		terms.Grant = grant
		return runGrant{lease: lease, terms: terms}, nil
	case fence.CodeOf(err).Retryable():
		return runGrant{}, err // not known, and an acquire might queue behind the outer run
	default:
		return runGrant{}, nil
	}
}

// takeTurn lets one of the runs that share a request id, and so a grant, start
// its command. It records an effect named after the grant, which only one caller
// can begin. The effect is finished at once, because one left open by a killed
// run would keep the scope closed.
//
// After an error the caller must not release the grant, which may be another run's.
func takeTurn(ctx context.Context, client *picket.Client, g runGrant) error {
	effect, err := client.BeginEffect(ctx, wire.EffectRequest{
		Scope: string(g.terms.Scope), Grant: g.lease.Grant(), Key: fmt.Sprintf("picket-run-epoch-%d", g.lease.Epoch()),
		Description: "picket run --request-id is about to start its command. If this is unknown, it did not: resolve it as failed.",
	})
	if errors.Is(err, picket.ErrBusy) || (err == nil && effect.State != wire.Open) {
		return fence.Errorf(fence.ScopeBusy, "Another picket run with this --request-id has started its command on %s (epoch %d), so this one runs nothing.", g.terms.Scope, g.lease.Epoch())
	}
	if err == nil {
		_, err = client.FinishEffect(ctx, effect.ID, wire.FinishRequest{Grant: g.lease.Grant(), Outcome: wire.Done})
	}
	return err
}
