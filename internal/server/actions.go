package server

import (
	"context"
	"net/http"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Approve records an action, if its receiver can hold a grant to exactly that request.
func (s *Server) Approve(ctx context.Context, id auth.Identity, req wire.ApprovalRequest) (wire.Approval, error) {
	type checked struct {
		req         wire.ApprovalRequest
		protections []wire.Protection
	}
	c, err := read(s, ctx, id, func(st *step) (checked, error) {
		canonical, err := st.CheckApproval(id, req)
		return checked{canonical, st.Protections(canonical.Request.Target)}, err
	})
	if err != nil {
		return wire.Approval{}, err
	}
	if r := &c.req.Request; r.Target == "" {
		err = approvableDocument(r)
	} else {
		err = s.approvableAtTarget(ctx, c.req, c.protections)
	}
	if err != nil {
		return wire.Approval{}, err
	}
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.Approve(id, c.req) })
}

func approvableDocument(r *fence.Request) error {
	if r.Method == http.MethodPut && r.ContentType == "" {
		r.ContentType = wire.JSON // what every client sends
	}
	_, err := documents.Parse(wire.Write{Method: r.Method, Path: r.Path, ContentType: r.ContentType, IfMatch: r.IfMatch, Body: r.Body})
	if err != nil {
		return fence.Errorf(fence.CodeOf(err), "request: %s", fence.DetailOf(err))
	}
	return nil
}

func (s *Server) approvableAtTarget(ctx context.Context, req wire.ApprovalRequest, protections []wire.Protection) error {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	t, err := s.runners.target(req.Request.Target)
	if err == nil {
		err = target.Approvable(ctx, t, fence.Scope(req.Scope), req.Request, protections)
	}
	return targetError(req.Request.Target, err)
}

// Approval returns one action.
func (s *Server) Approval(ctx context.Context, id auth.Identity, action string) (wire.Approval, error) {
	return read(s, ctx, id, func(st *step) (wire.Approval, error) { return st.Approval(id, action) })
}

// Approvals lists the unfinished actions.
func (s *Server) Approvals(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.ApprovalList, error) {
	rows, next, err := page(s, ctx, id, q, (*authority.Authority).Approvals)
	return wire.ApprovalList{Approvals: rows, Next: next}, err
}

// Claim gives an action to one worker.
func (s *Server) Claim(ctx context.Context, id auth.Identity, req wire.ClaimRequest) (wire.Claim, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Claim, error) { return st.Claim(id, req) })
}

// ResolveAction records an operator's finding on an action.
func (s *Server) ResolveAction(ctx context.Context, id auth.Identity, action string, req wire.ResolveRequest) (wire.Approval, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.ResolveAction(id, action, req) })
}
