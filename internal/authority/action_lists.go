package authority

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

// FinishedActions is the kind of record that lists the finished actions, newest first in the order of its keys.
const FinishedActions = "finished_action"

// Bodies above these sizes are left out of the lists that workers can fill. That of rows only counts them.
const (
	listedBodyBytes = 1 << 10
	listedRowsBytes = 16 << 10
)

var finishedStates = []string{wire.Finished, wire.Applied, wire.NotApplied, wire.Expired, wire.Declined}

// ListsFinished reports whether a list with this state comes from the records of [FinishedActions].
func ListsFinished(state string) bool { return slices.Contains(finishedStates, state) }

func (a *Authority) actionView(x *action) wire.Approval {
	v := x.Approval
	if a.activatedInAdvance(x) {
		v.ActivatedBy = x.Activation.By
	}
	return v
}

func brief(x wire.Approval) wire.Approval {
	if size := len(x.Request.Body); size > listedRowsBytes || size > listedBodyBytes && !x.OfRows() {
		x.Request.Body, x.BodyOmitted = "", true
	}
	return x
}

// listFinished adds an action to the list, once its last change has drawn its epoch.
func (a *Authority) listFinished(x *action) {
	a.archive(FinishedActions, epochKey(fence.MaxEpoch-a.Epoch()), brief(x.Approval))
}

func (a *Authority) actionListing(id auth.Identity, q wire.ListQuery) (listing, error) {
	return a.listing(id, q, append([]string{wire.Proposed, wire.Approved, wire.Claimed, wire.Active, wire.Unknown}, finishedStates...)...)
}

func (l listing) findsAction(x *wire.Approval) bool {
	return (l.State == wire.Finished || l.inState(x.State)) && l.under.Covers(x.Scope) && l.id.Covers(x.Scope) &&
		l.finds(x.Scope, x.Action+"\n"+x.ProposedBy+"\n"+x.ClaimedBy)
}

// Approvals lists the approved actions that are unfinished, or with that state the proposed ones.
func (a *Authority) Approvals(id auth.Identity, q wire.ListQuery) (rows []wire.Approval, next string, _ error) {
	l, err := a.actionListing(id, q)
	if err != nil {
		return nil, "", err
	}
	if l.State == wire.Proposed {
		rows, next = collect(a.proposals.index, l, func(x *action) (wire.Approval, bool) { return brief(x.Approval), l.findsAction(&x.Approval) })
	} else {
		rows, next = collect(a.actions.index, l, func(x *action) (wire.Approval, bool) { return a.actionView(x), l.findsAction(&x.Approval) })
	}
	return rows, next, nil
}

// FinishedSearch is an authorised search of the finished actions. It is used outside a step.
type FinishedSearch struct{ listing }

// SearchFinished authorises a list of finished actions.
func (a *Authority) SearchFinished(id auth.Identity, q wire.ListQuery) (FinishedSearch, error) {
	l, err := a.actionListing(id, q)
	if err == nil {
		err = optionalKey("after", q.After)
	}
	return FinishedSearch{l}, err
}

// Match decodes a record of [FinishedActions], and reports whether the search finds it.
func (s FinishedSearch) Match(record []byte) (x wire.Approval, found bool, _ error) {
	if err := json.Unmarshal(record, &x); err != nil {
		return x, false, fmt.Errorf("the record of a finished action is damaged: %w", err)
	}
	return x, s.findsAction(&x), nil
}
