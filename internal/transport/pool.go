package transport

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

type origin struct{ scheme, host string }

// conn is a connection, with or without TLS, that one request uses at a time.
type conn struct {
	net.Conn
	origin origin
	socket net.Conn
	limit  io.LimitedReader
	r      *bufio.Reader
	w      *bufio.Writer

	kept      bool
	idleSince time.Time
}

func newConn(o origin, socket, stream net.Conn) *conn {
	c := &conn{Conn: stream, origin: o, socket: socket, limit: io.LimitedReader{R: stream}, w: bufio.NewWriter(stream)}
	c.r = bufio.NewReader(&c.limit)
	return c
}

// drained reports whether nothing came after the reply, not even in a TLS record that has been read ahead.
func (c *conn) drained() bool {
	if c.Conn == c.socket {
		return c.r.Buffered() == 0
	}
	if c.SetReadDeadline(time.Unix(1, 0)) != nil {
		return false
	}
	_, err := c.r.Peek(1)
	return errors.Is(err, os.ErrDeadlineExceeded) && c.SetReadDeadline(time.Time{}) == nil
}

// close skips TLS's farewell, which a peer that does not read could stall.
func (c *conn) close() { _ = c.socket.Close() }

// pool is the idle connections, oldest first.
type pool struct {
	limit   int // for each origin
	timeout time.Duration

	mu    sync.Mutex
	conns map[origin][]*conn
	timer *time.Timer // set while there may be any
}

// take passes over the connections that their server has closed, on which a request's fate would be unknown.
func (p *pool) take(o origin) *conn {
	for {
		p.mu.Lock()
		conns := p.conns[o]
		if len(conns) == 0 {
			p.mu.Unlock()
			return nil
		}
		last := len(conns) - 1
		c := conns[last]
		p.conns[o] = slices.Delete(conns, last, last+1)
		p.mu.Unlock()
		// The wall clock counts the time that this machine was suspended.
		if time.Since(c.idleSince.Round(0)) < p.timeout && quiet(c.socket) {
			return c
		}
		c.close()
	}
}

func (p *pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.conns[c.origin]) >= p.limit {
		c.close()
		return
	}
	if p.conns == nil {
		p.conns = map[origin][]*conn{}
	}
	c.kept, c.idleSince = true, time.Now()
	p.conns[c.origin] = append(p.conns[c.origin], c)
	p.watch(p.timeout)
}

func (p *pool) watch(after time.Duration) {
	if p.timer == nil {
		p.timer = time.AfterFunc(after, func() { p.closeOlder(p.timeout) })
	}
}

func (p *pool) closeOlder(age time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
	var oldest time.Duration
	for o, conns := range p.conns {
		for len(conns) > 0 && time.Since(conns[0].idleSince) >= age {
			conns[0].close()
			conns = slices.Delete(conns, 0, 1)
		}
		if p.conns[o] = conns; len(conns) == 0 {
			delete(p.conns, o)
		} else {
			oldest = max(oldest, time.Since(conns[0].idleSince))
		}
	}
	if len(p.conns) > 0 {
		p.watch(p.timeout - oldest)
	}
}
