package picket

import (
	"errors"
	"regexp"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
)

// A target's rejection as a driver words it, such as "ERROR: picket: receiver_held: ...".
var driverRejection = regexp.MustCompile(`^(?:[\w ]+: )*picket: ([a-z_]+): (.*)`)

// StopReason returns the reason in err why the work must stop and not be retried,
// or nil if there is none. It looks through every wrapped and joined error.
//
// A reason is a rejection by any receiver, also in the raw error of a PostgreSQL,
// SQLite or Kubernetes driver; epoch_moved; an unknown outcome; or unreconciled.
// Where err has several, a rejection is preferred.
func StopReason(err error) error {
	if rejection := findInTree(err, asRejection); rejection != nil {
		return rejection
	}
	if errors.Is(err, ErrOutcomeUnknown) || errors.Is(err, fence.Unreconciled) {
		return err
	}
	return nil
}

// findInTree returns the first result of match that is not nil, outermost error first.
func findInTree(err error, match func(error) error) error {
	if err == nil {
		return nil
	}
	if found := match(err); found != nil {
		return found
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return findInTree(errors.Unwrap(err), match)
	}
	for _, inner := range joined.Unwrap() {
		if found := findInTree(inner, match); found != nil {
			return found
		}
	}
	return nil
}

// asRejection returns err as an [*Error] if err itself is a rejection, and otherwise nil.
func asRejection(err error) error {
	var found *Error
	switch e := err.(type) { //nolint:errorlint // findInTree does the unwrapping
	case *Error:
		found = e
	case *fence.Error:
		found = &Error{Code: e.Code, Detail: e.Detail}
	case fence.Code:
		found = &Error{Code: e, Detail: "Stop this work and do not retry."}
	case interface{ SQLState() string }:
		if e.SQLState() == "PK403" {
			found = rejectionInText(err)
		}
	case interface{ Unwrap() error }, interface{ Unwrap() []error }: // its text only repeats that of others
	default:
		found = rejectionInText(err)
	}
	if found == nil || !found.Code.Fenced() && found.Code != fence.EpochMoved {
		return nil
	}
	return found
}

func rejectionInText(err error) *Error {
	text := err.Error()
	if denied, ok := denial.Find(text); ok {
		return &Error{Code: denied.Code, Detail: denied.Detail, cause: err}
	}
	if match := driverRejection.FindStringSubmatch(text); match != nil {
		return &Error{Code: fence.Code(match[1]), Detail: strings.TrimSuffix(match[2], " (SQLSTATE PK403)"), cause: err}
	}
	return nil
}
