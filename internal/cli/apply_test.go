package cli

import (
	"slices"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestOnlyLikeChangesToOneTargetShareARequest(t *testing.T) {
	some := func(n int, op, kind, target string) []wire.ConfigStep {
		return slices.Repeat([]wire.ConfigStep{{Op: op, Kind: kind, Target: target}}, n)
	}
	steps := slices.Concat(some(2, wire.StepAdd, wire.ConfigPolicy, ""), some(120, wire.StepAdd, wire.ConfigProtection, "a"), some(3, wire.StepChange, wire.ConfigProtection, "a"),
		some(4, wire.StepAdd, wire.ConfigProtection, "b"), some(5, wire.StepRemove, wire.ConfigProtection, "b"), some(1, wire.StepRemove, wire.ConfigTarget, ""))
	var sizes []int
	for len(steps) > 0 {
		n := len(together(steps))
		sizes, steps = append(sizes, n), steps[n:]
	}
	testserver.Equal(t, "the requests", sizes, []int{1, 1, 100, 23, 4, 5, 1})
}

func TestWithoutPruneOnlyTheRemovalsAreKept(t *testing.T) {
	early, add, late := wire.ConfigStep{Op: wire.StepRemove, Name: "a"}, wire.ConfigStep{Op: wire.StepAdd}, wire.ConfigStep{Op: wire.StepRemove, Name: "b"}
	steps, kept := withoutRemovals([]wire.ConfigStep{early, add, late})
	testserver.Equal(t, "the steps", steps, []wire.ConfigStep{add})
	testserver.Equal(t, "what is kept", kept, []wire.ConfigStep{early, late})
}
