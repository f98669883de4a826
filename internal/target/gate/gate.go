// Package gate is the kind of target that stands for a service behind a gate.
//
// A gate asks the authority before each call, so it keeps no grants and no position,
// and the server never calls it. That leaves this package little to do: it says which
// protections make sense, and stages a gate for the drill.
package gate

import (
	"context"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const address = wire.Gate + "://"

// Driver opens gate://.
var Driver = target.Driver{
	Kind:    wire.Gate,
	Schemes: []string{wire.Gate},
	Open: func(url string) (target.Target, error) {
		if !strings.EqualFold(url, address) && !strings.EqualFold(url, wire.Gate+":") {
			return nil, fence.Errorf(fence.Invalid, "A gate's URL is just gate://, since the gate calls Picket and Picket never calls it. Give the service's address to the gate itself.")
		}
		return gate{}, nil
	},
	Redact: func(string) string { return address },
}

type gate struct{}

var errNoState = fence.Errorf(fence.Invalid, "A gate keeps no state that could be read or sealed. Without the server it refuses every call already; with it, use picket hold.")

func (gate) Observe(context.Context, target.Watch) (target.Report, error) {
	return target.Report{}, errNoState
}

func (gate) Install(context.Context, target.Batch) (target.Report, error) {
	return target.Report{}, errNoState
}

func (gate) Seal(context.Context, string) error { return errNoState }

// These have nothing to do, since a gate's protections are in the ledger alone.

func (gate) Setup(context.Context, target.Owner) error        { return nil }
func (gate) Uninstall(context.Context) error                  { return nil }
func (gate) Protect(context.Context, wire.Protection) error   { return nil }
func (gate) Unprotect(context.Context, wire.Protection) error { return nil }
func (gate) Close() error                                     { return nil }

func (gate) Plan(_ context.Context, p wire.Protection) (wire.Protection, error) {
	switch {
	case p.Mode == wire.Observe:
		return p, fence.Errorf(fence.Invalid, "mode observe cannot be used: a gate makes no call without a permit. Protect it without --mode.")
	case len(p.Exempt) > 0:
		return p, fence.Errorf(fence.Invalid, "exempt cannot be used: a gate makes no call without a permit. Let other callers reach the service without passing the gate.")
	}
	return p, target.RefuseRowSettings(p, wire.Gate)
}

func (gate) Audit(context.Context, []wire.Protection) ([]wire.Finding, error) {
	return []wire.Finding{{
		Severity: wire.Note, Check: "bypass",
		Detail: "Picket cannot see the service. A worker that can reach it without passing the gate is not stopped by a hold.",
		Fix:    "Give the service's credential to the gate alone, or let only the gate reach it. Keep the gate's token from workers.",
	}}, nil
}
