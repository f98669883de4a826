// Package target defines how the authority drives a receiver in a user's own
// system.
//
// A target keeps the open grants, the holds and one position, and changes them
// only by compare-and-swap on that position and its boot id, so a late or
// repeated install does nothing. A driver decides nothing: it reports what it
// finds, and the authority compares that with the ledger. Any error means
// "unknown", never "closed".
package target

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Errors that the authority tells apart. Any other error from Observe or
// Install makes the target unreachable. No error may contain a secret.
var (
	// ErrConflict means that a batch's From or Boot is not the target's, or that
	// the target is sealed and the batch does not unseal it. Nothing changed.
	ErrConflict = errors.New("the target is not at the expected position")
	// ErrNotInstalled means that the fence's own tables or objects are absent.
	ErrNotInstalled = errors.New("the fence is not installed in the target")
)

// Driver is one kind of target. Kind packages export one as Driver.
type Driver struct {
	Kind    string
	Schemes []string
	// Open checks the URL and returns a target that connects on first use.
	Open func(url string) (Target, error)
	// Redact returns the URL without its secrets.
	Redact func(url string) string
	// Absolute makes the file names in a URL absolute, since the server works in
	// another folder than the command. It is nil if the kind's URLs name no file.
	Absolute func(url string) (string, error)
	// SetupScript returns what Setup would create, for teams that apply it
	// themselves. It connects to nothing, and is nil if the kind has none.
	SetupScript func(url string) (string, error)
	// UpgradeScript returns what brings an older fence to the current format, for a target
	// that reports [Report.Upgrade]. It is nil if the kind never reports that.
	UpgradeScript func() string
	// Rehearse runs a script as the login of a URL, under the grant of a rehearsal, and leaves its
	// rows at the target. It is nil unless the kind's targets are a [Rehearser].
	Rehearse func(ctx context.Context, url string, grant fence.Grant, script string) error
	// Hook returns a script that an administrator installs by hand to make the fence mandatory,
	// for all but the exempt identities. It is nil if the kind has none.
	Hook func(exempt []string) (string, error)
	// Cooperative says that workers may be the only ones to check their writes. So picket run prepares
	// every command for the kind, also one whose grant is not open there and must be rejected.
	Cooperative bool
	// Programs are hidden commands of picket that the kind has other software run, by their
	// names. Each gets its arguments as they are, and returns an exit code.
	Programs map[string]func(args []string) int
}

// MaxURLBytes bounds a target's URL.
const MaxURLBytes = 16 << 10

// AbsolutePath leaves alone a path that is absolute on the server's system, even if it is not on this one.
func AbsolutePath(path string) (string, error) {
	if strings.HasPrefix(path, "/") {
		return path, nil
	}
	return filepath.Abs(path)
}

// DriverFor returns the driver of a URL's scheme, or else the schemes that have one.
func DriverFor(drivers []Driver, url string) (_ Driver, known []string) {
	scheme, _, found := strings.Cut(url, ":")
	for _, d := range drivers {
		if found && slices.Contains(d.Schemes, strings.ToLower(scheme)) {
			return d, nil
		}
		known = append(known, d.Schemes...)
	}
	return Driver{}, known
}

// Target is a connection to one target, with what every kind must do. Observe and
// Install are never called at the same time; everything else may run beside them.
// A kind may also be an [Issuer], [ReceiptKeeper], [Approver], [Pruner] or [Scripter].
type Target interface {
	// Setup checks privileges, creates the fence and binds it to its
	// owner. A new fence is at the zero position with the seal Restarted. Setup
	// leaves the state of an existing one alone, and refuses another owner's.
	Setup(ctx context.Context, owner Owner) error
	// Uninstall removes the fence and all its protections. It needs no server.
	Uninstall(ctx context.Context) error

	// Observe reports the target's state. It is polled, and goes on ending any
	// writes still in flight under closed grants.
	Observe(ctx context.Context, watch Watch) (Report, error)
	// Install applies a batch durably and atomically. When it returns nil, no
	// write under a grant that is not open can commit, except in the scopes of
	// the report's obstacles. After an error, a large batch with Reset may have
	// been applied in part, with the target still at From: see [Batch.Approach].
	Install(ctx context.Context, batch Batch) (Report, error)
	// Seal closes every grant, sets the seal Closed and changes the boot id,
	// whatever the position. It needs no server.
	Seal(ctx context.Context, reason string) error

	// Plan validates a protection against the target and returns it with the
	// resource in canonical form. It changes nothing.
	Plan(ctx context.Context, p wire.Protection) (wire.Protection, error)
	// Protect installs or replaces a planned protection, and returns once the
	// target enforces it. If that exact protection is in place it changes nothing.
	Protect(ctx context.Context, p wire.Protection) error
	// Unprotect removes a protection; one that is already gone is no error.
	Unprotect(ctx context.Context, p wire.Protection) error
	// Audit looks for ways around the fence.
	Audit(ctx context.Context, protections []wire.Protection) ([]wire.Finding, error)

	Close() error
}

// Owner is the ledger that drives a target, and its name for it.
type Owner struct {
	Ledger string
	Name   string
}

// Watch says what a report is to cover.
type Watch struct {
	// Protections are those that the ledger lists. One that is absent or altered
	// at the target is an obstacle.
	Protections []wire.Protection
	// Cursor is that of the last report that the ledger recorded.
	Cursor string
	// Holding says that a hold may be waiting for this call.
	Holding bool
}

// Batch moves a target from one position to another, which may be the same.
type Batch struct {
	Watch
	From fence.Position
	Boot string
	To   fence.Position
	// Unseal lifts any seal in the same transaction. It comes with Reset.
	Unseal bool
	// Reset makes Open the whole open set. Without it Open and Close are changes.
	Reset bool
	Open  []fence.Entry
	Close []fence.Epoch
	// Holds is always the whole list. It only chooses the rejection code.
	Holds []fence.Scope
	// Routine says that no hold and no change of a protection waits for this batch. The
	// target may then report its protections as it found them in its last few polls.
	Routine bool
}

// Seal says why a target accepts no fenced write.
type Seal string

// The seals.
const (
	Unsealed Seal = ""
	// Restarted is set by the target itself when it cannot tell a restart from a
	// restore. The authority lifts it if the position is current.
	Restarted Seal = "restarted"
	// Closed is set by [Target.Seal], and only an operator's admit lifts it.
	Closed Seal = "closed"
)

// Report is a target's state, read afresh.
type Report struct {
	Owner    Owner
	Position fence.Position
	// Boot changes whenever the target is sealed, by itself or by Seal. Lifting a
	// seal may change it too.
	Boot       string
	Seal       Seal
	SealReason string
	// Restored says that the target set the seal Closed by itself, because it found old grants again.
	Restored bool
	// InForce is for a kind whose fence has more than one strength. It says which one is in
	// force, as a sentence that a hold repeats.
	InForce   string
	Obstacles []Obstacle
	// Upgrade is set while the installed fence is too old for rehearsals and, unless UpgradeOptional, for grants with several scopes or
	// a budget. It says what a person must do. Of such a grant an old fence opens the first scope alone, or with a budget or for a rehearsal nothing.
	Upgrade         string
	UpgradeOptional bool
	// Counts says that the target is a [Meter]. The server sets it.
	Counts bool
	// Rejections are those after the watch's cursor, at most MaxRejections.
	Rejections []Rejection
	Cursor     string
}

// MaxRejections bounds one report.
const MaxRejections = 256

// Obstacle is a scope for which the target cannot vouch: a write still in
// flight under a closed grant, a missing trigger, an object out of reach. It
// keeps overlapping holds partial and overlapping scopes closed. The same
// obstacle has the same text in every report.
type Obstacle struct {
	Scope    fence.Scope `json:"scope"`
	Resource string      `json:"resource,omitempty"`
	Detail   string      `json:"detail"`
	// Restored means that this resource alone was restored. It stays closed until
	// an operator admits the target, which sends a batch that unseals.
	Restored bool `json:"restored,omitempty"`
}

// Rejection is a write that the target refused, with as much as it kept.
type Rejection struct {
	Code     fence.Code
	Epoch    fence.Epoch
	Scope    fence.Scope // if empty, the authority takes that of the epoch's grant
	Login    string
	Resource string
	Count    int64
	// Observed is true if observe mode let the write through.
	Observed bool
}
