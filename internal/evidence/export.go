package evidence

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/wire"
)

// pageEvents is how many events, or hashes, an export reads at once.
const pageEvents = 256

// Export writes the stored events that the checkpoint covers and f selects; it
// ignores f's Limit and Newest. It copies rows as they are, also edited ones,
// and leaves the verdict to [Verify]. After an error the export has no end line.
func Export(ctx context.Context, w io.Writer, r ledger.Reader, checkpoint, publicKey string, f ledger.EventFilter) error {
	tree, err := OpenCheckpoint(checkpoint, publicKey)
	if err != nil {
		return err
	}
	first, _, err := r.Extent(ctx)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, 64<<10)
	lines := json.NewEncoder(out)
	if err := lines.Encode(header{FormatVersion, checkpoint, first, describe(f)}); err != nil {
		return err
	}
	x := &exporter{out: out, reader: r, ahead: []span{{0, tree.N}}}
	end := endLine{End: true}
	err = eachPage(ctx, r, f, tree.N, func(page []ledger.Event) error { return x.writePage(ctx, page) })
	if errors.Is(err, errNoProof) {
		if end.Damage = findDamage(ctx, r, first, tree.N); end.Damage != nil {
			err = nil
		}
	}
	if now, _, extentErr := r.Extent(ctx); extentErr != nil {
		return extentErr
	} else if now != first {
		return fmt.Errorf("%w during the export; export again", ErrPruned)
	}
	if err != nil {
		return err
	}
	end.Events = x.written
	return errors.Join(lines.Encode(end), out.Flush())
}

func describe(f ledger.EventFilter) *Filter {
	filter := &Filter{f.Scopes, f.Actor, f.Kind, f.Since.UTC(), f.Until.UTC(), f.After, f.Before}
	if text, _ := json.Marshal(filter); string(text) == "{}" {
		return nil
	}
	return filter
}

// eachPage calls fn with the events up to seq last that f selects.
func eachPage(ctx context.Context, r ledger.Reader, f ledger.EventFilter, last int64, fn func([]ledger.Event) error) error {
	if f.Before == 0 || f.Before > last {
		f.Before = last + 1
	}
	f.Limit, f.Newest = pageEvents, false
	for {
		page, err := r.Events(ctx, f)
		if err != nil || len(page) == 0 {
			return err
		}
		if err := fn(page); err != nil {
			return err
		}
		f.After = page[len(page)-1].Seq
	}
}

var errNoProof = errors.New("cannot read the hashes for a proof")

type exporter struct {
	out    *bufio.Writer
	reader ledger.Reader
	// ahead is the nodes that a reader trusts and has not passed, nearest last.
	ahead   []span
	written int64
}

func (x *exporter) writePage(ctx context.Context, page []ledger.Event) error {
	// For each event, the stored indexes of its leaf and then of each node of its proof.
	plans := make([][][]int64, len(page))
	for i, e := range page {
		plans[i] = x.plan(e.Seq)
	}
	hashes, err := x.gather(ctx, page, plans)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoProof, err)
	}
	for i, e := range page {
		nodes := make([]tlog.Hash, len(plans[i]))
		for j, indexes := range plans[i] {
			parts := make([]tlog.Hash, len(indexes))
			for k, index := range indexes {
				parts[k] = hashes[index]
			}
			nodes[j] = fold(parts)
		}
		line := eventLine{e.Seq, embeddable(e.Body), nodes[0], nodes[1:]}
		if _, err := x.out.Write(append(line.appendTo(x.out.AvailableBuffer()), '\n')); err != nil {
			return err
		}
		x.written++
	}
	return nil
}

func (x *exporter) plan(seq int64) [][]int64 {
	var above span
	for above.hi < seq {
		last := len(x.ahead) - 1
		above, x.ahead = x.ahead[last], x.ahead[:last]
	}
	plan := [][]int64{span{seq - 1, seq}.indexes()}
	for _, sibling := range above.siblings(seq) {
		plan = append(plan, sibling.indexes())
		if sibling.lo >= seq {
			x.ahead = append(x.ahead, sibling)
		}
	}
	return plan
}

// gather returns the planned hashes. Most of them came with the page.
func (x *exporter) gather(ctx context.Context, page []ledger.Event, plans [][][]int64) (map[int64]tlog.Hash, error) {
	hashes := make(map[int64]tlog.Hash, 2*len(page))
	for _, e := range page {
		leaf := tlog.StoredHashIndex(0, e.Seq-1)
		for level, hash := range e.Hashes {
			hashes[leaf+int64(level)] = hash
		}
	}
	var wanted []int64
	for _, index := range slices.Concat(slices.Concat(plans...)...) {
		if _, have := hashes[index]; !have {
			hashes[index], wanted = tlog.Hash{}, append(wanted, index)
		}
	}
	for indexes := range slices.Chunk(wanted, pageEvents) {
		read, err := readHashes(ctx, x.reader, indexes)
		if err != nil {
			return nil, err
		}
		for i, index := range indexes {
			hashes[index] = read[i]
		}
	}
	return hashes, nil
}

// embeddable quotes a damaged body, which would otherwise break or forge a line.
func embeddable(body []byte) []byte {
	if json.Valid(body) && !bytes.ContainsAny(body, "\r\n") {
		return body
	}
	quoted, _ := json.Marshal(string(body))
	return quoted
}

// findDamage returns the first row that is missing or disagrees with its own
// hash, or nil if there is none or the ledger cannot be read.
func findDamage(ctx context.Context, r ledger.Reader, next, last int64) (found *damage) {
	if pruned, err := prunedThrough(ctx, r, last); err != nil {
		return nil
	} else if pruned < next-1 {
		return &damage{Dropped, pruned + 1}
	}
	err := eachPage(ctx, r, ledger.EventFilter{}, last, func(page []ledger.Event) error {
		for _, e := range page {
			if e.Seq != next {
				found = &damage{Dropped, next}
			} else if len(e.Hashes) > 0 && e.Hashes[0] != tlog.RecordHash(e.Body) {
				found = &damage{Edited, next}
			}
			if found != nil {
				return io.EOF
			}
			next++
		}
		return nil
	})
	if err == nil && next <= last {
		return &damage{CutOff, next}
	}
	return found
}

// prunedThrough returns the last event that the log itself says was pruned.
func prunedThrough(ctx context.Context, r ledger.Reader, last int64) (through int64, err error) {
	err = eachPage(ctx, r, ledger.EventFilter{Kind: wire.EventPruned}, last, func(page []ledger.Event) error {
		for _, row := range page {
			var e wire.Event
			if json.Unmarshal(row.Body, &e) == nil {
				through = max(through, e.EventsThrough)
			}
		}
		return nil
	})
	return through, err
}
