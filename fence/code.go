package fence

import (
	"errors"
	"fmt"
)

// Code names a refusal. The codes are the same in HTTP, the CLI, the SDKs and
// every receiver. A Code is also an error, for use with [errors.Is].
type Code string

// Rejections by the fence. They are final: stop the work.
const (
	ReceiverHeld        Code = "receiver_held"
	StaleOrUnknownEpoch Code = "stale_or_unknown_epoch"
	InactiveGrant       Code = "inactive_grant"
	GrantRequired       Code = "grant_required"
	ExecutorMismatch    Code = "executor_mismatch"
	OutOfScope          Code = "out_of_scope"
	GrantExpired        Code = "grant_expired"
	RequestMismatch     Code = "request_mismatch"
	OverBudget          Code = "over_budget"
)

// Every other refusal.
const (
	Forbidden          Code = "forbidden"
	ScopeBusy          Code = "scope_busy"
	EpochMoved         Code = "epoch_moved"
	AlreadyClaimed     Code = "already_claimed"
	NotApproved        Code = "not_approved"
	Unreconciled       Code = "unreconciled"
	PreconditionFailed Code = "precondition_failed"
	KeyReused          Code = "key_reused"
	Invalid            Code = "invalid"
	Unauthenticated    Code = "unauthenticated"
	NotFound           Code = "not_found"
	TooLarge           Code = "too_large"
	RateLimited        Code = "rate_limited"
	ReceiverSealed     Code = "receiver_sealed"
	Unavailable        Code = "unavailable"
)

func (c Code) Error() string { return string(c) }

// Fenced reports whether the code says that the caller's grant does not allow the write.
func (c Code) Fenced() bool {
	switch c {
	case ReceiverHeld, StaleOrUnknownEpoch, InactiveGrant, GrantRequired,
		ExecutorMismatch, OutOfScope, GrantExpired, RequestMismatch, OverBudget:
		return true
	default:
		return false
	}
}

// Retryable reports whether the same request may succeed later without a person's decision.
func (c Code) Retryable() bool { return c == ScopeBusy || c == RateLimited || c == Unavailable }

// Status returns the code's HTTP status.
func (c Code) Status() int {
	if c.Fenced() {
		return 403
	}
	switch c {
	case Invalid:
		return 400
	case Unauthenticated:
		return 401
	case Forbidden:
		return 403
	case NotFound:
		return 404
	case ScopeBusy, EpochMoved, AlreadyClaimed, NotApproved, Unreconciled:
		return 409
	case PreconditionFailed:
		return 412
	case TooLarge:
		return 413
	case KeyReused:
		return 422
	case RateLimited:
		return 429
	default:
		return 503
	}
}

// Error is a refusal: its code, and what happened and what to do next.
type Error struct {
	Code   Code
	Detail string
}

// Errorf returns an [*Error] with a formatted detail.
func Errorf(code Code, format string, args ...any) error {
	return &Error{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Detail }

// Unwrap returns the code, so that errors.Is(err, fence.ReceiverHeld) works.
func (e *Error) Unwrap() error { return e.Code }

// CodeOf returns the code in err's chain, or "" if there is none.
func CodeOf(err error) Code {
	code, _ := errors.AsType[Code](err)
	return code
}

// DetailOf returns the text of err without its code.
func DetailOf(err error) string {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Detail
	}
	return err.Error()
}
