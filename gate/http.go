package gate

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// HeaderRefusal has the code of a refusal, which tells it from the service's own replies.
const HeaderRefusal = "Picket-Refusal"

// notReads are headers with which a GET can become a write.
var notReads = []string{"Upgrade", "X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

type permitKey struct{}

// GrantOf returns the grant that a request carries.
func GrantOf(r *http.Request) fence.Grant {
	return fence.Grant(strings.Join(r.Header.Values(wire.HeaderGrant), ", "))
}

// PermitOf returns the permit of a request that came through [Gate.Wrap], or nil for a read that
// passed. A handler that leaves work running finishes it as unknown, and again when the work ends.
func PermitOf(ctx context.Context) *Permit {
	p, _ := ctx.Value(permitKey{}).(*Permit)
	return p
}

// Wrap calls next only under a permit, and finishes that when next returns.
//
// The request's context does not end when the client hangs up, since a handler that gave up
// halfway would leave the outcome unknown. It ends after [Config.Timeout].
func (g *Gate) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.config.PassReads && isRead(r) {
			next.ServeHTTP(w, r)
			return
		}
		p, err := g.beginRequest(r)
		if err != nil {
			Refuse(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(r.Context()), permitKey{}, p), g.config.Timeout)
		defer cancel()
		outcome, detail := wire.Unknown, "The reply broke off." // unless next returns without a panic
		defer func() {
			if ctx.Err() != nil {
				outcome, detail = wire.Unknown, fmt.Sprintf("The call took longer than %s.", g.config.Timeout)
			}
			if !p.finished.Load() {
				p.Finish(outcome, detail)
			}
		}()
		reply := &recorder{ResponseWriter: w}
		next.ServeHTTP(reply, r.WithContext(ctx))
		status := cmp.Or(reply.status, http.StatusOK)
		outcome, detail = g.outcomeOf(status), "HTTP "+strconv.Itoa(status)
	})
}

func isRead(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead || r.Method == http.MethodOptions) &&
		!slices.ContainsFunc(notReads, func(name string) bool { return r.Header[name] != nil })
}

func (g *Gate) beginRequest(r *http.Request) (*Permit, error) {
	text, err := g.config.ScopeOf(r)
	if err != nil {
		return nil, &fence.Error{Code: cmp.Or(fence.CodeOf(err), fence.Invalid), Detail: fence.DetailOf(err)}
	}
	scope, err := fence.ParseScope(text)
	if err != nil {
		return nil, err
	}
	// The description leaves out the query, where a secret may be.
	call := Call{Grant: GrantOf(r), Scope: string(scope), Description: r.Method + " " + r.URL.EscapedPath()}
	if g.config.ExecutorOf != nil {
		if call.Executor = g.config.ExecutorOf(r); call.Executor == "" {
			return nil, fence.Errorf(fence.ExecutorMismatch, "The gate %s does not know who is calling, so it cannot tell that the grant is theirs.", g.config.Target)
		}
	}
	// A request for a permit that was cut short would need a record of its own, even for a stranger.
	p, err := g.Begin(context.WithoutCancel(r.Context()), call)
	if err == nil && r.Context().Err() != nil {
		p.report(wire.Failed, "The client hung up before the call was made.")
		return nil, fence.Errorf(fence.Unavailable, "The request ended before the call was made.")
	}
	return p, err
}

// outcomeOf is unknown for a status after which the work may go on: the service has only
// accepted it, or something on the way to the service has stopped waiting.
func (g *Gate) outcomeOf(status int) string {
	mayGoOn := status == http.StatusSwitchingProtocols || status == http.StatusAccepted || status == http.StatusRequestTimeout || status >= http.StatusBadGateway
	switch {
	case mayGoOn && !slices.Contains(g.config.Settled, status):
		return wire.Unknown
	case status >= http.StatusBadRequest:
		return wire.Failed
	default:
		return wire.Done
	}
}

// Refuse answers with an error as Picket's API would, so that a worker's [Transport] knows a rejection
// when it sees one. The text of an error without a [fence.Code] was not written for the worker, and is left out.
func Refuse(w http.ResponseWriter, err error) {
	if fence.CodeOf(err) == "" {
		err = fence.Errorf(fence.Unavailable, "The service could not finish the request.")
	}
	code := fence.CodeOf(err)
	body, _ := json.Marshal(wire.Problem{ // it holds only text and numbers
		Type: "urn:picket:" + string(code), Title: http.StatusText(code.Status()), Status: code.Status(),
		Detail: fence.DetailOf(err), Code: code, Retryable: code.Retryable(),
	})
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.Header().Set(HeaderRefusal, string(code))
	w.WriteHeader(code.Status())
	_, _ = w.Write(body) // it fails only if the caller has gone
}

// recorder notes the status of a reply.
type recorder struct {
	http.ResponseWriter
	status int
}

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 && (status >= http.StatusOK || status == http.StatusSwitchingProtocols) {
		r.status = status
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *recorder) Write(p []byte) (int, error) {
	r.status = cmp.Or(r.status, http.StatusOK)
	return r.ResponseWriter.Write(p)
}

// Flush is for the many handlers that look for an [http.Flusher].
func (r *recorder) Flush() { _ = r.FlushError() }

func (r *recorder) FlushError() error {
	r.status = cmp.Or(r.status, http.StatusOK)
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// Hijack counts as a switch of protocols, since the connection may outlive the handler.
func (r *recorder) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffer, err := http.NewResponseController(r.ResponseWriter).Hijack()
	if err == nil {
		r.status = http.StatusSwitchingProtocols
	}
	return conn, buffer, err
}

func (r *recorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
