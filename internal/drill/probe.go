package drill

import (
	"context"
	"fmt"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Opener returns the probe of one kind of target. It checks that the URL leads to
// the drilled target, and creates nothing.
type Opener func(context.Context, Scratch) (Probe, error)

// Scratch is what a kind is told about the drill.
type Scratch struct {
	// ID is ten lower-case letters and digits, for the names of scratch objects.
	ID string
	// Scope is the one scope that the drill uses.
	Scope fence.Scope
	// Target is the target's name, and URL how this machine reaches it.
	Target, URL string
	// Owner is the one that the target's fence must have.
	Owner target.Owner
	// Admin is the operator's client, and Helper a scratch worker's.
	Admin, Helper *picket.Client
	// Identity makes one more scratch token, with a role on the scratch scope, and returns its client.
	Identity func(context.Context, wire.Role) (*picket.Client, error)
}

// Confirm returns an error unless the URL leads to the drilled target, and not to
// a copy or to something else with the same address. Noun says what the target is.
func (s Scratch) Confirm(ctx context.Context, driver target.Driver, noun string) error {
	t, err := driver.Open(s.URL)
	if err != nil {
		return err
	}
	defer t.Close()
	report, err := t.Observe(ctx, target.Watch{})
	if err == nil && (report.Owner != s.Owner || report.Seal != target.Unsealed) {
		err = fmt.Errorf("%s is not the live %s of target %s", driver.Redact(s.URL), noun, s.Target)
	}
	return err
}

// Worker is a scratch worker with the grant that it presents, which may have
// ended or be forged.
type Worker struct {
	Name   string
	Client *picket.Client
	Grant  fence.Grant
	// Credential is set where the target issues one for a grant.
	Credential *wire.Credential
}

// Probe is one scratch object in a receiver, which holds one value. No method may
// change, lock for long or seal anything else. A rejection carries its [fence.Code].
type Probe interface {
	// String names the scratch objects, for a user who must remove them by hand.
	String() string
	// Create makes the object, and returns the protection that ties it to the
	// scratch scope, or nil if it needs none.
	Create(ctx context.Context) (*wire.ProtectRequest, error)
	// Remove deletes whatever was made, even by a Create that failed, and closes
	// connections. The object is unprotected and the scope vacant by then.
	Remove(ctx context.Context) error

	Store

	// Detours lists other ways to change or delete the value, as a worker whose
	// grant has ended could try them.
	Detours(stale Worker) []Detour
	// Obstruct keeps the target from acknowledging a hold on the scratch scope
	// alone, or returns [CannotStage]. The drill calls repair, if it is not nil, and
	// then protects the object again.
	Obstruct(ctx context.Context, owner Worker) (repair func(context.Context) error, err error)
	// Copy copies the receiver to somewhere that no real worker reaches, or
	// returns [CannotStage]. Remove deletes the copy.
	Copy(ctx context.Context) (Store, error)
}

// SelfApplied is a probe whose Create installs the protection too, because the server
// may lack the right to. The drill calls Withdraw before it asks the server to unprotect.
type SelfApplied interface {
	Withdraw(ctx context.Context) error
}

// StandIn is a probe that plays a part of the set-up which cannot be tried safely.
type StandIn interface {
	// Untested says what the drill therefore does not show.
	Untested() string
}

// Store is the scratch object, in the receiver or in a copy of it.
type Store interface {
	// Write stores a value in the way that workers are meant to.
	Write(ctx context.Context, w Worker, value string) error
	// Read returns the value, or some other text if the object is gone.
	Read(ctx context.Context) (string, error)
}

// Detour is another write path. It is blocked if Try returns a rejection, or
// [fence.Forbidden] for a missing privilege.
type Detour struct {
	Name string
	Try  func(context.Context) error
}

// CannotStage is the reason why a case cannot be run in this set-up.
type CannotStage string

func (r CannotStage) Error() string { return string(r) }
