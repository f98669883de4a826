// Package sim has in-memory models of a ledger and a target. Its tests run the real
// server on them, with every message and crash under their control. The real
// ledgers and targets are held to the same contracts by their own suites.
package sim

import (
	"maps"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// Ledger is what an authority has committed.
type Ledger struct {
	records map[recordID]authority.Record
	Events  []wire.Event
	hashes  []tlog.Hash // of the evidence log, if a server writes it
}

type recordID struct{ kind, key string }

// NewLedger returns an empty ledger.
func NewLedger() *Ledger { return &Ledger{records: map[recordID]authority.Record{}} }

// Commit stores the output of a step.
func (l *Ledger) Commit(out authority.Output) {
	for _, r := range out.Records {
		if id := (recordID{r.Kind, r.Key}); r.Value == nil {
			delete(l.records, id)
		} else {
			l.records[id] = r
		}
	}
	l.Events = append(l.Events, out.Events...)
}

// Get implements [authority.Past].
func (l *Ledger) Get(kind, key string) ([]byte, bool) {
	r, ok := l.records[recordID{kind, key}]
	return r.Value, ok
}

// Err implements [authority.Past].
func (l *Ledger) Err() error { return nil }

// Load starts an authority on the ledger.
func (l *Ledger) Load(boot string) (*authority.Authority, error) {
	return authority.Load(l.each, int64(len(l.Events)), boot)
}

func (l *Ledger) each(kind string, fn func(string, []byte) error) error {
	var keys []string
	for id := range l.records {
		if id.kind == kind {
			keys = append(keys, id.key)
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		if err := fn(key, l.records[recordID{kind, key}].Value); err != nil {
			return err
		}
	}
	return nil
}

// Prune deletes the ended records that a prune selects.
func (l *Ledger) Prune(p *authority.Pruning) {
	maps.DeleteFunc(l.records, func(_ recordID, r authority.Record) bool { return !r.Ended.IsZero() && r.Ended.Before(p.Before) })
}

// Copy returns a backup.
func (l *Ledger) Copy() *Ledger {
	return &Ledger{records: maps.Clone(l.records), Events: slices.Clip(l.Events), hashes: slices.Clip(l.hashes)}
}
