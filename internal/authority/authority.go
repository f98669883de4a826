// Package authority makes every decision: who is granted, who is held, what is
// contained, and when the ledger can no longer be trusted.
//
// A step is [Authority.Begin] with the time, any number of inputs, and [Authority.End],
// which returns the records and events to commit. The package opens no file or
// connection and reads no clock. Its only way out during a step is [Past], through
// which it reads single records of what has ended; a read that fails aborts the step.
//
// Nothing that a step returns may reach a client, a target or the witness before the
// commit. If the commit fails, the Authority is ahead of the ledger, and must be
// dropped and loaded again.
//
// Each kind of state has a type that keeps it consistent: grantSet, queue, holdSet,
// targetSet, witnessState and a few smaller ones. The methods of Authority are the
// decisions that span several of them.
//
// Waiters, lease deadlines and calls to targets are not recorded. After a load
// the waiters are gone, live leases get a fresh term, and every target is read
// again. An Authority is not safe for concurrent use.
package authority

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// The actors of decisions that nobody asked for, and of requests that proved no identity.
const (
	self      = "picket"
	anonymous = "anonymous"
)

// Now is the time of a step. Leases follow Mono alone.
type Now struct {
	Wall time.Time
	Mono time.Duration
	// Lapsed says that the server's lock on the witness has run out by now.
	Lapsed bool
}

// Past finds the records of what has ended, which are too many to keep in memory.
type Past interface {
	Get(kind, key string) ([]byte, bool)
	// Err returns an error if a Get has failed, and so found nothing.
	Err() error
}

// Output is what a step leaves to do.
type Output struct {
	Records []Record
	Events  []wire.Event
	// Replies answer acquires, from this step or an earlier one.
	Replies []Reply
	// Wake names the targets for which [Authority.NextTask] may have work.
	Wake []string
	// TokensChanged says that [Authority.Keyring] has changed.
	TokensChanged bool
	// OutboxesChanged says the same of [Authority.Outboxes].
	OutboxesChanged bool
}

// Authority is the fence's state.
type Authority struct {
	head head
	boot string    // random, so that two copies of one ledger never write the same history
	seq  int64     // of the last event
	hmac hash.Hash // with the grant key

	grants    grantSet
	queue     queue
	holds     holdSet
	targets   targetSet
	witness   witnessState
	marks     markSet
	policies  policySet
	effects   effectSet
	permits   permitSet
	actions   actionSet
	budgets   budgetSet
	tokens    map[string]*token
	outboxes  outboxSet
	repeats   repeats
	timers    timers
	proposals proposalSet

	now          Now
	past         Past
	out          Output
	written      map[recordID]int // index into out.Records
	writtenBytes int
	moved        bool // head changed in this step
}

// Begin starts a step and acts on the deadlines that have passed.
func (a *Authority) Begin(now Now, past Past) {
	a.now, a.past, a.writtenBytes = now, past, 0
	if now.Lapsed && a.Ready() == nil {
		a.WitnessFailed(TroubleLapsed, false)
	}
	// One expiry may end a whole family or a grant with many scopes, or store a large request.
	open := a.grants.len()
	a.queue.beginStep()
	a.timers.fire(now.Mono, func() bool {
		return open-a.grants.len() < timersPerStep && a.queue.stepHasRoom() && a.writtenBytes < timerBytesPerStep
	})
}

// Due reports whether a step at this time would have work without any input.
func (a *Authority) Due(now Now) bool {
	return a.timers.due(now.Mono) || len(a.grants.unrecorded) > 0 || a.queue.hasWork()
}

// End finishes a step.
func (a *Authority) End() Output {
	a.noteDrainedGates()
	a.handOut()
	a.dispatch()
	a.recordEndings()
	a.withdrawEnded()
	a.noteWaitingForOutcomes()
	a.fillOutboxes()
	if a.moved {
		a.position()
		a.put(kindHead, "", &a.head)
	}
	out := a.out
	out.Wake = a.targets.takeWoken()
	a.out, a.past, a.moved = Output{}, nil, false
	clear(a.written)
	return out
}

// Recycle takes back an output that is no longer used, between steps, for its memory.
func (a *Authority) Recycle(out Output) {
	if len(a.out.Events)+len(a.out.Records) == 0 && cap(out.Events)+cap(out.Records) < 4096 {
		clear(out.Events)
		clear(out.Records)
		a.out.Events, a.out.Records = out.Events[:0], out.Records[:0]
	}
}

// Epoch returns the last epoch drawn.
func (a *Authority) Epoch() fence.Epoch { return a.head.Position.Epoch }

// Keys returns the installation's id and the keys of its evidence log.
func (a *Authority) Keys() (ledger, signer, public string) {
	return a.head.Ledger, a.head.SignerKey, a.head.PublicKey
}

// draw takes the next epoch and extends the history's hash with what it is for.
func (a *Authority) draw(kind, subject string) fence.Epoch {
	p := &a.head.Position
	p.Epoch++
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %s %s", p.Hash, a.boot, p.Epoch, kind, subject))
	p.Hash = hex.EncodeToString(sum[:])
	a.moved = true
	return p.Epoch
}

// change draws an epoch for an event that moves no scope's epoch.
func (a *Authority) change(e wire.Event) fence.Epoch {
	e.Epoch = a.draw(e.Kind, e.Subject)
	a.emit(e)
	return e.Epoch
}

// position returns the head for use outside, and records it so that it can be
// recognised later. Positions that never leave need no record.
func (a *Authority) position() fence.Position {
	p := a.head.Position
	if a.moved {
		a.archive(kindHistory, epochKey(p.Epoch), p.Hash)
	}
	return p
}

func (a *Authority) inHistory(p fence.Position) bool {
	if p == (fence.Position{}) || p == a.head.Position {
		return true
	}
	var hash string
	return a.lookup(kindHistory, epochKey(p.Epoch), &hash) && hash == p.Hash
}

func (a *Authority) emit(e wire.Event) int64 {
	a.seq++
	e.Seq, e.Time = a.seq, a.now.Wall
	if e.Actor == "" {
		e.Actor = self
	}
	a.out.Events = append(a.out.Events, e)
	return e.Seq
}

// Time returns the wall time of the current step.
func (a *Authority) Time() time.Time { return a.now.Wall }
