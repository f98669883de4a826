package authority

import (
	"cmp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// owner checks that the caller has an open grant that covers a scope.
func (c *call) owner(scopeText string, text fence.Grant) (*grant, error) {
	c.submitted = text.Epoch()
	scope, err := c.parse("scope", scopeText, wire.Worker)
	if err != nil {
		return nil, err
	}
	if err := c.a.confirmed(); err != nil {
		return nil, err
	}
	h := c.a.holds.againstOwning(c.id.Name, scope)
	g, state := c.a.stateFor(text, h)
	err = fence.CheckOwner(state, fence.Attempt{Grant: text, Executor: c.id.Name, Scope: scope}, c.a.now.Wall)
	return g, c.a.explain(err, text, h)
}

func (a *Authority) stateFor(text fence.Grant, h *hold) (*grant, fence.State) {
	state := fence.State{Sealed: a.head.Seal != nil, Held: h != nil}
	g := a.live(text.Epoch())
	if g != nil {
		state.Open = &g.Entry
	}
	return g, state
}

// explain adds to a rejection what only the ledger knows. A grant that this
// installation issued and the ledger has never heard of proves a restore.
func (a *Authority) explain(err error, text fence.Grant, h *hold) error {
	code := fence.CodeOf(err)
	if code != fence.ReceiverHeld && code != fence.StaleOrUnknownEpoch && code != fence.InactiveGrant {
		return err
	}
	epoch := text.Epoch()
	var ended *endedGrant
	if a.authentic(text) {
		ended = a.endedAs(text)
		open := a.grants.byEpoch[epoch]
		known := ended != nil || open != nil && open.SecretHash == text.SecretHash()
		if !known && epoch > a.head.Forgotten {
			a.seal(wire.SealGrantAhead, epoch, "a worker showed a grant with epoch %d that this installation issued and this ledger does not have", epoch)
			return a.sealedError()
		}
	}
	switch {
	case h != nil:
		return fence.Errorf(fence.ReceiverHeld, "%s. Stop this work and do not retry.", h)
	case ended != nil:
		return a.endedError(epoch, ended)
	}
	return err
}

// Clearance is a document write that has passed the fence.
type Clearance struct {
	Path  fence.Scope
	Epoch fence.Epoch // 0 under the rule highest
	// Action is set for an approved request, whose receipt is kept under this name.
	Action string

	call   *call
	action *action
	budget fence.Budget
}

// CheckWrite is the fence of the built-in documents. Highest returns the highest
// outside token accepted for a document. The caller must end a clearance with
// [Authority.Wrote] or [Clearance.Refuse], unless it changes nothing.
func (a *Authority) CheckWrite(id auth.Identity, w *wire.Write, highest func(fence.Scope) int64) (_ Clearance, err error) {
	c := a.call(id, w.Method)
	defer c.done(&err)
	c.submitted = w.Grant.Epoch()
	path, err := c.parse("path", w.Path, wire.Worker)
	if err != nil {
		return Clearance{}, err
	}
	if path == fence.Root {
		return Clearance{}, fence.Errorf(fence.Invalid, "path is /; a document needs a name, such as drafts/17")
	}
	if err := optionalKey(wire.HeaderKey, w.Key); err != nil {
		return Clearance{}, err
	}
	if err := a.Ready(); err != nil {
		return Clearance{}, err
	}
	h := a.holds.againstWriting(id.Name, path)
	if a.policies.inForce(path).Rule == wire.RuleHighest {
		return Clearance{Path: path, call: c}, cmp.Or(c.checkToken(w.FencingToken, h, highest(path)), a.undoAt(path))
	}
	g, state := a.stateFor(w.Grant, h)
	request := fence.Request{Method: w.Method, Path: string(path), ContentType: w.ContentType, IfMatch: w.IfMatch, Body: w.Body}
	attempt := fence.Attempt{Grant: w.Grant, Executor: id.Name, Scope: path, Request: &request}
	if w.IfNoneMatch != "" {
		attempt.Request = nil // no approval covers that header
	}
	if err := fence.Check(state, attempt, a.now.Wall); err != nil {
		return Clearance{}, a.explain(err, w.Grant, h)
	}
	if err := g.mayWrite(); err != nil {
		return Clearance{}, err
	}
	return Clearance{Path: path, Epoch: g.Epoch, Action: g.Action, call: c, action: a.actions.byName[g.Action], budget: g.Budget}, nil
}

func (c *call) checkToken(token *int64, h *hold, highest int64) error {
	if h != nil {
		return c.a.explain(fence.CheckHighest(fence.State{Held: true}, c.scope, 0, 0), "", h)
	}
	if token == nil {
		return fence.Errorf(fence.GrantRequired, "%s is under the rule highest: send your lock service's token as %s.", c.scope, wire.HeaderFencingToken)
	}
	if *token < 0 {
		return fence.Errorf(fence.Invalid, "%s is %d; it must not be negative", wire.HeaderFencingToken, *token)
	}
	c.submitted = fence.Epoch(*token)
	return fence.CheckHighest(fence.State{}, c.scope, *token, highest)
}

// AtRevision refuses a proposal's request if the document is not as its approver saw it.
func (p Clearance) AtRevision(revision int64) error {
	if p.action == nil {
		return nil
	}
	return CheckRevision(p.action.Revision, revision)
}

// CheckRevision returns an error if an approver was shown another revision of a document.
func CheckRevision(shown *int64, revision int64) error {
	if shown != nil && *shown != revision {
		return fence.Errorf(fence.PreconditionFailed, "The document has changed: it is at revision %d, and the approver was shown %d.", revision, *shown)
	}
	return nil
}

// Refuse records that a permitted write failed on its receipt or its preconditions.
func (p Clearance) Refuse(err error) error {
	if p.action != nil {
		p.action.refusal = fence.DetailOf(err)
	}
	p.call.done(&err)
	return err
}

// Wrote records a permitted write, and returns the seq of its event.
func (a *Authority) Wrote(p Clearance, revision int64, key, digest string) int64 {
	e := wire.Event{
		Kind: wire.EventWritten, Scope: p.Path, Actor: p.call.id.Name, Operation: p.call.operation,
		Epoch: p.Epoch, Revision: revision, Key: key, Digest: digest, Subject: p.Action,
	}
	if p.Epoch == 0 {
		e.SubmittedEpoch = p.call.submitted
	}
	seq := a.emit(e)
	if x := a.actions.byName[p.Action]; x != nil {
		a.moveAction(x, wire.Applied, self, "", "its request was applied")
	}
	a.countDocument(p.budget)
	return seq
}
