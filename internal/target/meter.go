package target

import (
	"context"

	"github.com/picket/picket/fence"
)

// Meter is a target that counts the rows which a grant changes, and rejects those past the budget in
// its entry. Other targets are sent no budgets. These calls must never delay Observe, Install or Seal.
type Meter interface {
	// ReadMeter returns the committed counts, all as of one moment.
	ReadMeter(ctx context.Context) (Reading, error)
	// ForgetPools deletes the counts of pools that no grant will draw on again. It leaves any that is still in use.
	ForgetPools(ctx context.Context, pools []fence.Epoch) error
}

// Reading is what a [Meter] has counted.
type Reading struct {
	// At is the epoch of the target's position.
	At    fence.Epoch
	Pools map[fence.Epoch]PoolCount
}

// PoolCount is one pool in a [Reading].
type PoolCount struct {
	Spent int64
	// InUse says that a write which draws on it can still commit.
	InUse bool
}
