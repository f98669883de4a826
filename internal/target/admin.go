package target

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Applier is a target that writes users' rows as a second, ordinary login.
type Applier interface {
	// CheckApply returns an error unless the URL reaches this target with no rights over its fence.
	CheckApply(ctx context.Context, url string) error
	// AuditApply says what that login lacks to undo changes under the protections that keep a record.
	AuditApply(ctx context.Context, url string, protections []wire.Protection) ([]wire.Finding, error)
}

// RefuseRowSettings is for a kind that keeps no record and cannot tell marked sessions from others.
func RefuseRowSettings(p wire.Protection, kind string) error {
	switch {
	case p.Record || len(p.Ignore)+len(p.Omit) > 0:
		return fence.Errorf(fence.Invalid, "record cannot be used: a %s target keeps no record of changes. Protect it without --record, --ignore and --omit.", kind)
	case len(p.ExemptMarked) > 0:
		return fence.Errorf(fence.Invalid, "exempt_marked cannot be used: a %s target has no sessions to mark. Protect it without --exempt-marked.", kind)
	}
	return nil
}
