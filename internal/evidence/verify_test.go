package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/testserver"
)

var (
	strict   = Options{}
	filtered = Options{Filtered: true}
)

func replaced(lines []string, i int, old, replacement string) []string {
	if !strings.Contains(lines[i], old) {
		panic(lines[i] + " lacks " + old)
	}
	lines = slices.Clone(lines)
	lines[i] = strings.Replace(lines[i], old, replacement, 1)
	return lines
}

func without(lines []string, i int) []string { return slices.Delete(slices.Clone(lines), i, i+1) }

func TestEverySizeVerifiesAgainstEveryWitness(t *testing.T) {
	f := newFixture(t, events(18))
	forked := newFixture(t, events(19)[1:])
	forked.signer = f.signer
	for size := range f.trees {
		lines := f.exportAt(size, ledger.EventFilter{})
		for seen := range f.trees {
			o := Options{Witness: f.checkpoint(seen)}
			if seen > size {
				f.fails(lines, o, CutOff, size+1)
				continue
			}
			if r := f.passes(lines, o); !r.Complete || r.Events != int64(size) || r.WitnessedThrough != int64(seen) {
				t.Fatalf("size %d, witness %d: %+v", size, seen, r)
			}
			if seen > 0 {
				f.fails(lines, Options{Witness: forked.checkpoint(seen)}, Forked, 1)
			}
		}
	}
}

func TestAProofBridgesAnExportAndAnyWitness(t *testing.T) {
	f := newFixture(t, events(11))
	forked := newFixture(t, events(12)[1:])
	forked.signer = f.signer
	by := func(server *fixture) Prover {
		return func(from, to int64) ([]string, error) { return Prove(t.Context(), server.ledger, from, to) }
	}
	for size := 1; size <= 11; size++ {
		lines := f.exportAt(size, ledger.EventFilter{Actor: "agent-0"})
		for seen := 1; seen <= 11; seen++ {
			r := f.passes(lines, Options{Filtered: true, Witness: f.checkpoint(seen), Prove: by(f)})
			testserver.Equal(t, "witnessed and later", [2]int64{r.WitnessedThrough, r.Later}, [2]int64{int64(min(size, seen)), int64(max(0, seen-size))})
			for _, server := range []*fixture{f, forked} {
				f.fails(lines, Options{Filtered: true, Witness: forked.checkpoint(seen), Prove: by(server)}, Forked, 1)
			}
		}
	}
	lines, o := f.exportAt(3, ledger.EventFilter{}), Options{Witness: f.checkpoint(11), Prove: by(f)}
	f.fails(lines[:3], o, CutOff, 3)
	f.prune(8, true)
	testserver.Contains(t, f.fails(lines, o, CutOff, 4).Detail, "no proof", "pruned")
}

func TestALongExportIsJSONLinesWithOneProofHashALine(t *testing.T) {
	const size = 5*pageEvents + 3
	f := newFixture(t, events(size))
	lines, hashes := f.export(), 0
	for _, text := range lines {
		var l eventLine
		must(0, json.Unmarshal([]byte(text), &l))
		hashes += len(l.Proof)
	}
	if r := f.passes(lines, strict); r.Events != size || hashes != size-1 {
		t.Errorf("%d events, %d hashes", r.Events, hashes)
	}
	testserver.Equal(t, "events of one actor", f.passes(f.exportAt(size, ledger.EventFilter{Actor: "agent-0"}), filtered).Events, size/3)
}

func TestTheFirstChangeToAnExportIsNamed(t *testing.T) {
	const size = 13
	f := newFixture(t, events(size))
	lines := f.export()
	f.passes(lines, strict)
	for seq := 1; seq <= size; seq++ {
		edited := replaced(lines, seq, "reason-", "treason-")
		f.fails(edited, strict, Edited, seq)
		f.fails(replaced(edited, size, "written", "held"), strict, Edited, seq)
		f.fails(replaced(lines, seq, `"event":`, `"event":{"kind":"forged"},"event":`), strict, Edited, seq)
		f.fails(replaced(lines, seq, `"event":`, `"event":{"kind":"forged"},"Event":`), strict, Edited, seq)
		f.fails(replaced(lines, seq, `"event":`, `"event"`), strict, Edited, seq)
		f.fails(slices.Insert(slices.Clone(lines), seq, lines[seq]), strict, Reordered, seq)

		f.fails(lines[:seq], strict, CutOff, seq)
		f.fails(append(slices.Clone(lines[:seq]), lines[seq][:40]), strict, CutOff, seq)
		f.fails(append(slices.Clone(lines[:seq]), fmt.Sprintf(`{"end":true,"events":%d}`, seq-1)), strict, CutOff, seq)
		for later := seq + 1; later <= size; later++ {
			f.fails(without(without(lines, later), seq), strict, map[bool]Fault{true: CutOff, false: Dropped}[seq == size-1], seq)
			swapped := slices.Clone(lines)
			swapped[seq], swapped[later] = swapped[later], swapped[seq]
			f.fails(swapped, strict, Reordered, seq)
		}

		var l eventLine
		must(0, json.Unmarshal([]byte(edited[seq]), &l))
		f.fails(replaced(edited, seq, l.Hash.String(), tlog.RecordHash(l.Event).String()), strict, Edited, seq)
	}
	f.fails(lines[:size+1], strict, CutOff, 0)
	f.fails(append(slices.Clone(lines), lines[1]), strict, Malformed, 0)
	f.fails(slices.Insert(slices.Clone(lines), size+1, newFixture(t, events(size+1)).export()[size+1]), strict, Edited, size+1)
}

// The editor keeps the signed header, and as many of the true lines as it likes.
func TestRecomputedHashesFailAtTheFirstLineThatUsesThem(t *testing.T) {
	const size, victim = 16, 11
	f := newFixture(t, events(size))
	list := events(size)
	list[victim-1].Actor = "somebody-else"
	lines, forged := f.export(), newFixture(t, list).export()
	for kept, want := range map[int][2]int{0: {1, 16}, 3: {9, 16}, 8: {9, 16}, 9: {11, 12}, 10: {11, 12}} {
		failure := f.fails(slices.Concat(lines[:kept+1], forged[kept+1:]), strict, Edited, want[0])
		testserver.Equal(t, "the last suspect event in "+failure.Detail, failure.Through, int64(want[1]))
	}
	f.fails(forged, strict, BadSignature, 0)
}

func TestChangedRowsAreNamed(t *testing.T) {
	for _, c := range []struct {
		sql   string
		fault Fault
		seq   int
	}{
		{`UPDATE events SET body = CAST(replace(body, 'agent', 'other') AS BLOB) WHERE seq IN (6, 9)`, Edited, 6},
		{`UPDATE events SET body = CAST('{' || char(10) || '}' AS BLOB) WHERE seq = 6`, Edited, 6},
		{`UPDATE events SET body = NULL WHERE seq = 6`, Dropped, 6},
		{`UPDATE events SET body = (SELECT body FROM events WHERE seq = 9) WHERE seq = 6`, Reordered, 6},
		{`DELETE FROM events WHERE seq = 5`, Dropped, 5},
		{`DELETE FROM events WHERE seq = 8`, Dropped, 8},
		{`DELETE FROM events WHERE seq = 8; UPDATE events SET body = CAST('{}' AS BLOB) WHERE seq = 3`, Edited, 3},
		{`DELETE FROM events WHERE seq = 1`, Dropped, 1},
		{`DELETE FROM events WHERE seq <= 4`, Dropped, 1},
		{`DELETE FROM events WHERE seq > 10`, CutOff, 11},
	} {
		t.Run(c.sql, func(t *testing.T) {
			f := newFixture(t, events(13))
			f.passes(f.export(), strict)
			f.tamper(c.sql)
			f.fails(f.export(), strict, c.fault, c.seq)
		})
	}
}

func TestAFilteredExportProvesItsEventsAndNoMore(t *testing.T) {
	const size = 45
	f := newFixture(t, events(size))
	for want, filter := range map[int64]ledger.EventFilter{
		15: {Actor: "agent-1"},
		7:  {Scopes: []fence.Scope{"drafts/2/beneath"}},
		5:  {Since: event(20).Time, Until: event(25).Time},
		1:  {After: size - 1},
		0:  {Kind: "held"},
	} {
		lines := f.exportAt(size, filter)
		f.fails(lines, strict, Filtered, 0)
		if r := f.passes(lines, Options{Filtered: true, Witness: f.checkpoint(size)}); r.Complete || r.Filter == nil || r.Events != want {
			t.Errorf("%+v: %+v", filter, r)
		}
		for i := 1; i <= int(want); i++ {
			f.fails(replaced(lines, i, "reason-", "treason-"), filtered, Edited, -1)
			f.fails(without(lines, i), filtered, Dropped, -1)
			f.fails(lines[:i], filtered, CutOff, 0)
		}
	}
	lines := f.exportAt(size, ledger.EventFilter{After: 19, Before: 25})
	for _, seen := range []int{16, 19, 22, 32} {
		f.passes(lines, Options{Filtered: true, Witness: f.checkpoint(seen)})
	}
	for _, seen := range []int{5, 27, 44} {
		f.fails(lines, Options{Filtered: true, Witness: f.checkpoint(seen)}, Incomparable, 0)
	}
	f.fails(replaced(lines, 0, `"after":19`, `"actor":"agent-2"`), filtered, Malformed, 21)
	f.fails(replaced(lines, 0, `,"filter":{"after":19,"before":25}`, ""), filtered, Dropped, 1)
}

func TestEventsCannotBePassedOffAsFilteredOrPruned(t *testing.T) {
	f := newFixture(t, events(20))
	f.prune(3, true)
	later := f.exportAt(21, ledger.EventFilter{After: 9})
	f.fails(replaced(later, 0, `{"after":9}`, `{}`), strict, Filtered, 0)
	f.fails(replaced(later, 0, `"first":4,"filter":{"after":9}`, `"first":10`), strict, Dropped, 4)
	f.fails([]string{replaced(f.export(), 0, `"first":4`, `"first":22`)[0], `{"end":true,"events":0}`}, strict, Dropped, 1)
	f.prune(9, false)
	f.fails(f.export(), strict, Dropped, 4)
}

func TestAPrunedLogVerifies(t *testing.T) {
	f := newFixture(t, events(40))
	for _, through := range []int{1, 2, 7, 8, 21, 32, 46} {
		f.prune(int64(through), true)
		size := len(f.trees) - 1
		r := f.passes(f.export(), Options{Witness: f.checkpoint(through)})
		if !r.Complete || r.PrunedThrough != int64(through) || r.Events != int64(size-through) {
			t.Errorf("through %d: %+v", through, r)
		}
		f.passes(f.exportAt(size, ledger.EventFilter{Actor: "agent-1"}), filtered)
	}
	f.fails(f.export(), Options{Witness: f.checkpoint(3)}, Incomparable, 0)
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func TestAPruneDuringAnExportIsAnErrorAndNotDamage(t *testing.T) {
	f := newFixture(t, events(1000))
	err := Export(t.Context(), writerFunc(func(p []byte) (int, error) {
		f.prune(900, true)
		return len(p), nil
	}), f.ledger, f.checkpoint(1000), f.public, ledger.EventFilter{})
	testserver.Is(t, err, ErrPruned)
}

func TestEncodingsAndBadInput(t *testing.T) {
	f := newFixture(t, events(5))
	lines, key := f.export(), Options{PublicKey: f.public}
	crlf := strings.Join(lines, "\r\n") + "\r\n\r\n"
	for _, text := range []string{crlf, "\ufeff" + crlf, must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf))} {
		must(Verify(strings.NewReader(text), key))
	}
	f.fails(nil, strict, Malformed, 0)
	f.fails(lines[1:], strict, Malformed, 0)
	f.fails([]string{lines[0], strings.Repeat("x", maxLineBytes+1)}, strict, Malformed, 0)
	f.fails(lines, Options{Witness: newFixture(t, nil).checkpoint(0)}, BadSignature, 0)
	failure := f.fails(replaced(lines, 0, `evidence":1`, `evidence":2`), strict, Malformed, 0)
	testserver.Contains(t, failure.Detail, "upgrade")
	broken := io.MultiReader(strings.NewReader(lines[0]+"\n"), iotest.ErrReader(io.ErrClosedPipe))
	_, err := Verify(broken, key)
	testserver.Is(t, err, io.ErrClosedPipe)
}

// Whatever verifies holds only true events, and all of them if it claims to be complete.
func FuzzVerify(fuzz *testing.F) {
	f := newFixture(fuzz, events(6))
	// A fixed key lets the fuzzer's worker processes share inputs.
	var err error
	f.signer, f.public, err = note.GenerateKey(bytes.NewReader(make([]byte, 32)), "picket/test")
	truth := must(f.ledger.Events(fuzz.Context(), ledger.EventFilter{Limit: 10}))
	witness := f.checkpoint(must(4, err))
	fuzz.Add([]byte(strings.Join(f.export(), "\n")))
	fuzz.Add([]byte(strings.Join(f.exportAt(6, ledger.EventFilter{Actor: "agent-1"}), "\n")))
	fuzz.Fuzz(func(t *testing.T, data []byte) {
		report, err := Verify(bytes.NewReader(data), Options{PublicKey: f.public, Filtered: true, Witness: witness})
		if _, failed := errors.AsType[*Failure](err); failed {
			return
		}
		var found int64
		for _, e := range truth {
			found += int64(bytes.Count(data, e.Body))
		}
		if err != nil || found != report.Events || report.Complete && found != 6 {
			t.Errorf("%+v, %v, with %d true events", report, err, found)
		}
	})
}
