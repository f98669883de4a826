package sim

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

var (
	schedules = flag.Int("schedules", 4000, "how many schedules to run")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first schedule; with -schedules=1 it is also printed")
)

const (
	movesPerSchedule = 60
	shortSchedules   = 100
)

// fate is what the network does with a request.
type fate int

const (
	arrives     fate = iota
	delayed          // until a later move delivers it, or for ever
	repeated         // arrives, and may again
	unanswered       // arrives, and its reply is lost
	uncommitted      // arrives, and the ledger's commit fails
	unread           // arrives, and the ledger's reads fail
)

// move is one line of a schedule. Its numbers choose among whatever exists when
// it is played, so that any part of a schedule is a schedule too.
type move struct {
	kind    *kind
	x, y, z int
	fate    fate
	astray  bool // it goes to the clone, if one runs
	settle  bool // afterwards the witness and the targets say all that they can
}

// kind is a kind of move. Each schedule leaves out some families, so that the rest meet more often.
type kind struct {
	family string
	weight int
	play   func(*world, move)
}

var kinds = []*kind{
	{"", 22, (*world).acquire},
	{"", 14, (*world).write},
	{"", 3, (*world).renew},
	{"", 6, (*world).release},
	{"", 4, (*world).repeatAcquire},
	{"", 6, (*world).pass},
	{"", 8, (*world).deliver},
	{"", 6, (*world).advanceWitness},
	{"", 10, (*world).advanceTarget},
	{"", 10, (*world).repair},
	{"cheating", 4, (*world).forge},
	{"cheating", 2, (*world).usurp},
	{"holds", 6, (*world).hold},
	{"holds", 5, (*world).resume},
	{"holds", 4, (*world).activate},
	{"review", 1, (*world).setPolicy},
	{"review", 4, (*world).activate},
	{"actions", 24, (*world).act},
	{"effects", 12, (*world).effect},
	{"prunes", 1, (*world).prune},
	{"crashes", 4, (*world).crash},
	{"pauses", 2, (*world).pause},
	{"clock", 2, (*world).stepClock},
	{"outages", 4, (*world).outage},
	{"target restarts", 3, (*world).restartTarget},
	{"", 3, (*world).backUp},
	{"ledger restores", 2, (*world).restoreLedger},
	{"target restores", 3, (*world).restoreTarget},
	{"lost witness", 1, (*world).loseWitness},
	{"clones", 4, (*world).clone},
	{"several scopes", 14, (*world).acquireSeveral},
	{"families", 30, (*world).supervise},
	{"retries", 10, (*world).retry},
	{"undos", 16, (*world).undo},
	{"gates", 24, (*world).useGate},
}

var faults = []fate{delayed, delayed, repeated, repeated, unanswered, unanswered, uncommitted, unread}

func generate(seed uint64) []move { return generateFrom(seed, kinds, faults) }

func generateFrom(seed uint64, kinds []*kind, faults []fate) []move {
	r := rand.New(rand.NewPCG(seed, 0))
	var bag []*kind
	chosen := map[string]bool{"": true}
	for _, k := range kinds {
		if _, ok := chosen[k.family]; !ok {
			chosen[k.family] = r.IntN(2) == 0
		}
		if chosen[k.family] {
			bag = append(bag, slices.Repeat([]*kind{k}, k.weight)...)
		}
	}
	calm, lossy := []int{30, 60, 90}[r.IntN(3)], []int{0, 15, 35}[r.IntN(3)]
	moves := make([]move, movesPerSchedule)
	for i := range moves {
		moves[i] = move{kind: bag[r.IntN(len(bag))], x: r.IntN(1 << 20), y: r.IntN(1 << 20), z: r.IntN(1 << 20), astray: r.IntN(3) == 0, settle: r.IntN(100) < calm}
		if r.IntN(100) < lossy {
			moves[i].fate = faults[r.IntN(len(faults))]
		}
	}
	return moves
}

func pick[T any](n int, from ...T) T { return from[n%len(from)] }

// noCrash is the rule that a panic breaks.
const noCrash = "no crash"

// violation is the panic that ends a schedule.
type violation struct{ rule, detail string }

// play runs a schedule, lets the faults stop, and returns what went wrong, or nil.
func play(moves []move, seen map[string]int, trace *strings.Builder) (v *violation) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case violation:
			v = &r
		default:
			v = &violation{noCrash, fmt.Sprintf("%v\n%s", r, debug.Stack())}
		}
	}()
	w := newWorld(seen, trace, slices.ContainsFunc(moves, func(m move) bool { return m.kind.family == "gates" }))
	defer func() {
		w.trace = nil
		for _, s := range w.started {
			s.end()
		}
	}()
	for _, m := range moves {
		w.now += tick
		if m.kind.play(w, m); m.settle {
			w.settleAfter(m.z%2 == 0)
		}
	}
	w.heal()
	return nil
}

// shrink drops moves, and the faults of those that stay, while the same rule is broken.
func shrink(moves []move, rule string) []move {
	try := func(simpler []move) bool {
		v := play(simpler, map[string]int{}, nil)
		if v != nil && v.rule == rule {
			moves = simpler
		}
		return v != nil && v.rule == rule
	}
	for progress := true; progress; {
		progress = false
		for size := max(1, len(moves)/2); size > 0; size /= 2 {
			for i := len(moves) - size; i >= 0; i = min(i-1, len(moves)-size) {
				progress = try(slices.Concat(moves[:i], moves[i+size:])) || progress
			}
		}
		for i := range moves {
			for _, simplify := range []func(*move){func(m *move) { m.fate = arrives }, func(m *move) { m.astray = false }, func(m *move) { m.settle = true }} {
				simpler := slices.Clone(moves)
				simplify(&simpler[i])
				progress = simpler[i] != moves[i] && try(simpler) || progress
			}
		}
	}
	return moves
}

func tell(moves []move) string {
	var trace strings.Builder
	if v := play(moves, map[string]int{}, &trace); v != nil {
		fmt.Fprintf(&trace, "BROKEN %s: %s", v.rule, v.detail)
	}
	return trace.String()
}

// TestSimulation runs the real authority under seeded schedules of work and faults.
// The oracle knows only what clients were told and what receivers accept.
func TestSimulation(t *testing.T) { simulate(t, *schedules, generate, coverage) }

func simulate(t *testing.T, count int, generate func(seed uint64) []move, coverage map[string]int) {
	// The heap is tiny, and collecting it as often as usual would take a third of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	if testing.Short() {
		count = min(count, shortSchedules)
	}
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+uint64(count); seed++ {
		moves := generate(seed)
		v := play(moves, seen, nil)
		if v == nil || v.rule == noCrash && t.Failed() {
			continue
		}
		moves = shrink(moves, v.rule)
		t.Errorf("Replay with: go test ./internal/sim -run '%s$' -seed=%d -schedules=1\nShrunk to %d moves:\n%s", t.Name(), seed, len(moves), tell(moves))
		if v.rule != noCrash { // after a crash, a later schedule may show which guarantee the same fault breaks
			t.FailNow()
		}
	}
	if count == 1 {
		t.Log("\n" + tell(generate(*firstSeed)))
	}
	t.Logf("%d schedules", count)
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%10d %s", seen[name], name)
	}
	for name, least := range coverage {
		if want := least * count / 10_000; count >= 1000 && seen[name] < want {
			t.Errorf("%q happened %d times, want at least %d: the schedules no longer reach it", name, seen[name], want)
		}
	}
}

// These seeds each found a fault, beyond the range that runs by default. A seed means
// the same schedule only with the same kinds and faults, so add new ones at the ends of their lists.
func TestSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{13356, 15624, 46249} {
		if story := tell(generateFrom(seed, kinds[:30], faults[:7])); strings.Contains(story, "BROKEN") {
			t.Errorf("seed %d:\n%s", seed, story)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	for seed := range uint64(30) {
		if first, second := tell(generate(seed)), tell(generate(seed)); first != second || first == "" {
			t.Fatalf("seed %d:\n%s\nand then:\n%s", seed, first, second)
		}
	}
}

// coverage is how often, in 10,000 schedules, each situation must at least arise.
var coverage = map[string]int{
	"grant of several scopes":                2000,
	"child":                                  2000,
	"grandchild":                             100,
	"ended: recalled":                        200,
	"ended: parent_ended":                    500,
	"retry":                                  200,
	"undo under a hold":                      200,
	"undo refused: receiver_held":            10,
	"restored: ok":                           600,
	"restored: receiver_held":                60,
	"ended: interrupted":                     200,
	"permit: ok":                             2000,
	"permit: receiver_held":                  500,
	"permit: key_reused":                     10,
	"finish without a begin":                 1000,
	"hold seen draining":                     2000,
	"permit resolved":                        1000,
	"gate admitted":                          1000,
	"failed read":                            1000,
	"handover":                               10_000,
	"document write: ok":                     5000,
	"document write: stale_or_unknown_epoch": 5000,
	"document write: receiver_held":          1500,
	"target write: ok":                       2500,
	"target write: stale_or_unknown_epoch":   2500,
	"approved write":                         200,
	"action unknown":                         500,
	"effect resolved":                        1000,
	"hold seen partial":                      50_000,
	"late install":                           20,
	"prune":                                  200,
	"sealed: target_ahead":                   1000,
	"sealed: target_behind":                  1500,
	"sealed: witness_ahead":                  1500,
	"sealed: witness_forked":                 50,
	"sealed: witness_missing":                1000,
	"server kept out by the lock":            10_000,
	"crash between the ledger's commit and the witness's": 300,
}
