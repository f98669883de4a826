package mcpwrap

import (
	"errors"
	"fmt"
	"maps"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/picket/picket/gate"
)

// maxUnanswered includes cancelled requests, which a server may answer at any later time.
const maxUnanswered = 10_000

// request is one of the client's that the server has not answered.
type request struct {
	method    string
	permit    *gate.Permit // nil if it needs none
	cancelled bool
}

// awaited reports whether the end of a conversation waits for it. It does not for others, such as a subscription, which never end.
func (r request) awaited() bool { return r.method == callTool && !r.cancelled }

// requests holds them by id. It has those without a permit too, since the
// response to one with the same id would finish a permit too early.
type requests struct {
	mu      sync.Mutex
	byID    map[jsonrpc.ID]request
	closed  bool
	awaited sync.WaitGroup // counts a request until the client has its response
}

func newRequests() *requests { return &requests{byID: map[jsonrpc.ID]request{}} }

func (r *requests) add(id jsonrpc.ID, method string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch _, used := r.byID[id]; {
	case r.closed:
		return errors.New("The conversation has ended, so the request was not passed on.")
	case used:
		return errors.New("An unanswered request has the same id, so this one was not passed on.")
	case len(r.byID) >= maxUnanswered:
		return fmt.Errorf("The MCP server has left %d requests unanswered, so this one was not passed on. Restart it.", maxUnanswered)
	}
	if r.byID[id] = (request{method: method}); r.byID[id].awaited() {
		r.awaited.Add(1)
	}
	return nil
}

// permit gives a request its permit, and reports whether the request is still there.
func (r *requests) permit(id jsonrpc.ID, permit *gate.Permit) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, ok := r.byID[id]
	if ok {
		entry.permit = permit
		r.byID[id] = entry
	}
	return ok
}

// cancel returns the request's permit, if it has one and was not cancelled before.
func (r *requests) cancel(id jsonrpc.ID) *gate.Permit {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry, ok := r.byID[id]
	if !ok || entry.cancelled {
		return nil
	}
	if entry.awaited() {
		r.awaited.Done()
	}
	entry.cancelled = true
	r.byID[id] = entry
	return entry.permit
}

// answer removes a request. The caller calls passedOn once the client has the response.
func (r *requests) answer(id jsonrpc.ID) (entry request, passedOn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entry = r.byID[id]
	if delete(r.byID, id); !entry.awaited() {
		return entry, func() {}
	}
	return entry, r.awaited.Done
}

func (r *requests) remove(id jsonrpc.ID) {
	_, passedOn := r.answer(id)
	passedOn()
}

// drain refuses further requests, and returns a channel that is closed once none is awaited.
func (r *requests) drain() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	drained := make(chan struct{})
	go func() {
		r.awaited.Wait()
		close(drained)
	}()
	return drained
}

// abandon refuses further requests, and removes and returns those that were not cancelled.
func (r *requests) abandon() map[jsonrpc.ID]request {
	r.mu.Lock()
	defer r.mu.Unlock()
	left := r.byID
	r.byID, r.closed = nil, true
	maps.DeleteFunc(left, func(_ jsonrpc.ID, entry request) bool { return entry.cancelled })
	for _, entry := range left {
		if entry.awaited() {
			r.awaited.Done()
		}
	}
	return left
}
