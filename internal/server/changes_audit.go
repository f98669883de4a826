package server

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	recordAuditTimeout = 3 * time.Minute
	// A record may not fit in memory, so each side is first summed up in buckets by transaction.
	// Only the first few buckets that differ are then compared one transaction at a time.
	auditBuckets    = 4096
	examinedBuckets = 16
	// checkDigests names the findings of this audit.
	checkDigests = "record_digests"
)

// auditRecord compares a target's record with the digests in the evidence.
func (s *Server) auditRecord(ctx context.Context, name string) []wire.Finding {
	ctx, cancel := context.WithTimeout(ctx, recordAuditTimeout)
	defer cancel()
	r, err := s.runners.get(name)
	var findings []wire.Finding
	if err == nil {
		findings, err = r.auditRecord(ctx)
	}
	if err != nil {
		return []wire.Finding{{Severity: wire.Gap, Check: checkDigests, Fix: "run the audit again when the target is ready; a shorter retention makes it quicker",
			Detail: "the record of changes could not be compared with the evidence: " + fence.DetailOf(err)}}
	}
	return findings
}

func (r *runner) auditRecord(ctx context.Context) (findings []wire.Finding, _ error) {
	recorder, err := r.s.recorder(r.conn.Name)
	if err != nil {
		return nil, err
	}
	release, err := r.record.take(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	state, inStep, err := r.recordState(ctx)
	if err == nil && inStep {
		inStep, err = r.collect(ctx, recorder, state.Cursor)
	}
	if err != nil {
		return nil, err
	}
	if !inStep {
		return nil, errors.New("the target is not in step with the ledger")
	}
	c := comparison{ledger: r.s.cfg.Ledger, recorder: recorder, name: r.conn.Name, after: state.After, from: state.PrunedBefore, seed: maphash.MakeSeed()}
	from, why, err := r.s.evidenceWholeFrom(ctx, c.name, state.After)
	if err != nil {
		return nil, err
	}
	if from.After(c.from) {
		c.from = from
		findings = append(findings, wire.Finding{Severity: wire.Note, Check: checkDigests,
			Detail: fmt.Sprintf("recorded changes before %s were not compared with the evidence, because %s", from.Format(time.RFC3339), why)})
	}
	differences, err := c.run(ctx)
	return append(findings, differences...), err
}

// evidenceWholeFrom returns the time before which the evidence and a record that began after a seq may differ for a good reason.
func (s *Server) evidenceWholeFrom(ctx context.Context, name string, after int64) (from time.Time, why string, _ error) {
	first, err := s.firstKept(ctx)
	if err != nil {
		return from, "", err
	}
	if first.Seq > after+1 {
		from, why = first.Time, "those events have been archived"
	}
	for e, err := range ledger.Walk(ctx, s.cfg.Ledger, ledger.EventFilter{Kind: wire.EventAdmitted, After: after, Newest: true}) {
		if err != nil || e.Target == "" || e.Target == name {
			return e.Time, "a restored copy was admitted then", err
		}
	}
	return from, why, nil
}

// comparison is of the transactions from a time on, in a record and in the evidence after a seq.
type comparison struct {
	ledger   ledger.Reader
	recorder target.Recorder
	name     string
	after    int64
	from     time.Time
	seed     maphash.Seed
}

// The sides of a comparison.
const (
	inEvidence = iota
	inRecord
)

// each visits every transaction of both sides, with its bucket and a hash of all that must agree.
func (c comparison) each(ctx context.Context, visit func(side int, id string, bucket, hash uint64)) error {
	add := func(side int, x target.Transaction) {
		if !x.Time.Before(c.from) {
			visit(side, x.ID, maphash.String(c.seed, x.ID)%auditBuckets, maphash.String(c.seed, fmt.Sprintf("%q %d %q %d %q", x.ID, x.Epoch, x.Executor, x.Changes, x.Digest)))
		}
	}
	for e, err := range ledger.Walk(ctx, c.ledger, ledger.EventFilter{Kind: wire.EventRecorded, After: c.after}) {
		if err != nil {
			return err
		}
		if e.Target == c.name {
			add(inEvidence, target.Transaction{ID: e.Subject, Epoch: e.Epoch, Executor: e.Actor, Time: e.WrittenAt, Changes: e.Count, Digest: e.Digest})
		}
	}
	return c.recorder.Recorded(ctx, func(x target.Transaction) error {
		add(inRecord, x)
		return nil
	})
}

func (c comparison) run(ctx context.Context) (findings []wire.Finding, _ error) {
	var sums [auditBuckets][2]uint64
	if err := c.each(ctx, func(side int, _ string, bucket, hash uint64) { sums[bucket][side] += hash }); err != nil {
		return nil, err
	}
	var differing []uint64
	for bucket, sum := range sums {
		if sum[inEvidence] != sum[inRecord] {
			differing = append(differing, uint64(bucket))
		}
	}
	if len(differing) == 0 {
		return nil, nil
	}
	examined, hashes := differing[:min(len(differing), examinedBuckets)], map[string][2]uint64{}
	err := c.each(ctx, func(side int, id string, bucket, hash uint64) {
		if slices.Contains(examined, bucket) {
			both := hashes[id]
			both[side] += hash
			hashes[id] = both
		}
	})
	if err != nil {
		return nil, err
	}
	byFault := map[string][]string{}
	for id, both := range hashes {
		fault := "differ from their digests in the evidence"
		switch {
		case both[inEvidence] == both[inRecord]:
			continue
		case both[inRecord] == 0:
			fault = "are in the evidence and gone from the record"
		case both[inEvidence] == 0:
			fault = "are in the record and not in the evidence"
		}
		byFault[fault] = append(byFault[fault], id)
	}
	if len(byFault) == 0 {
		return nil, errors.New("the record changed while it was being read")
	}
	for _, fault := range slices.Sorted(maps.Keys(byFault)) {
		ids := slices.Sorted(slices.Values(byFault[fault]))
		listed := strings.Join(ids[:min(len(ids), examinedBuckets)], ", ")
		if len(ids) > examinedBuckets || len(differing) > examinedBuckets {
			listed += ", and perhaps many more"
		}
		findings = append(findings, wire.Finding{Severity: wire.Gap, Check: checkDigests, Detail: fmt.Sprintf("these transactions %s: %s", fault, listed),
			Fix: "find out who has written to Picket's own tables, and do not rely on an undo of these transactions"})
	}
	return findings, nil
}

// auditApply says, before an incident, whether an undo could write at a target.
func (s *Server) auditApply(ctx context.Context, t target.Target, task authority.AuditTask) []wire.Finding {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	applier, applies := t.(target.Applier)
	if !applies || !slices.ContainsFunc(task.Protections, func(p wire.Protection) bool { return p.Record }) {
		return nil
	}
	note := wire.Finding{Severity: wire.Note, Check: "apply_login", Detail: "No undo is possible, because the target has no apply login.",
		Fix: "picket target add " + task.Target + " URL --apply-url URL"}
	r, err := s.runners.get(task.Target)
	if err == nil && r.conn.Apply == (wire.TargetSource{}) {
		return []wire.Finding{note}
	}
	var url string
	var findings []wire.Finding
	if err == nil {
		url, err = readSource(r.conn.Apply)
	}
	if err == nil {
		findings, err = applier.AuditApply(ctx, url, task.Protections)
	}
	if err != nil {
		note.Detail = "An undo may not be possible, because the apply login could not be checked: " + fence.DetailOf(err)
		return []wire.Finding{note}
	}
	return findings
}
