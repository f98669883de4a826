package target

import (
	"context"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Catalog is a target whose resources are tables that it can list, follow through renames and advise on.
type Catalog interface {
	// Tables lists the tables that a pattern such as public.* names and that can have a protection of their own.
	// The resources of all of them, and of any that were dropped, begin with prefix.
	Tables(ctx context.Context, pattern string) (prefix string, tables []Table, err error)
	// Follow returns each protection with the names that its table, columns and logins have now.
	// It leaves out the logins that no longer exist.
	Follow(ctx context.Context, protections []wire.Protection) ([]wire.Protection, error)
	// Warnings says what may surprise whoever installs some planned protections, where others are in place.
	Warnings(ctx context.Context, planned, others []wire.Protection) ([]wire.Finding, error)
	// Suggest proposes a scope for each table that has none of the protections.
	Suggest(ctx context.Context, protections []wire.Protection) ([]wire.Suggestion, error)
}

// Table is a resource that a [Catalog] lists.
type Table struct {
	Resource string
	// Name is its own name, with no schema and no quotes.
	Name string
}

// Copyable is a target that can tell a copy of itself from the original.
type Copyable interface {
	// TakeOver binds a copy of another owner's target to owner, with no grant and at the zero position.
	// It changes nothing unless it can show that this is a copy, for which it may need to read the
	// original at its URL. It reports false, and changes nothing, if the target is owner's already.
	TakeOver(ctx context.Context, owner Owner, original string) (taken bool, err error)
	// Installed returns the protections that the fence has. One whose settings it does not know has no scope.
	Installed(ctx context.Context) ([]wire.Protection, error)
	// CheckOwner returns an error if the target is another owner's.
	CheckOwner(ctx context.Context, owner Owner) error
}

// Follow asks a [Catalog]. At any other target the names stay as they are.
func Follow(ctx context.Context, t Target, protections []wire.Protection) ([]wire.Protection, error) {
	if catalog, ok := t.(Catalog); ok {
		return catalog.Follow(ctx, protections)
	}
	return protections, nil
}

// LiteralSegment turns a table's name into a segment of a scope template that names no column.
func LiteralSegment(name string) string {
	return strings.NewReplacer("{", "%7B", "}", "%7D").Replace(fence.Segment(name))
}
