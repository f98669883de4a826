// Package sim has in-memory models of a ledger, a witness and a target, on which
// tests run the real authority with every message and crash under their control.
// The real ones are held to the same contracts by their own suites.
package sim

import (
	"maps"
	"slices"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// Ledger is what an authority has committed.
type Ledger struct {
	records map[recordID]authority.Record
	Events  []wire.Event
	// Failure, while it is set, fails every read.
	Failure error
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
	if l.Failure != nil {
		return nil, false
	}
	r, ok := l.records[recordID{kind, key}]
	return r.Value, ok
}

// Err implements [authority.Past].
func (l *Ledger) Err() error { return l.Failure }

// Load starts an authority on the ledger.
func (l *Ledger) Load(boot string) (*authority.Authority, error) {
	return authority.Load(func(kind string, fn func(string, []byte) error) error {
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
	}, int64(len(l.Events)), boot)
}

// Prune deletes the ended records that a prune selects.
func (l *Ledger) Prune(p *authority.Pruning) {
	maps.DeleteFunc(l.records, func(_ recordID, r authority.Record) bool { return !r.Ended.IsZero() && r.Ended.Before(p.Before) })
}

// Copy returns a backup.
func (l *Ledger) Copy() *Ledger {
	return &Ledger{records: maps.Clone(l.records), Events: slices.Clone(l.Events)}
}
