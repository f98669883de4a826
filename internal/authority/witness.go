package authority

import (
	"cmp"
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/wire"
)

// TroubleLapsed is why nothing opens once [Now.Lapsed].
const TroubleLapsed = "this server's lock on the witness ran out before it could be renewed"

// witnessState is what the authority knows of the witness.
type witnessState struct {
	// confirmed is true once the witness has shown that this ledger is current, and
	// until another server takes the witness. Displaced is true from then on.
	confirmed, displaced bool
	// trouble is why the witness cannot be used now, or empty.
	trouble string
	// epoch is the last one that the witness has recorded.
	epoch fence.Epoch
	// A sealed target is unsealed only after a round with the witness that began after the
	// target was read. Asked numbers the requests for such a round, and answered is the
	// highest number that a finished round has served.
	asked, answered uint64

	// found is what the witness had at the last reading. An admit needs it, to pass its epoch.
	found *WitnessReading
	// admitted is the reading that an admit has accepted. Finding it again does not seal the ledger.
	admitted *WitnessReading
}

// askForRound returns the number that answered will reach after a round that begins later.
func (w *witnessState) askForRound() uint64 {
	w.asked++
	return w.asked
}

// admit accepts the last reading. Nothing opens until the witness has recorded that.
func (w *witnessState) admit() {
	w.admitted, w.confirmed = w.found, false
	w.trouble = "the witness has not recorded the admission yet"
}

// recorded takes note that the witness has some progress, and is in order.
func (w *witnessState) recorded(p Progress) {
	w.confirmed, w.trouble, w.admitted = true, "", nil
	w.epoch, w.answered = max(w.epoch, p.Position.Epoch), max(w.answered, p.Round)
}

func (w *witnessState) failed(trouble string, displaced bool) {
	w.trouble, w.found = trouble, nil
	if displaced {
		w.confirmed, w.displaced = false, true
	}
}

// notDisplaced returns an error if another server has the witness.
func (w *witnessState) notDisplaced() error {
	if w.displaced {
		return fence.Errorf(fence.Unavailable, "This server is not the authority: %s. Use the server that has the witness.", w.trouble)
	}
	return nil
}

// WitnessReading is what a server found at the witness while it had the lock.
type WitnessReading struct {
	// Record is nil if the witness has none; Missing then says why.
	Record  *witness.Record
	Missing string
	// Events is the size of the record's checkpoint, and LogIntact whether the
	// ledger's evidence log contains that checkpoint.
	Events    int64
	LogIntact bool
}

func (s *WitnessReading) same(other *WitnessReading) bool {
	if s.Record == nil || other.Record == nil {
		return s.Record == other.Record
	}
	return s.Record.Serial == other.Record.Serial && s.Record.Position == other.Record.Position
}

// Progress is how far the ledger has come, as the witness should record it.
type Progress struct {
	Position fence.Position
	Targets  []witness.Target
	// Round changes when the witness must be read again, even with nothing new to record.
	Round uint64
}

// Progress returns what the witness should be told. Call it between steps.
func (a *Authority) Progress() Progress {
	p := Progress{Position: a.head.Position, Round: a.witness.asked}
	for _, t := range a.targets.all {
		if !t.Retired {
			p.Targets = append(p.Targets, witness.Target{Name: t.Name, Kind: t.Kind, Prefixes: t.prefixes})
		}
	}
	return p
}

// WitnessRead judges the ledger against the witness, and seals it if the witness
// knows a history that it lacks. It reports whether the witness may be overwritten.
func (a *Authority) WitnessRead(s WitnessReading) bool {
	w := &a.witness
	if s.Record != nil && s.Record.Ledger != a.head.Ledger {
		a.WitnessFailed(fmt.Sprintf("the witness belongs to the installation %s, not %s", s.Record.Ledger, a.head.Ledger), true)
		return false
	}
	w.found, w.displaced = &s, false
	switch {
	case a.head.Seal != nil:
	case w.admitted != nil && w.admitted.same(&s):
	case s.Record == nil:
		a.seal(wire.SealWitnessMissing, 0, "%s", s.Missing)
	case s.Record.Position.Epoch > a.Epoch():
		a.seal(wire.SealWitnessAhead, s.Record.Position.Epoch, "the witness is at epoch %d and this ledger at %d", s.Record.Position.Epoch, a.Epoch())
	case !a.inHistory(s.Record.Position):
		a.seal(wire.SealWitnessForked, s.Record.Position.Epoch, "the witness has another history than this ledger at epoch %d", s.Record.Position.Epoch)
	case !s.LogIntact:
		a.seal(wire.SealWitnessAhead, s.Record.Position.Epoch, "the witness has seen %d events, and this ledger lacks some of them", s.Events)
	}
	return a.head.Seal == nil
}

// Witnessed takes note that the witness has recorded some progress, and that this server had the lock.
func (a *Authority) Witnessed(p Progress) {
	before := a.witness
	if a.head.Seal != nil || before.admitted != nil && p.Position.Epoch < a.head.Forgotten {
		return
	}
	if a.witness.recorded(p); !before.confirmed {
		a.startTerms()
	}
	recovered := before.trouble != "" || !before.confirmed
	if recovered {
		a.resumeExpiries()
	}
	if recovered || p.Round > before.answered {
		for _, t := range a.targets.all {
			a.targets.wake(t)
		}
		a.queue.recheck(fence.Root)
	}
}

// startTerms gives every lease a fresh term: its holder could not renew while
// the authority was away.
func (a *Authority) startTerms() {
	for g := range a.grants.overlapping(fence.Root) {
		if g.handover == nil {
			a.startTerm(g)
		}
	}
}

// WitnessFailed takes note that the witness is out of reach, or with displaced
// that another server has it.
func (a *Authority) WitnessFailed(trouble string, displaced bool) {
	if a.witness.failed(trouble, displaced); displaced {
		a.Drain(a.witness.notDisplaced())
	}
}

// Witnessing reports whether the witness has an epoch, and if not, whether it may soon.
func (a *Authority) Witnessing(epoch fence.Epoch) (has, soon bool) {
	return a.witness.epoch >= epoch, a.head.Seal == nil && (a.witness.trouble == "" || a.witness.admitted != nil)
}

func (a *Authority) witnessDetail() string {
	if s := a.head.Seal; s != nil {
		return "the ledger is sealed: " + s.Detail
	}
	return cmp.Or(a.witness.trouble, "the witness has not acknowledged yet")
}

// Ready returns nil if the authority may open anything or accept a write.
func (a *Authority) Ready() error {
	if a.head.Seal != nil {
		return a.sealedError()
	}
	if a.witness.trouble != "" {
		return fence.Errorf(fence.Unavailable, "Nothing is granted or written without the witness: %s. Try again when it is back.", a.witness.trouble)
	}
	return nil
}

// trusted reports whether this ledger was shown to be current, and nothing has shown otherwise since.
func (a *Authority) trusted() bool { return a.witness.confirmed && a.head.Seal == nil }

// confirmed returns nil if the ledger is trusted, even if the witness is out of reach now.
func (a *Authority) confirmed() error {
	if a.trusted() {
		return nil
	}
	return a.Ready()
}

// closable returns nil if a hold can take effect here.
func (a *Authority) closable() error {
	if a.head.Seal != nil {
		return fence.Errorf(fence.ReceiverSealed, "The ledger is sealed (%s), and drives no target. To stop everything: "+
			"picket admit --reason TEXT, which holds /. To close one target now: picket target seal URL", a.head.Seal.Detail)
	}
	return a.witness.notDisplaced()
}
