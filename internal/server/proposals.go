package server

import (
	"context"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Propose records a worker's proposal, if its receiver can hold a grant to exactly that request.
func (s *Server) Propose(ctx context.Context, id auth.Identity, req wire.ProposalRequest) (wire.Approval, error) {
	type checked struct {
		req         wire.ProposalRequest
		protections []wire.Protection
	}
	c, err := read(s, ctx, id, func(st *step) (checked, error) {
		canonical, err := st.CheckProposal(id, req)
		return checked{canonical, st.Protections(canonical.Request.Target)}, err
	})
	if err != nil {
		return wire.Approval{}, err
	}
	if r := &c.req.Request; r.Target != "" && (wire.Approval{Request: *r}).OfRows() {
		err = s.proposableRows(ctx, id, &c.req)
	} else {
		err = s.approvable(ctx, c.req.Scope, r, c.protections)
	}
	if err != nil {
		return wire.Approval{}, err
	}
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.stored(st.Propose(id, c.req)) })
}

// ApproveProposal approves the proposal that has the digest, unless it can no longer apply.
func (s *Server) ApproveProposal(ctx context.Context, id auth.Identity, action string, req wire.ProposalApproval) (wire.Approval, error) {
	x, err := read(s, ctx, id, func(st *step) (wire.Approval, error) { return st.CheckProposalApproval(id, action, req) })
	if err == nil && x.OfRows() {
		return s.approveRows(ctx, id, x, req)
	}
	switch {
	case err != nil:
	case x.State == wire.Proposed:
		err = s.stillApplies(ctx, id, x, req.ExpectRevision)
	case req.Activate && x.ActivatedBy == "" && (x.State == wire.Approved || x.State == wire.Claimed):
		err = s.stillApplies(ctx, id, x, nil) // the revision of its approval stands
	}
	if err != nil {
		return wire.Approval{}, err
	}
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.ApproveProposal(id, action, req) })
}

func (s *Server) stillApplies(ctx context.Context, id auth.Identity, x wire.Approval, revision *int64) error {
	p, err := s.preview(ctx, id, x.Action, revision)
	if err != nil || p.Applicable || p.Approval.State != x.State { // someone else has decided, which the authority reports
		return err
	}
	return fence.Errorf(fence.PreconditionFailed, "Proposal %s cannot apply, so nothing was approved or activated. %s "+
		"Look again, or tell its worker: picket action decline %[1]s --reason TEXT", x.Action, p.Obstacle)
}

// Decline refuses a proposal that has had no grant.
func (s *Server) Decline(ctx context.Context, id auth.Identity, action string, req wire.ActionRefusal) (wire.Approval, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.stored(st.Decline(id, action, req.Reason)) })
}

// Withdraw takes back an action that has had no grant.
func (s *Server) Withdraw(ctx context.Context, id auth.Identity, action string, req wire.ActionRefusal) (wire.Approval, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.stored(st.Withdraw(id, action, req.Reason)) })
}

// stored counts an action's body toward the bound on a group, so that many large ones do not delay a hold.
func (st *step) stored(x wire.Approval, err error) (wire.Approval, error) {
	st.load += len(x.Request.Body)
	return x, err
}

// Preview sets what an action would change beside what is there now. If the receiver cannot
// be read, the preview says so, and still shows the action.
func (s *Server) Preview(ctx context.Context, id auth.Identity, action string) (wire.Preview, error) {
	p, err := s.preview(ctx, id, action, nil)
	if err != nil && p.Approval.Action != "" {
		p.Obstacle, err = "It could not be compared with what is there now. "+fence.DetailOf(err), nil
	}
	return p, err
}

// preview takes a document at another revision than shown, if that is set, for an obstacle.
func (s *Server) preview(ctx context.Context, id auth.Identity, action string, shown *int64) (wire.Preview, error) {
	type outlook struct {
		wire.Preview
		revision    *int64
		protections []wire.Protection
	}
	o, err := read(s, ctx, id, func(st *step) (o outlook, err error) {
		o.Preview, o.revision, err = st.Outlook(id, action)
		o.protections = st.Protections(o.Approval.Request.Target)
		return o, err
	})
	p, x := o.Preview, o.Approval
	switch {
	case err != nil || p.Obstacle != "":
		return p, err
	case x.OfRows():
		p.Obstacle, p.Blocked, p.Displaces = "Its rows are compared at GET /v1/approvals/"+x.Action+"/rows.", "", ""
		return p, nil
	case x.Request.Target == "":
		if shown == nil {
			shown = o.revision
		}
		err = s.Compare(ctx, x.Request, shown, &p)
	default:
		err = s.atTarget(ctx, x.Request.Target, func(ctx context.Context, t target.Target) error {
			if comparer, ok := t.(target.Comparer); ok {
				return comparer.Compare(ctx, x.Scope, x.Request, o.protections, &p)
			}
			return nil
		})
	}
	p.Applicable = err == nil && p.Obstacle == ""
	return p, err
}
