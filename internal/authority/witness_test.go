package authority_test

import (
	"reflect"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/sim"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

// modelWitness is a witness's record. A copy of the value is a backup; the zero value is a lost witness.
type modelWitness struct {
	Record *witness.Record
	// last stands for the checkpoint.
	last wire.Event
}

// Read returns what a server with this ledger finds.
func (w *modelWitness) Read(l *sim.Ledger) authority.WitnessReading {
	if w.Record == nil {
		return authority.WitnessReading{Missing: witness.ErrMissing.Error()}
	}
	n := w.last.Seq
	return authority.WitnessReading{Record: w.Record, Events: n, LogIntact: n <= int64(len(l.Events)) && reflect.DeepEqual(l.Events[n-1], w.last)}
}

// Swap stores a progress with the last event of its log.
func (w *modelWitness) Swap(ledgerID string, t authority.Progress, last wire.Event) {
	next := witness.Record{Version: witness.FormatVersion, Serial: 1, Ledger: ledgerID, Position: t.Position, Targets: t.Targets}
	if w.Record != nil {
		next.Serial += w.Record.Serial
	}
	w.Record, w.last = &next, last
}
