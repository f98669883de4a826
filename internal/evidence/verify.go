package evidence

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/picket/picket/wire"
)

// Verify reads an export once, in bounded memory. If it does not verify, the
// error is a [*Failure]; any other error is about the key or about reading r.
// A byte order mark, UTF-16, CRLF and blank lines make no difference.
func Verify(r io.Reader, o Options) (Report, error) {
	if _, err := newVerifier(o.PublicKey); err != nil {
		return Report{}, err
	}
	v := &verifier{lines: bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
	v.lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	failure := v.run(o)
	if err := v.lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		v.line++
		failure = v.fail(Malformed, 0, "it is longer than the limit of %d bytes", maxLineBytes)
	} else if err != nil {
		return Report{}, fmt.Errorf("reading the export: %w", err)
	}
	if failure != nil {
		return Report{}, failure
	}
	return v.report, nil
}

// node is a part of the tree whose hash has been led to the signed root.
type node struct {
	span
	hash tlog.Hash
}

type verifier struct {
	lines  *bufio.Scanner
	line   int64
	header header
	tree   tlog.Tree
	report Report

	next  int64  // the least seq that may come
	ahead []node // nearest last
	// witness is the witness's tree, and behind as much of it as has been passed.
	witness tlog.Tree
	behind  edge
	// prunedThrough is the most that a pruned event has owned up to.
	prunedThrough int64
	scratch       []byte
}

func (v *verifier) run(o Options) *Failure {
	if f := v.readHeader(o); f != nil {
		return f
	}
	for line := v.scan(); line != nil; line = v.scan() {
		if !bytes.HasPrefix(line, []byte(`{"end":`)) {
			if f := v.checkEvent(line); f != nil {
				return f
			}
			continue
		}
		if f := v.checkEnd(line); f != nil || o.Witness == "" {
			return f
		}
		f := v.checkWitness()
		if f != nil && f.Fault != Forked && o.Prove != nil {
			return v.checkByProof(o.Prove, f)
		}
		return f
	}
	return v.cutOff()
}

// scan returns the next line that is not blank, or nil.
func (v *verifier) scan() []byte {
	for v.lines.Scan() {
		v.line++
		if line := bytes.TrimSpace(v.lines.Bytes()); len(line) > 0 {
			return line
		}
	}
	return nil
}

func (v *verifier) fail(fault Fault, seq int64, format string, args ...any) *Failure {
	return &Failure{Fault: fault, Seq: seq, Line: v.line, Detail: fmt.Sprintf(format, args...)}
}

func (v *verifier) readHeader(o Options) *Failure {
	h := &v.header
	exact := decodeExactly(v.scan(), h)
	if h.Version > FormatVersion {
		return v.fail(Malformed, 0, "the export has format %d and this build reads %d; upgrade Picket", h.Version, FormatVersion)
	}
	if !exact || h.Version < 1 || h.First < 1 {
		return v.fail(Malformed, 0, "this does not start as an evidence export does; give the file exactly as it was exported")
	}
	var err error
	if v.tree, err = OpenCheckpoint(h.Checkpoint, o.PublicKey); err != nil {
		return v.fail(BadSignature, 0, "%v", err)
	}
	if o.Witness != "" {
		if v.witness, err = OpenCheckpoint(o.Witness, o.PublicKey); err != nil {
			return &Failure{Fault: BadSignature, Detail: "from the witness: " + err.Error()}
		}
	}
	if h.Filter != nil && !o.Filtered {
		return v.fail(Filtered, 0, "the export is filtered, so it cannot show that no event was left out")
	}
	v.next, v.ahead = h.First, []node{{span{0, v.tree.N}, v.tree.Hash}}
	v.report = Report{Size: v.tree.N, Complete: h.Filter == nil, Filter: h.Filter, Checkpoint: h.Checkpoint}
	return nil
}

func (v *verifier) checkEvent(text []byte) *Failure {
	var l eventLine
	if err := json.Unmarshal(text, &l); err != nil {
		f := v.unreadable()
		if v.scan() == nil {
			return v.cutOff()
		}
		return f
	}
	if v.scratch = l.appendTo(v.scratch[:0]); !bytes.Equal(v.scratch, text) {
		return v.unreadable()
	}
	if f := v.checkOrder(l.Seq); f != nil {
		return f
	}
	var e wire.Event
	_ = json.Unmarshal(l.Event, &e) // the hash decides; a later Picket may write fields differently
	if e.Seq > 0 && e.Seq != l.Seq {
		return v.fail(Reordered, l.Seq, "in the place of event %d stands one numbered %d", l.Seq, e.Seq)
	}
	if tlog.RecordHash(l.Event) != l.Hash {
		return v.fail(Edited, l.Seq, "event %d was edited: it does not match its hash", l.Seq)
	}
	if f := v.checkProof(l); f != nil {
		return f
	}
	if v.header.Filter != nil && !v.header.Filter.selects(e) {
		return v.fail(Malformed, l.Seq, "event %d is in the log, but the export's filter does not select it", l.Seq)
	}
	if e.Kind == wire.EventPruned {
		v.prunedThrough = max(v.prunedThrough, e.EventsThrough)
	}
	v.next = l.Seq + 1
	v.report.Events++
	return nil
}

func (v *verifier) unreadable() *Failure {
	if v.report.Complete && v.next <= v.tree.N {
		return v.fail(Edited, v.next, "the line of event %d was edited or reformatted", v.next)
	}
	return v.fail(Malformed, 0, "this line was edited or reformatted")
}

func (v *verifier) checkOrder(seq int64) *Failure {
	switch {
	case seq < v.next:
		return v.fail(Reordered, seq, "event %d is repeated or out of order: it comes after event %d", seq, v.next-1)
	case seq > v.next && v.report.Complete && v.next <= v.tree.N:
		moved := v.fail(Reordered, v.next, "event %d was moved: event %d stands in its place", v.next, seq)
		dropped := v.fail(Dropped, v.next, "event %d was dropped: event %d stands in its place", v.next, seq)
		wanted := fmt.Appendf(nil, `{"seq":%d,`, v.next)
		for line := v.scan(); line != nil; line = v.scan() {
			if bytes.HasPrefix(line, wanted) {
				return moved
			}
		}
		return dropped
	case seq > v.tree.N:
		return v.fail(Edited, seq, "event %d was added: the checkpoint covers %d events", seq, v.tree.N)
	}
	return nil
}

func (v *verifier) checkProof(l eventLine) *Failure {
	var above node
	for {
		last := len(v.ahead) - 1
		if above, v.ahead = v.ahead[last], v.ahead[:last]; above.hi >= l.Seq {
			break
		}
		v.pass(above)
	}
	siblings := above.siblings(l.Seq)
	if len(siblings) != len(l.Proof) {
		if v.report.Complete {
			return v.fail(Edited, l.Seq, "the proof of event %d was edited, or the events before it were dropped", l.Seq)
		}
		return v.fail(Dropped, v.next, "the proof of event %d needs a line before it that was dropped or moved", l.Seq).through(l.Seq - 1)
	}
	hash := l.Hash
	for i, sibling := range slices.Backward(siblings) {
		if sibling.lo >= l.Seq {
			hash = tlog.NodeHash(hash, l.Proof[i])
		} else {
			hash = tlog.NodeHash(l.Proof[i], hash)
		}
	}
	if hash != above.hash {
		return v.rehashed(above.span)
	}
	for i, sibling := range siblings {
		if sibling.lo >= l.Seq {
			v.ahead = append(v.ahead, node{sibling, l.Proof[i]})
		} else {
			v.pass(node{sibling, l.Proof[i]})
		}
	}
	v.pass(node{span{l.Seq - 1, l.Seq}, l.Hash})
	return nil
}

// rehashed names the smallest node known to differ. Beneath it the editor has
// replaced the hashes too, and nothing is left to compare with.
func (v *verifier) rehashed(s span) *Failure {
	if s.hi-s.lo == 1 {
		return v.fail(Edited, s.hi, "event %d was edited, and its hash recomputed", s.hi)
	}
	return v.fail(Edited, s.lo+1, "events %d to %d are not the signed ones: one or more were edited, dropped or "+
		"reordered and the hashes recomputed, or the hashes on this line were edited", s.lo+1, s.hi).through(s.hi)
}

func (f *Failure) through(seq int64) *Failure {
	if seq > f.Seq {
		f.Through = seq
	}
	return f
}

// pass is given every node from left to right, and builds the witness's tree from those within it.
func (v *verifier) pass(n node) {
	if v.witness.N < v.tree.N && n.lo == v.behind.size && n.hi <= v.witness.N {
		var made [64]tlog.Hash
		v.behind.push(n.hi-n.lo, n.hash, made[:0])
	}
}

func (v *verifier) cutOff() *Failure {
	if v.report.Complete && v.next <= v.tree.N {
		return v.fail(CutOff, v.next, "the tail is cut off: events %d to %d are missing", v.next, v.tree.N).through(v.tree.N)
	}
	return v.fail(CutOff, 0, "the tail is cut off after %d events: the export's end is missing", v.report.Events)
}

func (v *verifier) checkEnd(text []byte) *Failure {
	var end endLine
	if !decodeExactly(text, &end) || !end.End {
		return v.cutOff()
	}
	if d := end.Damage; d != nil {
		if d.Fault == Edited {
			return v.fail(Edited, d.Seq, "the server found that event %d had been edited in the ledger", d.Seq)
		}
		if d.Fault != CutOff {
			d.Fault = Dropped
		}
		return v.fail(d.Fault, d.Seq, "the server found that event %d is missing from the ledger", d.Seq)
	}
	if v.report.Complete {
		if pruned := v.header.First - 1; pruned > v.prunedThrough {
			f := v.fail(Dropped, v.prunedThrough+1, "events %d to %d were dropped: no pruned event accounts for them", v.prunedThrough+1, pruned)
			f.Line = 1
			return f.through(pruned)
		}
		if v.next <= v.tree.N {
			return v.cutOff()
		}
		v.report.PrunedThrough = v.header.First - 1
	}
	if end.Events != v.report.Events {
		return v.fail(Dropped, 0, "the export says that it has %d events, and has %d", end.Events, v.report.Events)
	}
	if v.scan() != nil {
		return v.fail(Malformed, 0, "this line comes after the export's end")
	}
	return nil
}

func (v *verifier) checkWitness() *Failure {
	v.line = 0
	for _, n := range slices.Backward(v.ahead) {
		v.pass(n)
	}
	ours, size := v.behind.tree(), v.witness.N
	if size == v.tree.N {
		ours = v.tree
	}
	switch {
	case size > v.tree.N:
		return v.fail(CutOff, v.tree.N+1, "the witness has seen events %d to %d, which the export lacks: the log's tail was "+
			"cut off, or the export is older than the witness's checkpoint", v.tree.N+1, size).through(size)
	case ours.N != size:
		return v.fail(Incomparable, 0, "the witness's checkpoint ends at event %d, among events that the export leaves out, "+
			"so the two cannot be compared; use an unfiltered export, the archive if they were pruned, or a later checkpoint", size)
	case ours != v.witness:
		return v.fail(Forked, 1, "the witness saw another history of events 1 to %d: the ledger was restored, or rewritten and signed again", size).through(size)
	}
	v.report.WitnessedThrough = size
	return nil
}
