package sim

import (
	"reflect"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

// Witness is a witness's record. A copy of the value is a backup; the zero value is a lost witness.
type Witness struct {
	Record *witness.Record
	// last stands for the checkpoint.
	last wire.Event
}

// Sight returns what a server with this ledger finds.
func (w *Witness) Sight(l *Ledger) authority.Sighting {
	if w.Record == nil {
		return authority.Sighting{Missing: witness.ErrMissing.Error()}
	}
	n := w.last.Seq
	return authority.Sighting{Record: w.Record, Events: n, LogIntact: n <= int64(len(l.Events)) && reflect.DeepEqual(l.Events[n-1], w.last)}
}

// Swap stores a testimony with the last event of its log.
func (w *Witness) Swap(ledgerID string, t authority.Testimony, last wire.Event) {
	next := witness.Record{Version: witness.FormatVersion, Serial: 1, Ledger: ledgerID, Position: t.Position, Targets: t.Targets}
	if w.Record != nil {
		next.Serial += w.Record.Serial
	}
	w.Record, w.last = &next, last
}
