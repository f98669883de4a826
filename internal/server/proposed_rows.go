package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// rowsAnswerWait is how long an approval waits for its rows to be applied. They go on being applied after that.
const rowsAnswerWait = 20 * time.Second

// proposableRows checks that a request stands for the caller's own rows, and has the target keep those.
func (s *Server) proposableRows(ctx context.Context, id auth.Identity, req *wire.ProposalRequest) error {
	type known struct {
		repeat bool
		apply  wire.TargetSource
	}
	k, err := read(s, ctx, id, func(st *step) (known, error) {
		return known{st.NameTaken(req.Action), st.ApplySource(req.Request.Target)}, nil
	})
	if err != nil || k.repeat { // the authority compares a repeat with the action that it has
		return err
	}
	return s.readingRows(ctx, id, func(ctx context.Context) error {
		r, err := s.loadRows(ctx, req.Request.Target, req.Request.Path, id.Name)
		switch {
		case err != nil:
			return err
		case r.request != req.Request || fence.Scope(req.Scope) != r.summary.Scopes[0]:
			return fence.Errorf(fence.RequestMismatch, "This is not what was rehearsed. Propose the request exactly as the rehearsal returned it, with the scope %s.", r.summary.Scopes[0])
		case r.summary.Total() == 0:
			return fence.Errorf(fence.Invalid, "The rehearsal changed no row of a table that keeps a record, so there is nothing to propose.")
		}
		plan, err := r.apply(ctx, k.apply, target.Application{Action: req.Action, Within: id.Scopes})
		if err == nil && plan.State == wire.UndoRefused {
			err = fence.Errorf(fence.PreconditionFailed, "Nothing was proposed, because the rows cannot be applied. %s", describeConflicts(plan))
		}
		if err != nil {
			return err
		}
		return targetError(req.Request.Target, r.Propose(ctx, req.Action))
	})
}

func applyURL(name string, source wire.TargetSource) (string, error) {
	if source == (wire.TargetSource{}) {
		return "", fence.Errorf(fence.Invalid, "Rows at %s need an ordinary login as which Picket writes them. Have an admin give one: picket target add %[1]s URL --apply-url URL", name)
	}
	url, err := readSource(source)
	if err != nil {
		return "", fence.Errorf(fence.Invalid, "The apply URL of %s: %s", name, fence.DetailOf(err))
	}
	return url, nil
}

func (r rehearsed) apply(ctx context.Context, source wire.TargetSource, a target.Application) (part wire.UndoPart, err error) {
	defer func() {
		if p := recover(); p != nil { // one target's driver must not take the fence down
			err = targetError(r.request.Target, fmt.Errorf("the driver failed: %v", p))
		}
	}()
	if a.ApplyURL, err = applyURL(r.request.Target, source); err != nil {
		return part, err
	}
	part, err = r.Apply(ctx, a)
	return part, targetError(r.request.Target, err)
}

// describeConflicts may quote the database, and so a row's values. It is for a reply, and never for the ledger or a log.
func describeConflicts(part wire.UndoPart) string {
	c := part.Conflicts[0]
	text := strings.TrimSuffix(c.Detail, ".")
	if key, _ := json.Marshal(c.Key); len(c.Key) > 0 {
		text = fmt.Sprintf("In %s, the row %.200s: %s", c.Resource, key, text)
	} else if c.Resource != "" {
		text = fmt.Sprintf("In %s, %s", c.Resource, text)
	}
	if part.ConflictCount > 1 {
		text += fmt.Sprintf("; and %d more", part.ConflictCount-1)
	}
	return text + "."
}

// rowsOf reads the rows of an action, and checks that they are still those that its request stands for.
func (s *Server) rowsOf(ctx context.Context, x wire.Approval) (rehearsed, error) {
	r, err := s.loadRows(ctx, x.Request.Target, x.Request.Path, x.ProposedBy)
	var proposed wire.RowSummary
	if err == nil && (json.Unmarshal([]byte(x.Request.Body), &proposed) != nil || proposed.Digest != r.summary.Digest || !slices.Equal(proposed.Scopes, r.summary.Scopes)) {
		err = fence.Errorf(fence.PreconditionFailed, "The rows that %s keeps for action %s are not those that were proposed. Someone has altered picket.rehearsals; decline it.", x.Request.Target, x.Action)
	}
	r.request = x.Request
	return r, err
}

// ActionRows returns a page of an action's rows. For staff it says whether they can still be applied.
func (s *Server) ActionRows(ctx context.Context, id auth.Identity, action string, q wire.RowQuery) (page wire.Rows, err error) {
	o, err := read(s, ctx, id, func(st *step) (authority.RowsOutlook, error) { return st.Rows(id, action) })
	offset, limit, badPage := rowPage(q)
	if err = cmp.Or(err, badPage); err != nil {
		return page, err
	}
	err = s.readingRows(ctx, id, func(ctx context.Context) error {
		r, err := s.rowsOf(ctx, o.Approval)
		if err != nil {
			return err
		}
		page = r.page(offset, limit)
		if id.Has(wire.Worker) || o.State == wire.Applied || o.State == wire.Active || o.State == wire.Declined {
			return nil
		}
		page.Blocked = o.Blocked
		plan := wire.UndoPart{Conflicts: []wire.Conflict{{Detail: o.Obstacle}}, ConflictCount: 1}
		if o.Obstacle == "" {
			if plan, err = r.apply(ctx, o.Apply, target.Application{Action: action, Within: id.Scopes}); err != nil {
				page.Detail = "The rows could not be compared with the tables: " + fence.DetailOf(err)
				return nil
			}
		}
		showConflicts(&page, plan)
		return nil
	})
	return page, err
}

func showConflicts(page *wire.Rows, plan wire.UndoPart) {
	name := func(resource string, key wire.Row) string {
		text, _ := json.Marshal(key)
		return resource + string(text)
	}
	byRow := map[string]*wire.Conflict{}
	for i := range plan.Conflicts {
		c := &plan.Conflicts[i]
		c.Transaction, byRow[name(c.Resource, c.Key)] = "", c
	}
	for i, c := range page.Changes {
		page.Changes[i].Conflict = byRow[name(c.Resource, c.Key)]
	}
	page.Checked, page.ConflictCount, page.Detail = true, plan.ConflictCount, plan.Detail
	page.Conflicts = append(page.Conflicts, plan.Conflicts[:min(len(plan.Conflicts), wire.MaxListed)]...)
}

// approveRows approves rows and applies them, unless that has been done. It answers when they are
// applied, and with precondition_failed when they are known not to be.
func (s *Server) approveRows(ctx context.Context, id auth.Identity, x wire.Approval, req wire.ProposalApproval) (wire.Approval, error) {
	var failure error
	if x.State == wire.Proposed || x.State == wire.Claimed {
		applied, err := s.startRows(ctx, id, x.Action, req)
		if err != nil && fence.CodeOf(err) != fence.KeyReused { // that is someone else's decision, which is reported below
			return wire.Approval{}, err
		} else if err == nil {
			select {
			case failure = <-applied:
			case <-ctx.Done():
			case <-s.draining:
			case <-time.After(rowsAnswerWait):
				return s.Approval(ctx, id, x.Action)
			}
		}
	}
	x, err := s.AwaitAction(ctx, id, x.Action, wire.ActionQuery{While: wire.Active, WaitMs: rowsAnswerWait.Milliseconds()})
	switch {
	case err != nil || x.State == wire.Applied || x.State == wire.Active:
		return x, err
	case x.State == wire.NotApplied && x.Epoch != 0:
		why := "The record says: " + x.Detail + "."
		if failure != nil {
			why = fence.DetailOf(failure)
		}
		return wire.Approval{}, fence.Errorf(fence.PreconditionFailed, "No row of %s was applied, and it is finished; its worker can propose again. %s", x.Action, why)
	}
	return wire.Approval{}, fence.Errorf(fence.KeyReused, "Proposal %s is already %s. Another try needs a new proposal.", x.Action, x.State)
}

// startRows records the approval, and begins to apply the rows. The channel gives what kept them from being applied, or nil.
func (s *Server) startRows(ctx context.Context, id auth.Identity, action string, req wire.ProposalApproval) (_ <-chan error, err error) {
	o, err := read(s, ctx, id, func(st *step) (authority.RowsOutlook, error) { return st.Rows(id, action) })
	if err != nil {
		return nil, err
	}
	release, err := takeTurn(ctx, s.rowTurns.approvals)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			release()
		}
	}()
	r, err := s.readyRows(ctx, o)
	if err != nil {
		return nil, err
	}
	// Once the grant is asked for, a caller who goes must not leave it unused.
	ctx = context.WithoutCancel(ctx)
	lease, err := s.grantRows(ctx, id, action, req)
	if err != nil {
		return nil, err
	}
	applied := make(chan error, 1)
	return applied, s.undos.runBeside(authority.RowsTime, func(ctx context.Context) {
		defer release()
		applied <- s.applyRows(ctx, r, o, target.Application{Action: action, Grant: lease.Grant, Within: id.Scopes})
	})
}

// grantRows records an approval of rows, and returns the grant that applies them. It ends rehearsals only after it has waited for them in vain.
func (s *Server) grantRows(ctx context.Context, id auth.Identity, action string, req wire.ProposalApproval) (lease wire.Lease, err error) {
	for _, displace := range []bool{false, true} {
		lease, err = s.awaitGrant(ctx, func(st *step, ticket authority.Ticket) { st.ApproveRows(id, action, req, displace, ticket) })
		if fence.CodeOf(err) != fence.ScopeBusy {
			break
		}
	}
	return lease, err
}

// readyRows reads the rows and tries the apply login, so that an outage leaves the proposal as it is.
func (s *Server) readyRows(ctx context.Context, o authority.RowsOutlook) (r rehearsed, err error) {
	url, err := applyURL(o.Request.Target, o.Apply)
	if err != nil {
		return r, err
	}
	err = s.atTarget(ctx, o.Request.Target, func(ctx context.Context, t target.Target) (err error) {
		if r, err = s.rowsOf(ctx, o.Approval); err != nil {
			return err
		}
		if applier, ok := t.(target.Applier); ok {
			return applier.CheckApply(ctx, url)
		}
		return nil
	})
	return r, err
}

// applyRows writes the rows under their grant, and ends it.
func (s *Server) applyRows(ctx context.Context, r rehearsed, o authority.RowsOutlook, a target.Application) error {
	part, failure := r.apply(ctx, o.Apply, a)
	var outcome, detail string
	switch {
	case failure != nil: // the receipt decides
	case part.State == wire.UndoDone:
		outcome, detail = wire.Applied, "its rows were applied"
	default:
		outcome, detail = wire.NotApplied, "a row has changed since the rehearsal, or the database refuses it"
		failure = fence.Errorf(fence.PreconditionFailed, "%s", describeConflicts(part))
	}
	// If this fails, the grant runs out, and the receipt decides then.
	_, _ = callThen(s, context.WithoutCancel(ctx), prompt, releaseWait, func(st *step) (then[struct{}], error) {
		st.EndRows(a.Action, a.Grant.Epoch(), outcome, detail)
		return closed(struct{}{}, st.Epoch(), r.summary.Scopes...), nil
	})
	return failure
}
