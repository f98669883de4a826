package console

import (
	"crypto/rand"
	"crypto/sha256"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
)

const (
	sessionLifetime = 12 * time.Hour
	// sessionIdle passes only once the console is closed: an open page keeps asking.
	sessionIdle         = 30 * time.Minute
	maxSessions         = 1000
	maxSessionsEachName = 10

	headerKey = "Picket-Session-Key"
)

var errSignedOut = fence.Errorf(fence.Unauthenticated, "The session has ended, or the server has restarted.")

// sessionID is the hash of a session's two secrets, and a request needs both.
// One is in a cookie that no script can read. The other, the key, is in storage
// that no other origin can read: it stops forged requests, and makes the cookie
// useless to the host's other ports, to which browsers also send it.
type sessionID [sha256.Size]byte

func idOf(secret, key string) sessionID { return sha256.Sum256([]byte(secret + "\n" + key)) }

type session struct {
	id            sessionID
	name          string
	authorization string // empty for a client certificate
	began, used   moment
}

// moment has both clocks, so that neither setting the time back nor suspending the machine extends a session.
type moment struct {
	wall time.Time
	mono time.Duration
}

func (m moment) since(then moment) time.Duration {
	return max(m.wall.Round(0).Sub(then.wall), m.mono-then.mono)
}

func (s *session) expired(now moment) bool {
	return now.since(s.began) >= sessionLifetime || now.since(s.used) >= sessionIdle
}

type sessions struct {
	clock clock.Clock

	mu   sync.Mutex
	byID map[sessionID]*session
}

func newSessions(c clock.Clock) *sessions {
	return &sessions{clock: c, byID: map[sessionID]*session{}}
}

func (all *sessions) now() (m moment) {
	m.wall, m.mono = all.clock.Now()
	return m
}

// begin always succeeds: a full table must not keep an operator out.
func (all *sessions) begin(name, authorization string) (secret, key string) {
	secret, key = rand.Text(), rand.Text()
	all.mu.Lock()
	defer all.mu.Unlock()
	now := all.now()
	all.makeRoom(name, now)
	id := idOf(secret, key)
	all.byID[id] = &session{id: id, name: name, authorization: authorization, began: now, used: now}
	return secret, key
}

// makeRoom ends the session that was used least recently: the name's own if it
// has its share, so that one identity cannot sign the others out.
func (all *sessions) makeRoom(name string, now moment) {
	var idlest, idlestOwn *session
	own := 0
	for id, s := range all.byID {
		if s.expired(now) {
			delete(all.byID, id)
			continue
		}
		idlest = idler(idlest, s)
		if s.name == name {
			own, idlestOwn = own+1, idler(idlestOwn, s)
		}
	}
	if own >= maxSessionsEachName {
		delete(all.byID, idlestOwn.id)
	} else if len(all.byID) >= maxSessions {
		delete(all.byID, idlest.id)
	}
}

func idler(a, b *session) *session {
	if a == nil || b.used.mono < a.used.mono {
		return b
	}
	return a
}

func (all *sessions) find(r *http.Request) (*session, error) {
	all.mu.Lock()
	defer all.mu.Unlock()
	now := all.now()
	// Another port may have planted a cookie of the same name beside the real one.
	for _, c := range r.CookiesNamed(cookieName(r)) {
		s := all.byID[idOf(c.Value, r.Header.Get(headerKey))]
		if s == nil {
			continue
		}
		if s.expired(now) {
			delete(all.byID, s.id)
			break
		}
		s.used = now
		return s, nil
	}
	return nil, errSignedOut
}

func (all *sessions) end(s *session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, s.id)
}

// cookieName has the port, so that two servers on one host keep their own sessions.
func cookieName(r *http.Request) string {
	if _, port, err := net.SplitHostPort(r.Host); err == nil {
		return "picket_session_" + port
	}
	return "picket_session"
}

// cookie removes the session's cookie if secret is empty.
func cookie(r *http.Request, secret string) *http.Cookie {
	c := &http.Cookie{
		Name: cookieName(r), Value: secret, Path: Path, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		// Behind a proxy that ends TLS, the origin is the only sign of it.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	}
	if secret == "" {
		c.MaxAge = -1
	}
	return c
}
