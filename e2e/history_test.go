//go:build unix

package e2e

import (
	"math"
	"slices"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/picket/picket/internal/testserver"
)

// firstID is what the list starts with.
const firstID = "start"

// update is one read-modify-write, timed from just before its write.
type update struct {
	report
	sent, answered int64
}

// finalRead is the last id in the list when the run ends.
type finalRead string

type listState struct {
	last  string
	ended bool
}

// appendModel is a list to which each update appends atomically. An unanswered
// update never returns, so the checker tries both: it happened at any time after
// it was sent, or it comes after the final read, where it does nothing.
var appendModel = porcupine.Model{
	Init: func() any { return listState{last: firstID} },
	Step: func(state, input, _ any) (bool, any) {
		s := state.(listState)
		if last, ok := input.(finalRead); ok {
			return s.last == string(last), listState{s.last, true}
		}
		u := input.(update)
		switch {
		case u.Outcome == refused:
			return true, s
		case s.ended:
			return u.Outcome == unanswered, s
		}
		return s.last == u.After, listState{last: u.ID}
	},
}

type verdict struct {
	outcomes map[string]int
	lost     int // acknowledged, and not in the final list
	result   porcupine.CheckResult
}

func judge(updates []update, final []string) verdict {
	v := verdict{outcomes: map[string]int{}}
	var history []porcupine.Operation
	var end int64
	for _, u := range updates {
		v.outcomes[u.Outcome]++
		if u.Outcome == applied && !slices.Contains(final, u.ID) {
			v.lost++
		}
		if end = max(end, u.sent, u.answered); u.Outcome == unanswered {
			u.answered = math.MaxInt64
		}
		history = append(history, porcupine.Operation{Input: u, Call: u.sent, Return: u.answered})
	}
	history = append(history, porcupine.Operation{Input: finalRead(final[len(final)-1]), Call: end + 1, Return: end + 2})
	v.result = porcupine.CheckOperationsTimeout(appendModel, history, testserver.Patience)
	return v
}

func TestTheHistoryChecker(t *testing.T) {
	for _, c := range []struct {
		story        string
		first, after string // a's outcome, and what b read
		final        []string
		want         porcupine.CheckResult
		lost         int
	}{
		{"one after the other", applied, "a", []string{firstID, "a", "b"}, porcupine.Ok, 0},
		{"b overwrites a", applied, firstID, []string{firstID, "b"}, porcupine.Illegal, 1},
		{"b vanishes", applied, "a", []string{firstID, "a"}, porcupine.Illegal, 1},
		{"the unanswered write happened", unanswered, "a", []string{firstID, "a", "b"}, porcupine.Ok, 0},
		{"the unanswered write did not", unanswered, firstID, []string{firstID, "b"}, porcupine.Ok, 0},
		{"the unanswered write landed on b", unanswered, firstID, []string{firstID, "a"}, porcupine.Illegal, 1},
		{"the rejected write left nothing", refused, firstID, []string{firstID, "b"}, porcupine.Ok, 0},
		{"the rejected write happened", refused, "a", []string{firstID, "a", "b"}, porcupine.Illegal, 0},
	} {
		v := judge([]update{
			{report{ID: "a", After: firstID, Outcome: c.first}, 1, 2},
			{report{ID: "b", After: c.after, Outcome: applied}, 3, 4},
		}, c.final)
		if v.result != c.want || v.lost != c.lost {
			t.Errorf("%s: %s with %d lost, want %s with %d", c.story, v.result, v.lost, c.want, c.lost)
		}
	}
}
