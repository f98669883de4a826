package git

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Each fenced push leaves its record under pushRefs. The driver numbers those and files them into
// volumes under recordRefs, so that the repository's refs stay few. A volume's commit has the
// pushes' commits as its parents, which keeps the branches' old tips reachable. The driver
// fetches all these without their parents, and so never downloads the user's history.
const (
	// A new volume begins after this many pushes, or this long. Pruning frees old commits a volume at a time.
	volumeSize = 1000
	volumeAge  = 24 * time.Hour
	// collectSize bounds the pushes that enter the evidence in one step.
	collectSize = 500
)

// entry is a push that has been filed.
type entry struct {
	// Seq rises with each entry. It begins at the time of filing, so that it does so after a prune too.
	Seq int64  `json:"seq"`
	ID  string `json:"id"`
	push
}

type volume struct {
	ref, id string
	entries []entry
	bytes   int
}

// record is the driver's copy of the volumes. It has a turn of its own, so that no hold waits for it.
type record struct {
	turn    turn
	volumes []volume // oldest first
	// collected is the seq up to which the evidence has the entries.
	collected int64

	// due says that a poll has seen something to file or to fetch, and filed has the volumes' refs as they were last read.
	due   atomic.Bool
	filed atomic.Pointer[refs]
	// emptyAt is a time at which no push was waiting to be filed.
	emptyAt atomic.Pointer[time.Time]
}

func (all refs) under(prefix string) refs {
	some := maps.Clone(all)
	maps.DeleteFunc(some, func(ref, _ string) bool { return !strings.HasPrefix(ref, prefix) })
	return some
}

// notice takes what a poll has listed, so that the record needs no polls of its own.
func (rec *record) notice(listed refs, began time.Time) {
	waiting := len(listed.under(pushRefs)) > 0
	if !waiting {
		rec.emptyAt.Store(&began)
	}
	if filed := rec.filed.Load(); waiting || filed == nil || !maps.Equal(*filed, listed.under(recordRefs)) {
		rec.due.Store(true)
	}
}

func (rec *record) set(volumes []volume) {
	filed := refs{}
	for _, v := range volumes {
		filed[v.ref] = v.id
	}
	rec.volumes = volumes
	rec.filed.Store(&filed)
}

func (rec *record) entries() (all []entry) {
	for _, v := range rec.volumes {
		all = append(all, v.entries...)
	}
	return all
}

// withRecord calls use during the record's turn. With fresh the record first gets every push that has committed.
func (r *repository) withRecord(ctx context.Context, fresh bool, use func(*record) error) (err error) {
	if err := r.record.turn.take(ctx); err != nil {
		return err
	}
	defer r.record.turn.release()
	for try := 0; fresh && (try == 0 || isRefused(err) && try < changeTries); try++ {
		err = r.refreshRecord(ctx)
	}
	if err != nil {
		return err
	}
	return use(&r.record)
}

// allEntries returns every push that has committed and is still kept, oldest first.
func (r *repository) allEntries(ctx context.Context) (all []entry, err error) {
	err = r.withRecord(ctx, true, func(rec *record) error {
		all = rec.entries()
		return nil
	})
	return all, err
}

func (r *repository) refreshRecord(ctx context.Context) error {
	rec, began, earliest := &r.record, time.Now(), r.record.emptyAt.Load()
	listed, err := r.list(ctx, ownRefs)
	if err != nil {
		return err
	}
	if listed[stateRef] == "" {
		return target.ErrNotInstalled
	}
	s, err := r.scratch(formatOf(listed[stateRef]))
	if err != nil {
		return err
	}
	defer s.remove()
	waiting := slices.Sorted(maps.Keys(listed.under(pushRefs)))
	var volumes []volume
	var wanted []string
	names := slices.Sorted(maps.Keys(listed.under(recordRefs)))
	for i, ref := range names {
		volumes = append(volumes, volume{ref: ref})
		known := slices.IndexFunc(rec.volumes, func(v volume) bool { return v.id == listed[ref] })
		if known < 0 || i == len(names)-1 && len(waiting) > 0 { // filing needs the last one's commit as a parent
			wanted = append(wanted, ref)
		} else {
			volumes[i] = rec.volumes[known]
		}
	}
	if err := s.loadVolumes(ctx, volumes, wanted, waiting); err != nil {
		return err
	}
	if rec.set(volumes); len(waiting) > 0 {
		if err := r.file(ctx, s, waiting, earliest); err != nil {
			return err
		}
	}
	rec.emptyAt.Store(&began)
	return nil
}

// loadVolumes fills in the wanted volumes, and fetches some other refs with them.
func (s *scratch) loadVolumes(ctx context.Context, volumes []volume, wanted, others []string) error {
	if len(wanted)+len(others) == 0 {
		return nil
	}
	if len(others) > refsAtOnce {
		others = []string{pushRefs + "*"}
	}
	if err := s.fetch(ctx, true, slices.Concat(wanted, others)...); err != nil {
		return err
	}
	for i, v := range volumes {
		if !slices.Contains(wanted, v.ref) {
			continue
		}
		objects, err := s.read(ctx, v.ref, v.ref+":"+fileName)
		if err != nil {
			return err
		}
		if volumes[i] = (volume{ref: v.ref, id: objects[0].id, bytes: len(objects[1].data)}); json.Unmarshal(objects[1].data, &volumes[i].entries) != nil || len(volumes[i].entries) == 0 {
			return fmt.Errorf("%s is damaged; delete it to read the rest of the record", v.ref)
		}
	}
	return nil
}

// file moves the waiting pushes into volumes. None committed before earliest, if that is known.
func (r *repository) file(ctx context.Context, s *scratch, waiting []string, earliest *time.Time) error {
	objects, err := s.read(ctx, waiting...)
	if err != nil {
		return err
	}
	now := time.Now()
	var entries []entry
	var junk []update
	for i, o := range objects {
		p, ok := parsePush(o)
		if !ok || waiting[i] != pushRefs+o.id {
			junk = append(junk, update{ref: waiting[i]})
			continue
		}
		// A worker's clock must not hide its push from a selection by time.
		if p.Time.After(now) {
			p.Time = now
		} else if earliest != nil && p.Time.Before(*earliest) {
			p.Time = *earliest
		}
		p.Time = p.Time.UTC().Truncate(time.Millisecond)
		entries = append(entries, entry{ID: o.id, push: p})
	}
	for some := range slices.Chunk(inOrder(entries), refsAtOnce) {
		if err := r.addToVolume(ctx, s, some, now); err != nil {
			return err
		}
	}
	for some := range slices.Chunk(junk, refsAtOnce) {
		if err := s.push(ctx, nil, []string{keyOption + r.key}, some...); err != nil {
			return err
		}
	}
	return nil
}

// inOrder sorts pushes by their grants, and a grant's own as they moved its ref. Two grants
// that cover one branch are never open together, so each branch's moves are then in order.
func inOrder(entries []entry) []entry {
	after, depths := map[string]string{}, map[string]int{}
	for _, e := range entries {
		after[e.ID] = e.After
	}
	var depth func(id string) int
	depth = func(id string) int {
		if previous, waiting := after[id]; waiting && depths[id] == 0 {
			depths[id] = depth(previous) + 1
		}
		return depths[id]
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(depth(a.ID), depth(b.ID)))
	})
	return entries
}

func (r *repository) addToVolume(ctx context.Context, s *scratch, entries []entry, now time.Time) error {
	volumes, seq := slices.Clone(r.record.volumes), now.UnixMicro()
	var v volume
	if n := len(volumes); n > 0 {
		last := volumes[n-1]
		seq = max(seq, last.entries[len(last.entries)-1].Seq+1)
		if len(last.entries) < volumeSize && now.Sub(time.UnixMicro(last.entries[0].Seq)) < volumeAge {
			v, volumes = last, volumes[:n-1]
		}
	}
	v.ref, v.entries = cmp.Or(v.ref, fmt.Sprintf("%s%017d", recordRefs, seq)), slices.Clone(v.entries)
	var parents []string
	var updates []update
	for i, e := range entries {
		e.Seq = seq + int64(i)
		v.entries, parents = append(v.entries, e), append(parents, e.ID)
		updates = append(updates, update{ref: pushRefs + e.ID, leased: true, from: e.ID})
	}
	err := s.writeVolume(ctx, &v, parents, updates...)
	if err == nil {
		r.record.set(append(volumes, v))
	}
	return err
}

// writeVolume replaces a volume's commit, which s must have, with one that has its present entries.
func (s *scratch) writeVolume(ctx context.Context, v *volume, parents []string, updates ...update) error {
	if v.id != "" {
		parents = append([]string{v.id}, parents...)
	}
	file := encode(v.entries)
	c := formatOf(parents[0]).commit("Picket's record of pushes", file, time.Now(), parents...)
	updates = append(updates, update{ref: v.ref, to: c.id, leased: true, from: v.id})
	v.id, v.bytes = c.id, len(file)
	return s.push(ctx, []commit{c}, []string{keyOption + s.key}, updates...)
}

// name is how a push is shown, and what git show takes for its commit.
func (e entry) name() string { return e.ID[:min(len(e.ID), 12)] }

// transaction has a digest that the push's nonce salts.
func (e entry) transaction() target.Transaction {
	digest := sha256.Sum256(encode(e))
	x := target.Transaction{ID: e.name(), Epoch: e.Epoch, Executor: e.Executor, Scope: fence.Root, Time: e.Time, Changes: int64(len(e.Moves)), Digest: hex.EncodeToString(digest[:])}
	if len(e.Moves) > 0 {
		for scope := range e.Moves[0].Scope.Lineage() {
			if !slices.ContainsFunc(e.Moves, func(m move) bool { return !scope.Covers(m.Scope) }) {
				x.Scope = scope
			}
		}
	}
	return x
}

// Collect is called often, and reaches the host only when a poll has seen a reason to.
func (r *repository) Collect(ctx context.Context, cursor string) (found []target.Transaction, next string, err error) {
	next = cursor
	err = r.withRecord(ctx, r.record.due.Swap(false), func(rec *record) error {
		rec.collected, _ = strconv.ParseInt(cursor, 10, 64) // no cursor: from the start
		for _, v := range rec.volumes {
			first, _ := slices.BinarySearchFunc(v.entries, rec.collected+1, func(e entry, seq int64) int { return cmp.Compare(e.Seq, seq) })
			for _, e := range v.entries[first:min(len(v.entries), first+collectSize-len(found))] {
				found, next = append(found, e.transaction()), strconv.FormatInt(e.Seq, 10)
			}
		}
		return nil
	})
	return found, next, err
}

func (r *repository) Recorded(ctx context.Context, visit func(target.Transaction) error) error {
	return r.withRecord(ctx, true, func(rec *record) error {
		for _, e := range rec.entries() {
			if e.Seq > rec.collected {
				continue
			}
			if err := visit(e.transaction()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *repository) PruneChanges(ctx context.Context, before time.Time) (pruned int64, err error) {
	err = r.withRecord(ctx, true, func(rec *record) error {
		for _, v := range slices.Clone(rec.volumes) {
			var moves int
			kept := slices.DeleteFunc(slices.Clone(v.entries), func(e entry) bool {
				old := e.Time.Before(before) && e.Seq <= rec.collected
				if old {
					moves += len(e.Moves)
				}
				return old
			})
			if len(kept) == len(v.entries) {
				continue
			}
			if err := r.shrink(ctx, v, kept); err != nil {
				return err
			}
			pruned += int64(moves)
		}
		return nil
	})
	return pruned, err
}

// shrink leaves a volume with some of its entries, or deletes it if there are none.
func (r *repository) shrink(ctx context.Context, v volume, kept []entry) error {
	s, err := r.scratch(formatOf(v.id))
	if err != nil {
		return err
	}
	defer s.remove()
	volumes := slices.Clone(r.record.volumes)
	i := slices.IndexFunc(volumes, func(other volume) bool { return other.ref == v.ref })
	if len(kept) == 0 {
		volumes, err = slices.Delete(volumes, i, i+1), s.push(ctx, nil, []string{keyOption + r.key}, update{ref: v.ref, leased: true, from: v.id})
	} else if volumes[i].entries, err = kept, s.fetch(ctx, true, v.ref); err == nil {
		err = s.writeVolume(ctx, &volumes[i], nil)
	}
	if err == nil {
		r.record.set(volumes)
	}
	return err
}

// RecordSize counts the entries as of the last poll, and not the commits that they keep reachable.
func (r *repository) RecordSize(ctx context.Context) (size wire.RecordSize, err error) {
	err = r.withRecord(ctx, r.record.filed.Load() == nil, func(rec *record) error {
		for _, v := range rec.volumes {
			size.Changes, size.Bytes = size.Changes+int64(len(v.entries)), size.Bytes+int64(v.bytes)
		}
		if size.Changes > 0 {
			size.Oldest = rec.volumes[0].entries[0].Time
		}
		return nil
	})
	return size, err
}
