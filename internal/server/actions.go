package server

import (
	"context"
	"errors"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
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
	if err := s.approvable(ctx, c.req.Scope, &c.req.Request, c.protections); err != nil {
		return wire.Approval{}, err
	}
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.Approve(id, c.req) })
}

// approvable asks a request's receiver whether it can hold a grant on a scope to that request.
func (s *Server) approvable(ctx context.Context, scope string, r *fence.Request, protections []wire.Protection) error {
	if r.Target == "" {
		return s.Approvable(ctx, r)
	}
	return s.atTarget(ctx, r.Target, func(ctx context.Context, t target.Target) error {
		return target.Approvable(ctx, t, fence.Scope(scope), *r, protections)
	})
}

func (s *Server) atTarget(ctx context.Context, name string, ask func(context.Context, target.Target) error) error {
	ctx, cancel := context.WithTimeout(ctx, taskTimeout)
	defer cancel()
	t, err := s.runners.target(name)
	if err == nil {
		err = ask(ctx, t)
	}
	return targetError(name, err)
}

// Approval returns one action.
func (s *Server) Approval(ctx context.Context, id auth.Identity, action string) (wire.Approval, error) {
	return read(s, ctx, id, func(st *step) (wire.Approval, error) { return st.Approval(id, action) })
}

// Approvals lists actions: by default the approved ones that are unfinished.
func (s *Server) Approvals(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.ApprovalList, error) {
	if authority.ListsFinished(q.State) {
		return s.finishedActions(ctx, id, q)
	}
	rows, next, err := page(s, ctx, id, q, (*authority.Authority).Approvals)
	return wire.ApprovalList{Approvals: rows, Next: next}, err
}

// finishedLooks bounds the finished actions that one request looks at.
const finishedLooks = 5000

var errPageEnds = errors.New("the page ends here")

// finishedActions reads the ledger away from the writer, newest first.
func (s *Server) finishedActions(ctx context.Context, id auth.Identity, q wire.ListQuery) (wire.ApprovalList, error) {
	search, err := read(s, ctx, id, func(st *step) (authority.FinishedSearch, error) { return st.SearchFinished(id, q) })
	if err != nil {
		return wire.ApprovalList{}, err
	}
	list, looks, last := wire.ApprovalList{Approvals: []wire.Approval{}}, 0, ""
	err = s.cfg.Ledger.RecordsAfter(ctx, authority.FinishedActions, q.After, func(key string, record []byte) error {
		x, found, err := search.Match(record)
		if looks++; looks > finishedLooks || found && len(list.Approvals) == search.Limit {
			list.Next = last
			return errPageEnds
		}
		if last = key; found {
			list.Approvals = append(list.Approvals, x)
		}
		return err
	})
	if err != nil && !errors.Is(err, errPageEnds) {
		return wire.ApprovalList{}, ledger.ReadError(err)
	}
	return list, nil
}

// Claim gives an action to one worker.
func (s *Server) Claim(ctx context.Context, id auth.Identity, req wire.ClaimRequest) (wire.Claim, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Claim, error) { return st.Claim(id, req) })
}

// SendAction sends an approved request to its target under the caller's grant, for a worker with no client of its own for that target.
func (s *Server) SendAction(ctx context.Context, id auth.Identity, action string, req wire.GrantRequest) (struct{}, error) {
	entries, err := call(s, ctx, ordinary, func(st *step) (map[string]fence.Entry, error) { return st.Entries(id, req) })
	if err != nil {
		return struct{}{}, err
	}
	for name, entry := range entries { // an action's grant is open at one target at most
		if entry.Action == action && entry.Request != nil {
			return struct{}{}, s.atTarget(ctx, name, func(ctx context.Context, t target.Target) error {
				if sender, ok := t.(target.Sender); ok {
					return sender.Send(ctx, entry)
				}
				return fence.Errorf(fence.Invalid, "The server cannot send a request to %s. Send it there with that target's own client.", name)
			})
		}
	}
	return struct{}{}, fence.Errorf(fence.RequestMismatch, "The grant (epoch %d) is not that of an action %s at a target.", req.Grant.Epoch(), action)
}

// ResolveAction records an operator's finding on an action.
func (s *Server) ResolveAction(ctx context.Context, id auth.Identity, action string, req wire.ResolveRequest) (wire.Approval, error) {
	return witnessed(s, ctx, id, func(st *step) (wire.Approval, error) { return st.ResolveAction(id, action, req) })
}
