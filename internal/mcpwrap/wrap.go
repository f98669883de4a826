// Package mcpwrap is picket mcp wrap: a gate between an MCP client and a server on stdio.
//
// It relays JSON-RPC messages and is no party to the session, so the two agree on a revision
// and capabilities between themselves. It steps in only for tools/call, which goes on to the
// server once it has a permit. The server's response finishes that permit.
package mcpwrap

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/gate"
	"github.com/picket/picket/wire"
)

// Config is one conversation's terms, none of which the model can change.
type Config struct {
	Gate  *gate.Gate
	Grant fence.Grant
	Scope string
	// ReadOnly names the tools that need no permit. With TrustHints, so do those that the server marks readOnlyHint.
	ReadOnly   []string
	TrustHints bool
	// Describe names the arguments whose values go into a permit's description.
	Describe []string
	// Drain is how long the calls under way may take once the client has gone.
	Drain time.Duration
	Log   *slog.Logger
}

// signalPatience replaces [Config.Drain] once Run's context has ended. MCP clients follow TERM with KILL after about two seconds.
const signalPatience = 500 * time.Millisecond

type relay struct {
	config         Config
	client, server sdk.Connection
	tools          *tools
	requests       *requests
}

// Run relays until either side or ctx ends, and then closes both. When it returns, every permit that it
// took has an outcome. It returns nil if the client ended the conversation, or ctx did.
func Run(ctx context.Context, config Config, client, server sdk.Transport) (err error) {
	r := &relay{config: config, tools: newTools(config), requests: newRequests()}
	if r.client, err = client.Connect(ctx); err != nil {
		return err
	}
	defer r.client.Close()
	if r.server, err = server.Connect(ctx); err != nil {
		return err
	}
	listening, stopListening := context.WithCancel(ctx)
	defer stopListening()
	clientEnded, serverEnded := make(chan error, 1), make(chan error, 1)
	go func() { clientEnded <- r.fromClient(listening) }()
	go func() { serverEnded <- r.fromServer(context.WithoutCancel(ctx)) }()

	var serverErr error
	select {
	case serverErr = <-serverEnded:
	case err = <-clientEnded:
	case <-ctx.Done():
	}
	stopListening()
	if serverErr == nil {
		serverErr = r.drain(ctx, serverEnded)
	}
	r.giveUp(serverErr)
	exit := r.server.Close()
	switch {
	case serverErr != nil && !errors.Is(serverErr, io.EOF):
		return fmt.Errorf("the MCP server's output is not the protocol's: %w", serverErr)
	case serverErr != nil && exit != nil:
		return fmt.Errorf("the MCP server ended: %w", exit)
	case serverErr != nil:
		return errors.New("the MCP server ended before the conversation did")
	case err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil:
		return fmt.Errorf("relay the MCP client's message: %w", err)
	}
	return nil
}

// drain gives the tool calls under way time to end. It returns the server's error if that ends first.
func (r *relay) drain(ctx context.Context, serverEnded <-chan error) error {
	drained, limit, interrupted := r.requests.drain(), time.After(r.config.Drain), ctx.Done()
	for {
		select {
		case <-drained:
			return nil
		case <-limit:
			return nil
		case err := <-serverEnded:
			return err
		case <-interrupted:
			limit, interrupted = time.After(signalPatience), nil
		}
	}
}

// giveUp makes the calls that are still under way unknown. If the server has ended or cannot be read, the client is told.
func (r *relay) giveUp(serverErr error) {
	cause := "The MCP server ended before it had answered."
	if !errors.Is(serverErr, io.EOF) {
		cause = fmt.Sprintf("The MCP server's output could not be read, so the conversation has ended: %v.", serverErr)
	}
	var all sync.WaitGroup
	for id, request := range r.requests.abandon() {
		all.Go(func() {
			if request.permit != nil {
				request.permit.Finish(wire.Unknown, "The conversation or the MCP server ended during the call.")
			}
			if serverErr != nil {
				r.fail(id, cause+" The call may have been applied.")
			}
		})
	}
	all.Wait()
}

// fromClient takes one message at a time, so that the server sees them in the order in which they were sent.
func (r *relay) fromClient(ctx context.Context) error {
	for {
		message, err := r.client.Read(ctx)
		if err != nil {
			return err
		}
		if request, ok := message.(*jsonrpc.Request); ok && !r.admit(ctx, request) {
			continue
		}
		if err := r.server.Write(context.WithoutCancel(ctx), message); err != nil {
			return err
		}
	}
}

// admit reports whether a request may go on to the server. If not, it has answered it.
func (r *relay) admit(ctx context.Context, request *jsonrpc.Request) bool {
	if !request.IsCall() {
		if request.Method == "notifications/cancelled" {
			r.cancelled(request.Params)
		}
		return request.Method != callTool // without an id, no response would say when it has ended
	}
	if err := r.requests.add(request.ID, request.Method); err != nil {
		r.fail(request.ID, err.Error())
		return false
	}
	if request.Method != callTool {
		return true
	}
	description, readOnly := r.tools.inspect(request.Params)
	if readOnly {
		return true
	}
	permit, err := r.config.Gate.Begin(ctx, gate.Call{Grant: r.config.Grant, Scope: r.config.Scope, Description: description})
	if err != nil {
		r.requests.remove(request.ID)
		r.config.Log.Warn("refused", "call", description, "code", string(fence.CodeOf(err)))
		r.tell(&jsonrpc.Response{ID: request.ID, Result: refusal(err)})
		return false
	}
	if !r.requests.permit(request.ID, permit) {
		permit.Finish(wire.Failed, "The conversation ended before the call was made.")
		return false
	}
	return true
}

// cancelled makes a call unknown: a server need not stop it, and need not answer. If it succeeds after all, that counts.
func (r *relay) cancelled(params json.RawMessage) {
	var cancel struct {
		RequestID any `json:"requestId"`
	}
	_ = json.Unmarshal(params, &cancel) // what cannot be read cancels nothing here, and the permit stays open
	if id, err := jsonrpc.MakeID(cancel.RequestID); err == nil {
		if permit := r.requests.cancel(id); permit != nil {
			permit.Finish(wire.Unknown, "The client cancelled the call, which may still be running.")
		}
	}
}

func (r *relay) fromServer(ctx context.Context) error {
	for {
		message, err := r.server.Read(ctx)
		if err != nil {
			return err
		}
		switch m := message.(type) {
		case *jsonrpc.Response:
			r.answered(m)
		case *jsonrpc.Request:
			if m.Method == "notifications/tools/list_changed" {
				r.tools.forgetHints()
			}
			r.tell(m)
		}
	}
}

func (r *relay) answered(response *jsonrpc.Response) {
	request, passedOn := r.requests.answer(response.ID)
	defer passedOn()
	if request.permit != nil {
		// Some servers answer a cancellation with an error at once, while the tool's thread or process runs on.
		if outcome, detail := outcomeOf(response); !request.cancelled || outcome == wire.Done {
			request.permit.Finish(outcome, detail)
		}
	} else if request.method == "tools/list" {
		r.tools.noteHints(response.Result)
	}
	r.tell(response)
}

// tell ignores a client that has gone, since the server's other responses still finish their permits.
func (r *relay) tell(message jsonrpc.Message) { _ = r.client.Write(context.Background(), message) }

func (r *relay) fail(id jsonrpc.ID, message string) {
	r.tell(&jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: message}})
}
