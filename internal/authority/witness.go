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

// witnessLink is what the authority knows of the witness.
type witnessLink struct {
	// confirmed is true once the witness has shown that this ledger is current,
	// and until another server takes it.
	confirmed bool
	displaced bool
	trouble   string      // why the witness cannot be used now
	epoch     fence.Epoch // the last one that it has
	// A target is unsealed only after a round with the witness that began after
	// its boot id was read. Asked counts such needs, and answered the rounds.
	asked, answered uint64

	seen *Sighting
	// overruled is the sighting that an admit has answered, and that may be overwritten.
	overruled *Sighting
}

// Sighting is what a server found at the witness while it had the lock.
type Sighting struct {
	// Record is nil if the witness has none; Missing then says why.
	Record  *witness.Record
	Missing string
	// Events is the size of the record's checkpoint, and LogIntact whether the
	// ledger's evidence log contains that checkpoint.
	Events    int64
	LogIntact bool
}

func (s *Sighting) same(other *Sighting) bool {
	if s.Record == nil || other.Record == nil {
		return s.Record == other.Record
	}
	return s.Record.Serial == other.Record.Serial && s.Record.Position == other.Record.Position
}

// Testimony is what the witness should be told, as of the end of a committed step.
type Testimony struct {
	Position fence.Position
	Targets  []witness.Target
	Round    uint64
}

// Testimony returns what the witness should be told. Call it between steps.
func (a *Authority) Testimony() Testimony {
	t := Testimony{Position: a.head.Position, Round: a.witness.asked}
	for _, r := range a.targets {
		if !r.Retired {
			t.Targets = append(t.Targets, witness.Target{Name: r.Name, Kind: r.Kind, Prefixes: r.prefixes})
		}
	}
	return t
}

// Sighted judges the ledger against the witness, and seals it if the witness
// knows a history that it lacks. It reports whether the witness may be overwritten.
func (a *Authority) Sighted(s Sighting) bool {
	w := &a.witness
	if s.Record != nil && s.Record.Ledger != a.head.Ledger {
		a.WitnessFailed(fmt.Sprintf("the witness belongs to the installation %s, not %s", s.Record.Ledger, a.head.Ledger), true)
		return false
	}
	w.seen, w.displaced = &s, false
	switch {
	case a.head.Seal != nil:
	case w.overruled != nil && w.overruled.same(&s):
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

// Witnessed takes note that the witness has a testimony, and that this server had the lock.
func (a *Authority) Witnessed(t Testimony) {
	w := &a.witness
	if a.head.Seal != nil || w.overruled != nil && t.Position.Epoch < a.head.Forgotten {
		return
	}
	recovered := w.trouble != "" || !w.confirmed
	w.trouble, w.overruled = "", nil
	w.epoch = max(w.epoch, t.Position.Epoch)
	if !w.confirmed {
		w.confirmed = true
		a.startTerms()
	}
	if recovered {
		a.resumeExpiries()
	}
	if recovered || t.Round > w.answered {
		w.answered = max(w.answered, t.Round)
		for _, r := range a.targets {
			a.wake(r)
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
	w := &a.witness
	w.trouble, w.seen = trouble, nil
	if displaced {
		w.confirmed, w.displaced = false, true
		a.Drain(a.notDisplaced())
	}
}

// Witnessing reports whether the witness has an epoch, and if not, whether it may soon.
func (a *Authority) Witnessing(epoch fence.Epoch) (has, soon bool) {
	return a.witness.epoch >= epoch, a.head.Seal == nil && (a.witness.trouble == "" || a.witness.overruled != nil)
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
	return a.notDisplaced()
}

func (a *Authority) notDisplaced() error {
	if a.witness.displaced {
		return fence.Errorf(fence.Unavailable, "This server is not the authority: %s. Use the server that has the witness.", a.witness.trouble)
	}
	return nil
}
