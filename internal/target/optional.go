package target

import (
	"context"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Issuer is a target where a grant takes the form of a credential.
type Issuer interface {
	// Credential returns a fresh credential for a grant that is open at the target.
	Credential(ctx context.Context, grant fence.Entry) (wire.Credential, error)
}

// ReceiptKeeper is a target that records which writes it has applied.
type ReceiptKeeper interface {
	// Receipt returns the receipt that a grant on scope left under key, or nil.
	Receipt(ctx context.Context, scope fence.Scope, key string) (*wire.Receipt, error)
}

// Approver is a target that can limit a grant to one approved request. The
// receipt under the action's name then tells whether that request was applied.
type Approver interface {
	ReceiptKeeper
	// Approvable returns an invalid error unless the target can limit a grant on
	// scope to exactly this request.
	Approvable(ctx context.Context, scope fence.Scope, request fence.Request, protections []wire.Protection) error
}

// Comparer is an [Approver] that can show an approver what a request would change.
type Comparer interface {
	// Compare fills in a preview with the value that such a request would change, and
	// with the obstacle if it would no longer apply. An error means that it could not look.
	Compare(ctx context.Context, scope fence.Scope, request fence.Request, protections []wire.Protection, p *wire.Preview) error
}

// Sender is an [Approver] to which the server can send an approved request for its worker.
type Sender interface {
	// Send makes the request of an open grant, with no more rights than that grant has.
	Send(ctx context.Context, entry fence.Entry) error
}

// Pruner is a target whose receipts can be pruned.
type Pruner interface {
	// PruneReceipts deletes receipts older than before, except those of open grants.
	PruneReceipts(ctx context.Context, before time.Time) (int64, error)
}

// Scripter is a target whose protections a team can apply by itself.
type Scripter interface {
	// Script returns what Protect, or with remove Unprotect, would apply.
	Script(ctx context.Context, p wire.Protection, remove bool) (string, error)
}

// Paced is a target that others run for many users, and that must not be called as often as a database.
// After a failure the server waits longer each time, unless a hold is waiting.
type Paced interface {
	// Pace returns the least time between two polls.
	Pace() time.Duration
}

// Keyed is a target that tells the server from its workers by a secret.
type Keyed interface {
	// UseKey comes before any other call. The key depends only on the installation and the target's name.
	UseKey(key string)
}

// Receipt asks a [ReceiptKeeper]. Any other target gives an error, since "no
// receipt" would mean that the write was not applied.
func Receipt(ctx context.Context, t Target, scope fence.Scope, key string) (*wire.Receipt, error) {
	if keeper, ok := t.(ReceiptKeeper); ok {
		return keeper.Receipt(ctx, scope, key)
	}
	return nil, fence.Errorf(fence.Invalid, "This kind of target keeps no receipts, so it cannot tell whether a write was applied.")
}

// Approvable asks an [Approver]. Any other target refuses.
func Approvable(ctx context.Context, t Target, scope fence.Scope, request fence.Request, protections []wire.Protection) error {
	if approver, ok := t.(Approver); ok {
		return approver.Approvable(ctx, scope, request, protections)
	}
	return fence.Errorf(fence.Invalid, "This kind of target cannot limit a grant to one request, so it takes no approved actions.")
}

// Script asks a [Scripter]. Any other target refuses.
func Script(ctx context.Context, t Target, p wire.Protection, remove bool) (string, error) {
	if scripter, ok := t.(Scripter); ok {
		return scripter.Script(ctx, p, remove)
	}
	return "", fence.Errorf(fence.Invalid, "This kind of target has no script to print. Nothing was changed; run the command without the flag.")
}

// Previewer is a target that can plan protections only where its fence is installed.
type Previewer interface {
	// Preview lets look plan as if Setup had run for owner, and fails where Setup would. It leaves nothing behind.
	Preview(ctx context.Context, owner Owner, look func(context.Context) error) error
}
