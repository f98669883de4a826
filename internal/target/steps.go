package target

import (
	"slices"

	"github.com/picket/picket/fence"
)

// StepSize is how many grants one step of a large batch opens or closes.
const StepSize = 5000

// Stored calls visit for each grant that is open at a target. Same reports
// whether the target has the grant exactly as an entry would open it.
type Stored func(visit func(epoch fence.Epoch, same func(fence.Entry) bool)) error

// Changes turns a batch with Reset into one that names only what differs from
// the stored grants. It returns any other batch as it is.
func (b Batch) Changes(stored Stored) (Batch, error) {
	if !b.Reset {
		return b, nil
	}
	missing := make(map[fence.Epoch]int, len(b.Open))
	for i, entry := range b.Open {
		missing[entry.Epoch] = i
	}
	for _, epoch := range b.Close {
		delete(missing, epoch)
	}
	changes := b
	changes.Reset, changes.Open, changes.Close = false, nil, nil
	err := stored(func(epoch fence.Epoch, same func(fence.Entry) bool) {
		if i, wanted := missing[epoch]; !wanted {
			changes.Close = append(changes.Close, epoch)
		} else if same(b.Open[i]) {
			delete(missing, epoch)
		}
	})
	changes.Open = make([]fence.Entry, 0, len(missing))
	for _, entry := range b.Open {
		if _, ok := missing[entry.Epoch]; ok {
			changes.Open = append(changes.Open, entry)
		}
	}
	return changes, err
}

// Approach brings a target close to a batch with Reset, so that installing the
// batch is then quick, and returns the boot id to install it with.
//
// One transaction for all the changes could outlast the caller's time limit,
// roll back, and do the same at every attempt. So if there are many, Approach
// gives them to install in steps, closings first. Each step is a batch that
// stays at b.From, and the next attempt has only the rest to do.
func (b Batch) Approach(stored Stored, install func(Batch) (boot string, err error)) (boot string, err error) {
	if !b.Reset {
		return b.Boot, nil
	}
	changes, err := b.Changes(stored)
	if err != nil || len(changes.Close)+len(changes.Open) <= StepSize {
		return b.Boot, err
	}
	step := Batch{From: b.From, To: b.From, Boot: b.Boot, Unseal: b.Unseal, Holds: b.Holds}
	for step.Close = range slices.Chunk(changes.Close, StepSize) {
		if step.Boot, err = install(step); err != nil {
			return "", err
		}
	}
	step.Close = nil
	for step.Open = range slices.Chunk(changes.Open, StepSize) {
		if step.Boot, err = install(step); err != nil {
			return "", err
		}
	}
	return step.Boot, nil
}
