package picket

import (
	"errors"
	"fmt"
	"time"

	"github.com/picket/picket/fence"
)

// The kinds of failure, for [errors.Is]. Each [fence.Code] works there too. An
// error may match ErrOutcomeUnknown and one of the others. [StopReason] is the one
// test for whether the work must stop.
var (
	// ErrFenced means that the grant does not allow it, or has ended. Stop the work.
	ErrFenced = errors.New("fenced")
	// ErrBusy means that the scope has another owner or is held.
	ErrBusy = errors.New("busy")
	// ErrSealed means that the receiver accepts no write until it is admitted.
	ErrSealed = errors.New("sealed")
	// ErrUnreachable means that no server could take the request in time.
	ErrUnreachable = errors.New("unreachable")
	// ErrOutcomeUnknown means that an attempt may have been applied. For a
	// write, [Client.Receipt] with the [Error]'s Key tells.
	ErrOutcomeUnknown = errors.New("outcome unknown")
)

// Why a [Lease] ended, as [context.Cause] returns it. All but ErrReleased also
// match [ErrFenced]. A lease also ends with [ErrSealed], with the code
// unauthenticated when its token is revoked, and with its parent context.
var (
	// ErrSuperseded means that the authority ended the grant: a later attempt or
	// an operator replaced it, its lease ran out, or it was recalled or lost its parent.
	ErrSuperseded = errors.New("the grant has ended")
	// ErrHeld means that an operator's hold ended the grant.
	ErrHeld = errors.New("the grant was ended by a hold")
	// ErrLifetime means that the grant's lifetime is over.
	ErrLifetime = errors.New("the grant's lifetime is over")
	// ErrDeadline means that no renewal was confirmed in time.
	ErrDeadline = errors.New("no renewal was confirmed in time")
	// ErrReleased means that [Lease.Release] was called.
	ErrReleased = errors.New("the grant was released")
)

// Error is a call that was refused or not answered, or the loss of a lease.
type Error struct {
	// Code is the server's; it is unavailable when no server answered.
	Code fence.Code
	// Detail says what happened and what to do next.
	Detail string
	// OutcomeUnknown is true if this or an earlier attempt may have been applied.
	OutcomeUnknown bool
	// Path and Key name the receipt of a write.
	Path, Key string

	cause      error
	retryAfter time.Duration
}

func (e *Error) Error() string {
	text := string(e.Code) + ": " + e.Detail
	switch {
	case e.OutcomeUnknown && e.Key != "":
		return fmt.Sprintf("%s (An attempt may have been applied: look up the receipt of %s with key %s.)", text, e.Path, e.Key)
	case e.OutcomeUnknown:
		return text + " (An attempt may have been applied.)"
	default:
		return text
	}
}

// Unwrap returns the refusal as a [*fence.Error], and what caused it, if anything did.
func (e *Error) Unwrap() []error {
	chain := []error{&fence.Error{Code: e.Code, Detail: e.Detail}}
	if e.cause != nil {
		chain = append(chain, e.cause)
	}
	return chain
}

// Is matches the kinds of failure and the causes of a lease's end.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrFenced:
		return e.Code.Fenced()
	case ErrBusy:
		return e.Code == fence.ScopeBusy
	case ErrSealed:
		return e.Code == fence.ReceiverSealed
	case ErrUnreachable:
		return e.Code == fence.Unavailable
	case ErrOutcomeUnknown:
		return e.OutcomeUnknown
	case ErrSuperseded:
		return e.Code == fence.StaleOrUnknownEpoch
	case ErrHeld:
		return e.Code == fence.ReceiverHeld
	case ErrLifetime:
		return e.Code == fence.GrantExpired && e.cause == nil
	default:
		return false
	}
}
