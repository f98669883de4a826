package drill

import (
	"context"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// kinds opens the scratch object of each kind of receiver, without creating it.
var kinds = map[string]func(context.Context, Scratch) (receiver, error){
	wire.DocumentsReceiver: openDocuments,
	wire.SQLite:            openSQLite,
	wire.Postgres:          openPostgres,
	wire.Kubernetes:        openKubernetes,
}

// Scratch is what a kind is told about the drill.
type Scratch struct {
	// ID is ten lower-case letters and digits, for the names of scratch objects.
	ID string
	// Scope is the one scope that the drill uses.
	Scope fence.Scope
	// Target is the target's name, and URL how this machine reaches it.
	Target, URL string
	// Admin is the operator's client, and Helper a scratch worker's.
	Admin, Helper *picket.Client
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

// receiver is one scratch object that holds one value. No method may change,
// lock for long or seal anything else. A rejection carries its [fence.Code].
type receiver interface {
	// String names the scratch objects, for a user who must remove them by hand.
	String() string
	// Create makes the object, and returns the protection that ties it to the
	// scratch scope, or nil if it needs none.
	Create(ctx context.Context) (*wire.ProtectRequest, error)
	// Remove deletes whatever was made, even by a Create that failed, and closes
	// connections. The object is unprotected and the scope vacant by then.
	Remove(ctx context.Context) error

	// Write stores a value in the way that workers are meant to.
	Write(ctx context.Context, w Worker, value string) error
	// Read returns the value, or some other text if the object is gone.
	Read(ctx context.Context) (string, error)

	// Detours lists other ways to change or delete the value, as a worker whose
	// grant has ended could try them.
	Detours(stale Worker) []detour
	// Obstruct keeps the target from acknowledging a hold on the scratch scope
	// alone, or returns [notRun]. The drill calls repair, if it is not nil, and
	// then protects the object again.
	Obstruct(ctx context.Context, owner Worker) (repair func(context.Context) error, err error)
	// Copy copies the receiver to somewhere that no real worker reaches, or
	// returns [notRun]. Remove deletes the copy.
	Copy(ctx context.Context) (store, error)
}

// selfApplied is a receiver that installs its protection itself, because the
// server may lack the right to. Withdraw comes before the server's unprotect.
type selfApplied interface {
	Withdraw(ctx context.Context) error
}

// store is a receiver or its copy.
type store interface {
	Write(ctx context.Context, w Worker, value string) error
	Read(ctx context.Context) (string, error)
}

// detour is another write path. It is blocked if try returns a rejection, or
// [fence.Forbidden] for a missing privilege.
type detour struct {
	name string
	try  func(context.Context) error
}

// notRun is the reason why a case cannot be staged in this set-up.
type notRun string

func (r notRun) Error() string { return string(r) }
