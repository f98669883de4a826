package scenarios

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var runners = map[string]func(*testing.T) runner{
	"go":      func(*testing.T) runner { return new(goRunner).run },
	"python":  func(t *testing.T) runner { return pythonRunner(t, "threads") },
	"asyncio": func(t *testing.T) runner { return pythonRunner(t, "asyncio") },
	"typescript": func(t *testing.T) runner {
		return processRunner(t, command(inRepository(t, "sdk/typescript"), nil, sdkProgram(t, "node"), "test/runner.mjs"))
	},
}

func pythonRunner(t *testing.T, style string) runner {
	return processRunner(t, command(inRepository(t, "sdk/python"), []string{pythonPath(t)}, sdkProgram(t, "python3"), "tests/runner.py", style))
}

// processRunner writes a step a line to a program, which writes a result a line under the step's id.
func processRunner(t *testing.T, cmd *exec.Cmd) runner {
	input, err := cmd.StdinPipe()
	must(t, err)
	output, writer, err := os.Pipe()
	must(t, err)
	cmd.Stdout = writer
	testserver.Run(t, cmd)
	must(t, writer.Close())

	var waiting sync.Map
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		defer output.Close()
		for decoder := json.NewDecoder(output); ; {
			var got result
			if decoder.Decode(&got) != nil {
				return
			}
			if done, ok := waiting.LoadAndDelete(toJSON(got["id"])); ok {
				done.(chan result) <- got
			}
		}
	}()
	var ids atomic.Int64
	return func(ctx context.Context, s step) result {
		s.ID = ids.Add(1)
		done := make(chan result, 1)
		waiting.Store(toJSON(s.ID), done)
		_, _ = io.WriteString(input, toJSON(s)+"\n")
		select {
		case got := <-done:
			return got
		case <-gone:
			return result{"error": "the runner has ended"}
		case <-ctx.Done():
			return result{"error": "no result in time"}
		}
	}
}

// goRunner keeps clients, leases and claims by name.
type goRunner struct{ named sync.Map }

func load[T any](g *goRunner, name string) T {
	value, _ := g.named.Load(name)
	typed, _ := value.(T)
	return typed
}

var errCall = errors.New("the outside call broke")

func (g *goRunner) run(ctx context.Context, s step) result {
	got, err := g.call(ctx, s)
	if err == nil {
		return got
	}
	return failure(err)
}

// failure describes an error. "stop" says whether it still stops the work once a framework has wrapped it.
func failure(err error) result {
	got := result{"error": "refused", "code": fence.CodeOf(err), "unknown": errors.Is(err, picket.ErrOutcomeUnknown), "detail": err.Error()}
	wrapped := fmt.Errorf("a run: %w", errors.Join(errors.New("another tool"), fmt.Errorf("a tool: %w", err)))
	got["stop"] = picket.StopReason(wrapped) != nil
	if e, ok := errors.AsType[*picket.Error](err); ok {
		got["key"] = e.Key
	}
	refused, isProposal := errors.AsType[*picket.ProposalError](err)
	switch {
	case isProposal:
		got["error"], got["state"] = "proposal", refused.Action.State
	case errors.Is(err, errCall):
		got["error"] = "call"
	case errors.Is(err, picket.ErrFenced), errors.Is(err, fence.EpochMoved):
		got["error"] = "fenced"
	case errors.Is(err, picket.ErrOutcomeUnknown):
		got["error"] = "unknown"
	case errors.Is(err, picket.ErrBusy):
		got["error"] = "busy"
	case errors.Is(err, picket.ErrUnreachable):
		got["error"] = "unreachable"
	}
	return got
}

func (g *goRunner) call(ctx context.Context, s step) (result, error) {
	client := load[*picket.Client](g, s.By)
	switch s.Do {
	case "connect":
		client, err := picket.New(picket.Config{URLs: strings.Split(s.URL, ","), Token: s.Token, RetryFor: ms(s.RetryForMs), AttemptTimeout: ms(s.TimeoutMs)})
		g.named.Store(s.By, client)
		return nil, err
	case "close":
		for name, value := range g.named.Range {
			if lease, ok := value.(*picket.Lease); ok && load[string](g, "owner of "+name.(string)) == s.By {
				_ = lease.Release()
			}
		}
		client.Close()
		return nil, nil
	case "operator_holds", "operator_resumes":
		return asOperator(ctx, s)
	case "segment":
		return result{"body": fence.Segment(s.Body)}, nil
	case "acquire":
		return g.acquire(ctx, client, s)
	case "take":
		child := g.grant(s.Child)
		return g.keep(s.By, s.As)(client.Keep(context.WithoutCancel(ctx), string(child.Scope), child.Grant))
	case "watch":
		other := g.grant(s.Child)
		return g.keep(s.By, s.As)(client.Adopt(context.WithoutCancel(ctx), string(other.Scope), other.Grant))
	case "claim":
		claim, err := client.Claim(ctx, wire.ClaimRequest{Action: s.Action})
		if err == nil {
			g.named.Store(s.Action, claim)
		}
		return nil, err
	case "propose":
		request := wire.ProposalRequest{Action: s.Action, Reason: "story", Request: fence.Request{Method: http.MethodPut, Path: s.Path, Body: s.Body}}
		x, err := client.ProposeAndApply(ctx, request, picket.ProposeOptions{Wait: ms(s.WaitMs)})
		return result{"state": x.State}, err
	case "get":
		return getDocument(ctx, client, s.Path)
	case "receipt":
		receipt, err := client.Receipt(ctx, "", s.Path, s.Key)
		return found(result{"revision": receipt.Revision}, err)
	case "put_with_token":
		token, _ := strconv.ParseInt(s.Token, 10, 64)
		return written(client.Write(ctx, wire.Write{Method: http.MethodPut, Path: s.Path, ContentType: wire.JSON, Body: s.Body, FencingToken: &token}))
	}
	return g.underLease(ctx, load[*picket.Lease](g, s.As), s)
}

func asOperator(ctx context.Context, s step) (result, error) {
	operator, err := picket.New(picket.Config{URLs: []string{s.URL}, Token: s.Token})
	if err != nil {
		return nil, err
	}
	defer operator.Close()
	if s.Do == "operator_holds" {
		hold, err := operator.Hold(ctx, wire.HoldRequest{Scope: s.Scope, Reason: "story", WaitMs: new(int64(60000))})
		return result{"containment": hold.Containment, "earlier": len(hold.Earlier)}, err
	}
	state, err := operator.Scope(ctx, s.Scope)
	if err == nil {
		_, err = operator.Resume(ctx, wire.ResumeRequest{Scope: s.Scope, ExpectEpoch: &state.Epoch, Reason: "story"})
	}
	return nil, err
}

func (g *goRunner) acquire(ctx context.Context, client *picket.Client, s step) (result, error) {
	options := picket.AcquireOptions{
		TTL: ms(s.TTLMs), Wait: ms(s.WaitMs), Lifetime: ms(s.LifetimeMs),
		Job: s.Job, Attempt: s.Attempt, Claim: load[wire.Claim](g, s.Action).Claim,
		Also: fence.ScopesOf(s.Also...), Supervise: s.Supervise, Retry: s.Retry, MaxRows: s.MaxRows,
	}
	if s.After != "" {
		options.AfterEpoch = new(load[*picket.Lease](g, s.After).Epoch())
	}
	return g.keep(s.By, s.As)(client.Acquire(context.WithoutCancel(ctx), s.Scope, options))
}

// keep returns a function that names a new lease and describes it.
func (g *goRunner) keep(owner, name string) func(*picket.Lease, error) (result, error) {
	return func(lease *picket.Lease, err error) (result, error) {
		if err != nil {
			return nil, err
		}
		g.named.Store(name, lease)
		g.named.Store("owner of "+name, owner)
		var carried []string
		for _, effect := range lease.Carried() {
			carried = append(carried, effect.Key)
		}
		return result{
			"epoch": lease.Epoch(), "scopes": lease.Scopes(), "supervises": lease.Supervises(),
			"parent": lease.Parent(), "retry_of": lease.RetryOf(), "carried": carried,
		}, nil
	}
}

// grant finds a lease, or a child that was handed out.
func (g *goRunner) grant(name string) picket.Child {
	if lease := load[*picket.Lease](g, name); lease != nil {
		return picket.Child{Scope: lease.Scope(), Epoch: lease.Epoch(), Grant: lease.Grant()}
	}
	return load[picket.Child](g, name)
}

func (g *goRunner) underLease(ctx context.Context, lease *picket.Lease, s step) (result, error) {
	body, options := []byte(s.Body), writeOptions(s)
	terms := picket.DelegateOptions{TTL: ms(s.TTLMs), Wait: ms(s.WaitMs), Lifetime: ms(s.LifetimeMs), Also: fence.ScopesOf(s.Also...), Supervise: s.Supervise, MaxRows: s.MaxRows}
	switch s.Do {
	case "delegate":
		return g.keep(s.By, s.Child)(lease.Delegate(context.WithoutCancel(ctx), s.Scope, terms))
	case "hand_out":
		child, err := lease.HandOut(ctx, s.Scope, s.Executor, terms)
		g.named.Store(s.Child, child)
		return nil, err
	case "recall":
		return nil, lease.Recall(ctx, g.grant(s.Child).Epoch)
	case "put":
		return written(lease.Put(ctx, s.Path, body, options...))
	case "patch":
		return written(lease.Patch(ctx, s.Path, body, options...))
	case "merge":
		return written(lease.Merge(ctx, s.Path, body, options...))
	case "delete":
		return written(lease.Delete(ctx, s.Path, options...))
	case "apply":
		return written(lease.Apply(ctx, load[wire.Claim](g, s.Action).Request))
	case "effect":
		return effect(ctx, lease, s)
	case "batch":
		return batch(ctx, lease, s.Writes)
	case "release", "leave":
		return nil, lease.Release()
	case "standing":
		return result{"found": lease.Err() == nil}, nil
	case "await_end":
		select {
		case <-lease.Done():
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if errors.Is(context.Cause(lease), picket.ErrReleased) {
			return result{"code": "released"}, nil
		}
		return result{"code": fence.CodeOf(context.Cause(lease))}, nil
	}
	return nil, fmt.Errorf("no step is called %q", s.Do)
}

func effect(ctx context.Context, lease *picket.Lease, s step) (result, error) {
	called := false
	record, err := lease.EffectWith(ctx, s.Key, picket.EffectOptions{Scope: s.Scope, Fingerprint: s.Fingerprint}, func(ctx context.Context, _ string) (any, error) {
		called = true
		switch s.Outcome {
		case "failed":
			return nil, errors.Join(errCall, picket.ErrEffectFailed)
		case "failed_quietly":
			return nil, picket.ErrEffectFailed
		case "broken":
			return nil, errCall
		case "outlives_lease":
			<-ctx.Done()
		}
		return []byte(s.Body), nil
	})
	return result{"called": called, "body": compact(record.Result)}, err
}

// batch describes each write by its status, or by its error's code and a "?" if it may have been applied.
func batch(ctx context.Context, lease *picket.Lease, steps []step) (result, error) {
	methods := map[string]string{"put": http.MethodPut, "patch": http.MethodPatch, "merge": http.MethodPatch, "delete": http.MethodDelete}
	types := map[string]string{"put": wire.JSON, "patch": wire.JSONPatch, "merge": wire.MergePatch}
	var writes []wire.Write
	for _, s := range steps {
		w := wire.Write{Method: methods[s.Do], Path: s.Path, ContentType: types[s.Do], Body: s.Body}
		for _, option := range writeOptions(s) {
			option(&w)
		}
		writes = append(writes, w)
	}
	results, err := lease.Batch(ctx, writes)
	if err != nil && !errors.Is(err, picket.ErrOutcomeUnknown) {
		return nil, err
	}
	var outcomes []string
	for _, r := range results {
		outcome := cmp.Or(r.Written.Status, string(fence.CodeOf(r.Err)))
		if errors.Is(r.Err, picket.ErrOutcomeUnknown) {
			outcome += "?"
		}
		outcomes = append(outcomes, outcome)
	}
	return result{"outcomes": outcomes}, nil
}

func writeOptions(s step) []picket.WriteOption {
	options := []picket.WriteOption{picket.Key(s.Key)}
	if s.IfRevision != 0 {
		options = append(options, picket.IfRevision(s.IfRevision))
	}
	if s.IfAbsent {
		options = append(options, picket.IfAbsent())
	}
	return options
}

func getDocument(ctx context.Context, client *picket.Client, path string) (result, error) {
	document, err := client.Document(ctx, path, 0)
	return found(result{"body": compact(document.Body), "revision": document.Revision}, err)
}

func found(got result, err error) (result, error) {
	if errors.Is(err, fence.NotFound) {
		return result{"found": false}, nil
	}
	got["found"] = true
	return got, err
}

func written(w wire.Written, err error) (result, error) {
	return result{"status": w.Status, "revision": w.Revision}, err
}

func ms(n int64) time.Duration { return time.Duration(n) * time.Millisecond }
