package mcp

import "github.com/picket/picket/fence"

const maxLosses = 10_000

// losses decides which after_epoch a caller's acquire must carry.
type losses struct {
	lost map[fence.Scope]fence.Epoch // the epochs of grants that ended without a release
	// retaken has the parts of a wider lost scope that were since taken under
	// after_epoch. Without it the caller's own new grant would count as someone else's.
	retaken map[fence.Scope]fence.Epoch
}

// retakes makes a caller's acquires under after_epoch the attempts of one job. If one is
// granted but its reply is lost, the next can then retry it, and does not take it for another owner.
type retakes struct {
	job      string
	attempts int64
	failed   bool // one has failed in a way that may have left it granted
}

func newLosses() losses {
	return losses{map[fence.Scope]fence.Epoch{}, map[fence.Scope]fence.Epoch{}}
}

func (l losses) full() bool { return len(l.lost) >= maxLosses }

func (l losses) add(scope fence.Scope, epoch fence.Epoch) {
	if earlier, ok := l.lost[scope]; !ok || epoch < earlier {
		l.lost[scope] = epoch
	}
}

// after returns the earliest loss that bears on any of the scopes, or nil.
func (l losses) after(scopes ...fence.Scope) (earliest *fence.Epoch) {
	for _, scope := range scopes {
		var cleared fence.Epoch
		for above := range scope.Lineage() {
			cleared = max(cleared, l.retaken[above])
		}
		for lost, epoch := range l.lost {
			if lost.Overlaps(scope) && epoch >= cleared && (earliest == nil || epoch < *earliest) {
				earliest = &epoch
			}
		}
	}
	return earliest
}

// retake records a grant that was made under after(scope).
func (l losses) retake(scope fence.Scope, epoch fence.Epoch) {
	wider := false
	for lost := range l.lost {
		if scope.Covers(lost) {
			delete(l.lost, lost)
		} else if lost.Covers(scope) {
			wider = true
		}
	}
	if len(l.lost) == 0 {
		clear(l.retaken)
	}
	if wider && len(l.retaken) < maxLosses { // leaving one out only refuses more
		l.retaken[scope] = epoch
	}
}
