package picket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Propose asks a person to approve a request, and does not wait. Most want [Client.ProposeAndApply].
// A missing scope is the request's path. Repeating it returns the action as it is now.
func (c *Client) Propose(ctx context.Context, request wire.ProposalRequest) (wire.Approval, error) {
	if request.Request.Target == "" {
		request.Scope = cmp.Or(request.Scope, request.Request.Path)
	}
	return do[wire.Approval](ctx, c, &call{path: "/v1/proposals", repeatable: true, extra: wire.SettleTime}, request)
}

// Preview returns what an action would change, beside what is there now.
func (c *Client) Preview(ctx context.Context, action string) (wire.Preview, error) {
	k := read("/v1/approvals/{action}/preview")
	k.extra = wire.SettleTime
	return named[wire.Preview](ctx, c, k, action, nil)
}

// ApproveProposal approves the proposal with the digest that was shown.
func (c *Client) ApproveProposal(ctx context.Context, action string, request wire.ProposalApproval) (wire.Approval, error) {
	k := decide("/v1/approvals/{action}/approve")
	k.extra = time.Minute // the server may apply rows before it answers
	return named[wire.Approval](ctx, c, k, action, request)
}

// Decline refuses a proposal that has had no grant. Its worker sees the reason.
func (c *Client) Decline(ctx context.Context, action, reason string) (wire.Approval, error) {
	return named[wire.Approval](ctx, c, decide("/v1/approvals/{action}/decline"), action, wire.ActionRefusal{Reason: reason})
}

// Withdraw takes back an action that has had no grant. A worker can do so with its own proposal.
func (c *Client) Withdraw(ctx context.Context, action, reason string) (wire.Approval, error) {
	return named[wire.Approval](ctx, c, decide("/v1/approvals/{action}/withdraw"), action, wire.ActionRefusal{Reason: reason})
}

// AwaitAction returns an action once it has left a state, or as it is after the wait, which is a minute at most.
func (c *Client) AwaitAction(ctx context.Context, action, state string, wait time.Duration) (wire.Approval, error) {
	wait = min(max(wait, 0), wire.MaxActionWait)
	k := read("/v1/approvals/{action}" + query("while", state, "wait_ms", number(millis(wait))))
	k.extra = wait
	return named[wire.Approval](ctx, c, k, action, nil)
}

// ProposeOptions say how long to wait for a person, and how to apply what they approve.
type ProposeOptions struct {
	// Wait bounds the wait for the decision and the activation. With zero only the context and the
	// proposal's expiry do. The proposal outlasts the wait, and the same call takes it up again.
	Wait time.Duration
	// Apply sends the request under the lease, in place of the client. Only a SQLite target needs it.
	Apply func(lease *Lease, request fence.Request) error
}

// ProposalError is a proposal that was not applied. Its code is not_approved if it was declined,
// withdrawn or undecided or has expired; precondition_failed if it was approved and could
// not be applied; and unreconciled if an operator must find out.
type ProposalError struct {
	// Action has the state, and in Decision the approver's reason.
	Action wire.Approval

	cause error
}

func (e *ProposalError) Error() string { return e.refusal().Error() }

// Unwrap returns the refusal as an [*Error].
func (e *ProposalError) Unwrap() error { return e.refusal() }

func (e *ProposalError) refusal() *Error {
	x := e.Action
	r := &Error{Code: fence.NotApproved, cause: e.cause}
	switch {
	case x.State == wire.Unknown || x.State == wire.Active:
		r.Code, r.OutcomeUnknown = fence.Unreconciled, true
		r.Detail = fmt.Sprintf("Action %s is %s: %s. Do not propose it again until an operator has looked.", x.Action, x.State, cmp.Or(x.Detail, "its end is not recorded yet"))
	case !x.Finished():
		r.Detail = fmt.Sprintf("Action %s is still %s, and the wait has ended. Make the same call again to go on waiting.", x.Action, x.State)
	case x.State == wire.Expired:
		r.Detail = fmt.Sprintf("Action %s has expired: %s.", x.Action, x.Detail)
	case x.State == wire.Declined:
		r.Detail = fmt.Sprintf("%s declined action %s: %s", x.ResolvedBy, x.Action, x.Decision)
	case x.ResolvedBy != "":
		r.Detail = fmt.Sprintf("%s closed action %s as not applied: %s", x.ResolvedBy, x.Action, x.Decision)
	default:
		r.Code, r.Detail = fence.PreconditionFailed, fmt.Sprintf("Action %s was approved, and not applied: %s", x.Action, x.Detail)
	}
	if e.cause != nil && fence.CodeOf(e.cause) != r.Code {
		r.Detail += " Applying it failed: " + e.cause.Error()
	}
	return r
}

// ProposeAndApply proposes a request, waits for a person, and applies it once. A proposal that is
// not applied gives a [*ProposalError], or [ErrFenced] if a hold stops it. After a crash, make the same call: it goes on where it was.
func (c *Client) ProposeAndApply(ctx context.Context, request wire.ProposalRequest, options ProposeOptions) (wire.Approval, error) {
	if err := options.canApply(wire.Approval{Request: request.Request}); err != nil {
		return wire.Approval{}, err
	}
	x, err := c.Propose(ctx, request)
	if err != nil {
		return x, err
	}
	return c.ApplyProposal(ctx, x, options)
}

func (o ProposeOptions) canApply(x wire.Approval) error {
	if r := x.Request; o.Apply == nil && r.Target != "" && r.Target != wire.DocumentsReceiver && r.Method != http.MethodPatch && !x.OfRows() {
		return fence.Errorf(fence.Invalid, "Only documents, Kubernetes objects and rehearsed rows are applied for you. Send this request to %s with that target's own client.", r.Target)
	}
	return nil
}

// AwaitDecision waits until a proposal is approved, and otherwise returns a [*ProposalError]. With zero it waits until the proposal expires.
func (c *Client) AwaitDecision(ctx context.Context, x wire.Approval, wait time.Duration) (wire.Approval, error) {
	for deadline := deadlineOf(wait); x.State == wire.Proposed && time.Now().Before(deadline); {
		if now, err := c.AwaitAction(ctx, x.Action, x.State, time.Until(deadline)); err == nil {
			x = now
		} else if !outlast(ctx, err, deadline) {
			return x, err
		}
	}
	if x.State == wire.Proposed || x.State == wire.Unknown || x.Finished() && x.State != wire.Applied {
		return x, &ProposalError{Action: x}
	}
	return x, nil
}

func deadlineOf(wait time.Duration) time.Time {
	return time.Now().Add(cmp.Or(wait, wire.ProposalLifetime+wire.MaxLifetime))
}

// outlast pauses after a failure that may pass, and reports whether to go on. A person may take days, so a wait must outlast an outage.
func outlast(ctx context.Context, err error, deadline time.Time) bool {
	return fence.CodeOf(err).Retryable() && time.Until(deadline) > maxPause && sleep(ctx, maxPause)
}

// ApplyProposal is the rest of [Client.ProposeAndApply], for an action that [Client.Propose] has returned.
func (c *Client) ApplyProposal(ctx context.Context, x wire.Approval, options ProposeOptions) (wire.Approval, error) {
	if err := options.canApply(x); err != nil {
		return x, err
	}
	deadline := deadlineOf(options.Wait)
	for {
		var err error
		switch left := time.Until(deadline); {
		case x.State == wire.Applied:
			return x, nil
		case x.Finished() || x.State == wire.Unknown:
			return x, &ProposalError{Action: x}
		case (x.State == wire.Approved || x.State == wire.Claimed) && !x.OfRows():
			var lease *Lease
			if lease, err = c.acquireApproved(ctx, x, left); err == nil {
				failure := options.apply(lease, x)
				_ = lease.Release() // if this fails, the lease runs out
				return c.outcome(ctx, x, failure)
			}
			// It may have been withdrawn, or another process of this worker may have its grant.
			if now, _ := c.Approval(ctx, x.Action); now.State != "" && now.State != wire.Approved && now.State != wire.Claimed {
				x, err = now, nil
			}
		case left <= 0:
			return x, &ProposalError{Action: x}
		default:
			var now wire.Approval
			if now, err = c.AwaitAction(ctx, x.Action, x.State, left); err == nil {
				x = now
			}
		}
		if err != nil && !outlast(ctx, err, deadline) {
			return x, err
		}
	}
}

func (c *Client) acquireApproved(ctx context.Context, x wire.Approval, wait time.Duration) (*Lease, error) {
	// Only the proposer can claim, so one request id serves, and gets the claim back after a crash.
	claim, err := c.Claim(ctx, wire.ClaimRequest{Action: x.Action, RequestID: wire.ProposerClaim})
	if err != nil {
		return nil, err
	}
	return c.Acquire(ctx, string(x.Scope), AcquireOptions{Claim: claim.Claim, Wait: min(max(wait, 0), wire.MaxWait)})
}

func (o ProposeOptions) apply(lease *Lease, x wire.Approval) (err error) {
	switch {
	case o.Apply != nil:
		err = o.Apply(lease, x.Request)
	case x.Request.Target != "":
		err = lease.Send(lease, x.Action)
	default:
		_, err = lease.Apply(lease, x.Request)
	}
	return err
}

// Send has the server make an approved request at its Kubernetes target, under this lease's grant.
func (l *Lease) Send(ctx context.Context, action string) error {
	return l.notice(string(l.Scope()), l.client.SendAction(ctx, action, l.grantRequest()))
}

// SendAction is [Lease.Send] for a grant that the caller keeps itself.
func (c *Client) SendAction(ctx context.Context, action string, grant wire.GrantRequest) error {
	_, err := named[struct{}](ctx, c, &call{path: "/v1/approvals/{action}/send", repeatable: true, write: true, extra: wire.SettleTime}, action, grant)
	return err
}

// outcome asks what became of an action whose grant has been used. The receipt decides, not the reply to the write.
func (c *Client) outcome(ctx context.Context, x wire.Approval, failure error) (wire.Approval, error) {
	now, err := c.AwaitAction(ctx, x.Action, wire.Active, wire.MaxActionWait)
	switch {
	case err != nil:
		return x, &Error{Code: cmp.Or(fence.CodeOf(err), fence.Unavailable), OutcomeUnknown: true, cause: errors.Join(err, failure),
			Detail: fmt.Sprintf("The outcome of action %s could not be read: %s Make the same call again to learn it.", x.Action, fence.DetailOf(err))}
	case now.State == wire.NotApplied && fence.CodeOf(failure).Fenced():
		return now, &Error{Code: fence.CodeOf(failure), Detail: fence.DetailOf(failure)}
	case now.State != wire.Applied:
		return now, &ProposalError{Action: now, cause: failure}
	}
	return now, nil
}
