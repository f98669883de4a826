// Package fence holds the words that the authority, its clients and every
// receiver share: scopes, epochs, grants, the refusal codes and [Check].
//
// It does no I/O and reads no clock. A receiver is safe when it calls Check on
// state that it reads in the same transaction as the write; state that it
// cannot read is an error, never permission.
package fence

import (
	"crypto/subtle"
	"time"
)

// Entry is an open grant as a receiver stores it.
type Entry struct {
	Epoch      Epoch  `json:"epoch"`
	SecretHash string `json:"secret_hash"`
	Scope      Scope  `json:"scope"`
	// Also are the grant's other scopes. No two of its scopes overlap.
	Also     Scopes `json:"also,omitzero"`
	Executor string `json:"executor"`
	// Login, if set, is the only identity at a target that may use the grant.
	Login string `json:"login,omitempty"`
	// NotAfter, if set, is the end of the grant's lifetime.
	NotAfter time.Time `json:"not_after,omitzero"`
	// Action and Request are set when the grant allows one approved request
	// alone. The receiver keeps its receipt under the action's name.
	Action  string   `json:"action,omitempty"`
	Request *Request `json:"request,omitempty"`
	// Budget is set only for a receiver that counts what a grant changes.
	Budget Budget `json:"budget,omitzero"`
}

// Request is a write as an approver saw it. Two are the same only if every byte is.
type Request struct {
	// Target names the receiver; it is empty for the built-in documents.
	Target      string `json:"target,omitempty"`
	Method      string `json:"method"`
	Path        string `json:"path"`
	ContentType string `json:"content_type,omitempty"`
	IfMatch     string `json:"if_match,omitempty"`
	Body        string `json:"body,omitempty"`
}

// State is what a receiver knows that bears on one attempt.
type State struct {
	Sealed bool
	// Held is true if a hold covers the attempt's scope or its executor.
	Held bool
	// Open is the open grant with the epoch that the attempt claims, or nil.
	Open *Entry
}

// Attempt is a write that asks to commit.
type Attempt struct {
	Grant Grant
	// Executor is who the connection proved to be. A receiver that has no
	// identities passes the entry's own.
	Executor string
	Scope    Scope
	// Request is compared with an approved request; nil matches none.
	Request *Request
}

// Check decides an attempt, and returns nil or an [*Error]. Receipts and the
// caller's preconditions come after it, so an ended grant is rejected even
// where its receipt exists.
func Check(state State, attempt Attempt, now time.Time) error {
	if err := CheckOwner(state, attempt, now); err != nil {
		return err
	}
	if want := state.Open.Request; want != nil && (attempt.Request == nil || *attempt.Request != *want) {
		return Errorf(RequestMismatch, "This grant allows only the request approved as action %q, byte for byte. "+
			"Send that request, or ask for a new approval.", state.Open.Action)
	}
	return nil
}

// CheckOwner is [Check] without the approved request, for uses of a grant that
// write nothing, such as renewing it.
func CheckOwner(state State, attempt Attempt, now time.Time) error {
	const stop = " Stop this work and do not retry."
	open, epoch := state.Open, attempt.Grant.Epoch()
	switch {
	case state.Sealed:
		return Errorf(ReceiverSealed, "The receiver is sealed: it cannot show that it is current, and accepts no write until it is admitted.")
	case state.Held:
		return Errorf(ReceiverHeld, "An operator's hold covers this work on %s."+stop, attempt.Scope)
	case attempt.Grant == "":
		return Errorf(GrantRequired, "Writing to %s needs a grant. Acquire the scope first, or use: picket run SCOPE -- COMMAND", attempt.Scope)
	case epoch == 0:
		return Errorf(StaleOrUnknownEpoch, "The grant is not of the form <epoch>.<secret>. Pass it exactly as acquire returned it.")
	case open == nil || open.Epoch != epoch:
		return Errorf(StaleOrUnknownEpoch, "No grant with epoch %d is open."+stop, epoch)
	case subtle.ConstantTimeCompare([]byte(attempt.Grant.SecretHash()), []byte(open.SecretHash)) != 1:
		return Errorf(InactiveGrant, "This is not the grant that was issued for epoch %d; knowing an epoch gives no authority."+stop, epoch)
	case attempt.Executor != open.Executor:
		return Errorf(ExecutorMismatch, "The grant with epoch %d was not issued to %s."+stop, epoch, attempt.Executor)
	case !open.Covers(attempt.Scope):
		return Errorf(OutOfScope, "The grant covers %s, not %s. Acquire a scope that covers the write.", ScopesOf(open.Scopes()...), attempt.Scope)
	case !open.NotAfter.IsZero() && !now.Before(open.NotAfter):
		return Errorf(GrantExpired, "The lifetime of the grant on %s ended at %s."+stop, open.Scope, open.NotAfter.UTC().Format(time.RFC3339))
	}
	return nil
}

// CheckHighest decides a write that carries another lock service's token:
// it passes unless a higher one was accepted for the same document.
func CheckHighest(state State, scope Scope, token, highest int64) error {
	if state.Sealed || state.Held {
		return CheckOwner(state, Attempt{Scope: scope}, time.Time{})
	}
	if token < highest {
		return Errorf(StaleOrUnknownEpoch, "Fencing token %d is below %d, the highest accepted for %s. Stop this work and do not retry.", token, highest, scope)
	}
	return nil
}
