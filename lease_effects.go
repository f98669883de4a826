package picket

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// ErrEffectFailed is wrapped by an [EffectFunc] that is certain that its call
// changed nothing. Any other error leaves the effect unknown. A carried effect stays
// unknown even so, and the error matches [ErrOutcomeUnknown]: the earlier attempt may have made the call.
var ErrEffectFailed = errors.New("the call was refused and changed nothing")

// EffectFunc makes a call to something that cannot enforce a fence, passing key
// to it as the idempotency key. Its result, any JSON up to 16 KiB, is kept.
type EffectFunc func(ctx context.Context, key string) (result any, err error)

// Effect records a call under the grant, makes it and reports how it ended. If
// an earlier attempt with this key is done, it returns that one and does not call.
// If another caller under this grant is making the call, it fails with [ErrBusy].
//
// The call is tracked, not fenced: once begun, nothing stops it. Its context
// ends with ctx or the lease. Its outcome is reported even so, but once the grant
// has ended the report is only evidence, and the error matches [ErrFenced].
func (l *Lease) Effect(ctx context.Context, key, description string, call EffectFunc) (wire.Effect, error) {
	return l.EffectIn(ctx, string(l.Scope()), key, description, call)
}

// effectName identifies an effect: keys are compared within a scope.
type effectName struct {
	scope fence.Scope
	key   string
}

// EffectIn is [Lease.Effect] in any scope that the grant covers, where Effect uses the
// first. Keys are compared within a scope, so every attempt must name the same one.
func (l *Lease) EffectIn(ctx context.Context, scope, key, description string, call EffectFunc) (wire.Effect, error) {
	if _, err := fence.ParseScope(scope); err != nil { // an empty one is not the default
		return wire.Effect{}, err
	}
	return l.EffectWith(ctx, key, EffectOptions{Scope: scope, Description: description}, call)
}

// EffectOptions are all optional.
type EffectOptions struct {
	// Scope is as for [Lease.EffectIn]; the default is the lease's first.
	Scope string
	// Description helps an operator to find out what happened.
	Description string
	// Fingerprint is up to 16 KiB of text that stands for the call's request, such as its
	// body. The same key with another one fails with [fence.KeyReused]. Only its hash is kept.
	Fingerprint string
}

// EffectWith is [Lease.Effect] with options.
func (l *Lease) EffectWith(ctx context.Context, key string, options EffectOptions, call EffectFunc) (wire.Effect, error) {
	scope := cmp.Or(options.Scope, string(l.Scope()))
	parsed, err := fence.ParseScope(scope)
	if err != nil {
		return wire.Effect{}, err
	}
	name := effectName{parsed, key}
	if _, running := l.effects.LoadOrStore(name, nil); running {
		return wire.Effect{}, &Error{Code: fence.ScopeBusy, Detail: fmt.Sprintf("The effect %q is already running under this lease.", key)}
	}
	defer l.effects.Delete(name)
	effect, err := l.beginEffect(ctx, name, options)
	switch {
	case err != nil:
		return effect, l.notice(scope, err)
	case effect.State == wire.Done:
		return effect, nil
	case effect.State != wire.Open:
		return effect, &Error{Code: fence.Unreconciled, Detail: fmt.Sprintf("Effect %s is %s, so the call was not made. An operator must resolve it.", effect.ID, effect.State)}
	}

	report, callErr := l.runEffect(ctx, effect, call)
	finished, err := l.client.FinishEffect(context.WithoutCancel(ctx), effect.ID, report)
	if code := fence.CodeOf(err); report.Result != nil && (code == fence.TooLarge || code == fence.Invalid) {
		// The outcome matters more than a result that cannot be kept.
		callErr, report.Result = err, nil
		finished, err = l.client.FinishEffect(context.WithoutCancel(ctx), effect.ID, report)
	}
	if err != nil {
		return effect, errors.Join(l.notice(string(l.Scope()), err), callErr)
	}
	return finished, callErr
}

// beginEffect keeps its request id until it succeeds. A begin whose reply was
// lost may have opened the effect, and only the same id can then make the call.
func (l *Lease) beginEffect(ctx context.Context, name effectName, options EffectOptions) (wire.Effect, error) {
	kept, _ := l.unanswered.LoadOrStore(name, orNewKey(""))
	id, _ := kept.(string)
	effect, err := l.client.BeginEffect(ctx, wire.EffectRequest{
		Scope: string(name.scope), Grant: l.Grant(), Key: name.key, RequestID: id, Description: options.Description, Fingerprint: options.Fingerprint,
	})
	if err == nil {
		l.unanswered.Delete(name)
	}
	return effect, err
}

func (l *Lease) runEffect(ctx context.Context, effect wire.Effect, call EffectFunc) (wire.FinishRequest, error) {
	report := wire.FinishRequest{Grant: l.Grant(), Outcome: wire.Failed}
	if l.Err() != nil {
		if effect.Carried { // an earlier attempt may have made the call
			report.Outcome = wire.Unknown
		}
		return report, context.Cause(l) // lost while beginning: the call is never made
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.ctx, func() { cancel(context.Cause(l.ctx)) })()

	result, err := call(ctx, effect.Key)
	switch {
	case err == nil:
		report.Outcome = wire.Done
		if result != nil {
			report.Result, err = rawJSON(result)
		}
	case !errors.Is(err, ErrEffectFailed):
		report.Outcome = wire.Unknown
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	case effect.Carried:
		report.Outcome = wire.Unknown
		err = fmt.Errorf("%w: an earlier attempt may have made the call %q; this one: %w", ErrOutcomeUnknown, effect.Key, err)
	}
	return report, err
}
