package daemon

import (
	"container/list"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

// DefaultMaxConnections leaves room for every waiter that the authority will queue.
const DefaultMaxConnections = 32768

// connections bounds the open connections. At the limit a newcomer displaces an
// old one and is never itself refused, because it may carry a hold: who is
// calling is known only once it has been read.
//
// The first to go is the one that has been quiet longest, so strangers displace
// no request in flight. But a quarter of the places are kept for quiet ones, so
// that long requests cannot leave a newcomer next in line.
type connections struct {
	limit int

	mu          sync.Mutex
	open        map[net.Conn]*connection
	quiet, busy list.List // of *connection, oldest first
}

type connection struct {
	conn  net.Conn
	queue *list.List // nil once closed
	place *list.Element
	used  bool
}

type connectionKey struct{}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]*connection{}}
}

// accept is the HTTP server's ConnContext.
func (cs *connections) accept(ctx context.Context, conn net.Conn) context.Context {
	c := &connection{conn: conn}
	var displaced *connection
	cs.mu.Lock()
	if len(cs.open) >= cs.limit {
		from := &cs.busy
		if cs.quiet.Len() > cs.limit/4 {
			from = &cs.quiet
		}
		displaced = from.Front().Value.(*connection)
		cs.forget(displaced)
	}
	cs.open[conn], c.queue, c.place = c, &cs.quiet, cs.quiet.PushBack(c)
	cs.mu.Unlock()
	if displaced != nil {
		displaced.cut()
	}
	return context.WithValue(ctx, connectionKey{}, c)
}

// changed is the HTTP server's ConnState.
func (cs *connections) changed(conn net.Conn, state http.ConnState) {
	if state != http.StateClosed && state != http.StateHijacked {
		return
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.open[conn]; c != nil {
		cs.forget(c)
	}
}

func (cs *connections) forget(c *connection) {
	delete(cs.open, c.conn)
	c.queue.Remove(c.place)
	c.queue = nil
}

// watch counts a connection as busy only inside next, and not while its headers trickle in.
func (cs *connections) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connectionKey{}).(*connection)
		cs.move(c, &cs.busy)
		defer cs.move(c, &cs.quiet)
		next.ServeHTTP(w, r)
	})
}

func (cs *connections) move(c *connection, to *list.List) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.queue != nil {
		c.queue.Remove(c.place)
		c.queue, c.place, c.used = to, to.PushBack(c), true
	}
}

// closeUnused closes the connections that have not sent a request yet.
func (cs *connections) closeUnused() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.open {
		if !c.used {
			c.cut()
		}
	}
}

// cut skips TLS's farewell, which a peer that does not read could stall.
func (c *connection) cut() {
	conn := c.conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}
