package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// runGrant is the grant under which a command runs.
type runGrant struct {
	lease *picket.Lease
	scope fence.Scope // the one asked for; an outer run's lease may cover more
	kinds []string    // of the targets at which the grant is open
}

// grantFor returns the grant of an outer run if that covers the scope, and otherwise acquires one.
func (a *app) grantFor(ctx context.Context, client *picket.Client, scope string, o picket.AcquireOptions) (runGrant, error) {
	outer, err := outerGrant(ctx, client, scope)
	if err != nil {
		return runGrant{}, err
	}
	if outer.lease != nil {
		if o == (picket.AcquireOptions{TTL: o.TTL, Wait: o.Wait}) {
			return outer, nil
		}
		if !a.json {
			a.note("picket: with these flags %s needs a grant of its own, although the grant on %s covers it", outer.scope, outer.lease.Scope())
		}
	}
	if o.Claim != "" {
		// An approved action's grant allows no effect, so takeTurn cannot be used.
		// With an id of its own a second run is refused: an action has one grant.
		o.RequestID = ""
	}
	defer a.noteWaiting(scope, o.Wait)()
	lease, err := client.Acquire(ctx, scope, o)
	if err != nil {
		return runGrant{}, err
	}
	g := runGrant{lease: lease, scope: lease.Scope(), kinds: lease.TargetKinds()}
	if o.RequestID != "" {
		err = takeTurn(context.WithoutCancel(ctx), client, g)
	}
	return g, err
}

// outerGrant returns the inherited grant if the server confirms that it is open,
// covers the scope and is this worker's. Otherwise the result has no lease.
// The lease is an adopted one, which neither renews nor releases the grant.
func outerGrant(ctx context.Context, client *picket.Client, text string) (runGrant, error) {
	grant := fence.Grant(os.Getenv(picket.EnvGrant))
	scope, err := fence.ParseScope(text)
	if grant == "" || err != nil {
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
		return runGrant{lease: lease, scope: scope, kinds: terms.TargetKinds}, nil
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
		Scope: string(g.scope), Grant: g.lease.Grant(), Key: fmt.Sprintf("picket-run-epoch-%d", g.lease.Epoch()),
		Description: "picket run --request-id is about to start its command. If this is unknown, it did not: resolve it as failed.",
	})
	if errors.Is(err, picket.ErrBusy) || (err == nil && effect.State != wire.Open) {
		return fence.Errorf(fence.ScopeBusy, "Another picket run with this --request-id has started its command on %s (epoch %d), so this one runs nothing.", g.scope, g.lease.Epoch())
	}
	if err == nil {
		_, err = client.FinishEffect(ctx, effect.ID, wire.FinishRequest{Grant: g.lease.Grant(), Outcome: wire.Done})
	}
	return err
}
