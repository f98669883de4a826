package git

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	mathrand "math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

const (
	// pushTries bounds how often a push is sent again because another under the same grant came first.
	pushTries = 50
	// maxPause bounds the wait between two of those tries.
	maxPause = 20 * time.Second
	// reportTimeout bounds the time spent on telling the server of a rejection.
	reportTimeout = 2 * time.Second
)

// helper fences one push. It sits in the conversation between the worker's git and the host, so a push
// takes no more connections than it did, and git itself still decides what each of its forms means.
type helper struct {
	setting
	// address is the repository as the worker named it, and side a second way there, to read the fence.
	address string
	side    func(context.Context) (*remote, error)
	// post sends the host a request, and returns its reply. It may be called again.
	post func(write func(io.Writer) error) (io.Reader, error)
	// git receives what the host would have said.
	git io.Writer

	advertised advertisement
	grant      fence.Grant
}

// greet passes the host's advertisement on, and reports whether the repository has, or should have, a fence.
// If not, the rest of the conversation is no business of Picket's.
func (h *helper) greet(host io.Reader) (fenced bool, _ error) {
	var raw strings.Builder
	packets, err := readSection(io.TeeReader(host, &raw))
	if err != nil { // git explains a host that hangs up or says something else
		_, _ = io.WriteString(h.git, raw.String())
		return false, errReported
	}
	h.setting, h.grant, h.advertised = readSetting(os.Environ()), fence.Grant(os.Getenv(picket.EnvGrant)), parseAdvertisement(packets)
	_, err = io.WriteString(h.git, section(h.advertised.shown...))
	return h.advertised.own[stateRef] != "" || h.isTarget(h.address), err
}

// serve takes git's request to the host, and the reply to git.
func (h *helper) serve(ctx context.Context, q *request) error {
	if slices.ContainsFunc(q.commands, func(c command) bool { return isOwn(c.ref) }) {
		return h.refuse(ctx, q, nil, verdict{rejection: errOwnRefs})
	}
	v, verdict := h.firstVerdict(ctx, q)
	if verdict.observed != nil {
		say("picket: observe mode lets this push through, which would be rejected: %s", verdict.observed.Error())
	}
	for try := 1; ; try++ {
		if verdict.rejection != nil {
			return h.refuse(ctx, q, v, verdict)
		}
		began := time.Now()
		reply, err := h.send(q, v, verdict.moves)
		if err != nil {
			return err
		}
		if !reply.failed || len(verdict.moves) == 0 {
			return q.writeReport(h.git, reply.lines)
		}
		// Of the pushes that race for a grant's ref only one lands, so one that loses again waits, and longer on a slow host.
		// It waits before it reads the ref, which would otherwise be stale again.
		if try > 1 {
			time.Sleep(mathrand.N(min(time.Duration(2*try)*time.Since(began), maxPause) + 1))
		}
		// The host does not say why an atomic push has failed, so the fence is read again.
		own, before := grantRef(h.grant.Epoch()), v
		if v, verdict = h.freshVerdict(ctx, q); verdict.rejection != nil && v != nil {
			continue
		}
		if v == nil || try == pushTries || v.refs[own] == before.refs[own] && !reply.contended {
			for _, line := range reply.withheld {
				say("remote: %s", line)
			}
			return q.writeReport(h.git, reply.lines)
		}
	}
}

// firstVerdict fetches nothing if picket run has passed on the repository's present rules, and they allow the push.
func (h *helper) firstVerdict(ctx context.Context, q *request) (*view, verdict) {
	own := h.advertised.own
	if own[stateRef] == "" {
		return nil, fenceGone(q.commands)
	}
	for _, t := range h.Targets {
		if v := (&view{t.State, own}); t.State != nil && t.State.rules(v.format()).id == own[rulesRef] {
			if verdict := h.judge(v, q); verdict.rejection == nil && verdict.observed == nil {
				return v, verdict
			}
		}
	}
	side, err := h.side(ctx)
	var v *view
	if err == nil {
		v, err = side.fetchState(ctx, formatOf(own[stateRef]))
	}
	if err != nil {
		return nil, unreadable(err)
	}
	v.refs = own
	return v, h.judge(v, q)
}

func (h *helper) freshVerdict(ctx context.Context, q *request) (*view, verdict) {
	side, err := h.side(ctx)
	var v *view
	if err == nil {
		v, err = side.read(ctx, nil, false)
	}
	if errors.Is(err, target.ErrNotInstalled) {
		return &view{state: &state{}}, fenceGone(q.commands)
	}
	if err != nil {
		return nil, unreadable(err)
	}
	return v, h.judge(v, q)
}

func unreadable(err error) verdict {
	return verdict{rejection: fence.Errorf(fence.Unavailable, "The repository's fence could not be read, so nothing was pushed. Try again. (%v)", err)}
}

func (h *helper) judge(v *view, q *request) verdict {
	result := v.judge(pusher{grant: h.grant}, q.commands, time.Now())
	switch {
	case errors.Is(result.rejection, fence.StaleOrUnknownEpoch) && h.Report && !h.wasOpenAt(v.owner()):
		// The grant of picket run was never open at this repository, so it need not have ended.
		scopes := fence.ScopesOf(strings.Split(os.Getenv(runner.EnvScopes), "\n")...)
		if os.Getenv(runner.EnvSupervisor) == fmt.Sprint(h.grant.Epoch()) {
			result.rejection = fence.Errorf(fence.OutOfScope, "A supervising grant cannot write. Delegate %s first: picket run %[1]s -- COMMAND", result.scope)
		} else if !(fence.Entry{Also: scopes}).Covers(result.scope) {
			result.rejection = fence.Errorf(fence.OutOfScope, "The grant covers %s, not %s. Acquire a scope that covers the write.", scopes, result.scope)
		}
	case len(result.moves) == 0:
	case q.signed:
		return verdict{rejection: fence.Errorf(fence.Invalid, "A signed push cannot be fenced, since its certificate would have to name Picket's refs. Push with --no-signed.")}
	case !slices.Contains(h.advertised.capabilities, "atomic"):
		return verdict{rejection: fence.Errorf(fence.Invalid, "The repository no longer takes atomic pushes, which the fence rests on. Nothing was pushed.")}
	}
	return result
}

// reply is what the host made of a push.
type reply struct {
	// lines are its report on the worker's own refs, and withheld what it said of Picket's.
	lines, withheld []string
	// failed says that it refused Picket's refs, and contended that another push had a lock which they need.
	failed, contended bool
}

// send adds the fence to a push that moves protected branches.
func (h *helper) send(q *request, v *view, moves []move) (r reply, _ error) {
	head, record := q.head, commit{}
	if epoch := h.grant.Epoch(); len(moves) > 0 {
		var commands []command
		var options []string
		commands, record = push{
			Epoch: epoch, Executor: v.grant(epoch).Executor, Time: time.Now().UTC(), After: v.refs[grantRef(epoch)], Nonce: rand.Text(), Moves: moves,
		}.fence()
		if slices.Contains(h.advertised.capabilities, "push-options") {
			options = append(options, grantOption+string(h.grant))
		}
		head = q.with(commands, options...)
	}
	answer, err := h.post(func(w io.Writer) error { return q.write(w, head, record.objects) })
	if err != nil {
		return r, err
	}
	lines, err := q.readReport(bufio.NewReader(answer), func(message string) {
		switch locked := strings.Contains(message, "packed-refs.lock"); {
		case len(moves) > 0 && strings.Contains(message, absentRefWarning):
		case len(moves) > 0 && (locked || strings.Contains(message, ownRefs)):
			r.withheld, r.contended = append(r.withheld, tidy(message[1:])), r.contended || locked || strings.Contains(message, ".lock'")
		default:
			_, _ = io.WriteString(h.git, packet(message)) // writing the report has the error
		}
	})
	if err != nil {
		return r, fmt.Errorf("the repository did not say what became of the push: %w", err)
	}
	own, landed := false, false
	for _, line := range lines {
		if fields := strings.Fields(line); len(fields) > 1 && (fields[0] == "ok" || fields[0] == "ng") {
			own = isOwn(fields[1])
			r.failed, landed = r.failed || own && fields[0] == "ng", landed || !own && fields[0] == "ok"
		}
		if !own {
			r.lines = append(r.lines, line)
		}
	}
	if r.failed && landed {
		say("picket: the repository took part of an atomic push and refused its fence, so this push was not fenced. Tell an operator.")
		r.failed = false
	}
	return r, nil
}

// refuse answers git in the host's place.
func (h *helper) refuse(ctx context.Context, q *request, v *view, verdict verdict) error {
	code := printRefusal(verdict.rejection)
	lines := []string{"unpack ok\n"}
	for _, c := range q.commands {
		lines = append(lines, "ng "+c.ref+" "+string(code)+"\n")
	}
	if h.Report && v != nil && verdict.scope != "" {
		ctx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		config := picket.ConfigFromEnv()
		config.RetryFor = -1
		if client, err := picket.New(config); err == nil { // the push is rejected whether or not the server hears of it
			_ = client.ReportRejection(ctx, wire.RejectionReport{Target: v.Name, Scope: string(verdict.scope), Epoch: h.grant.Epoch(), Code: code})
			client.Close()
		}
	}
	return q.writeReport(h.git, lines)
}

// printRefusal prints a refusal as picket's commands do, and returns its code.
func printRefusal(err error) fence.Code {
	code, lead := fence.CodeOf(err), "error"
	if code.Fenced() {
		lead = "rejected"
	}
	say("%s: %s\n%s", lead, string(code), fence.DetailOf(err))
	return code
}

func say(format string, args ...any) { fmt.Fprintln(os.Stderr, terminal.Sprintf(format, args...)) }
