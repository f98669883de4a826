package server

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/notify"
	"github.com/picket/picket/wire"
)

const (
	// An endpoint gets messageBurst messages at once, and then one every messageEvery. When more events wait, they are folded into one.
	messageBurst = 10
	messageEvery = 10 * time.Second
	// The pause after a failure doubles from the first to the last.
	firstRedelivery, lastRedelivery = time.Second, time.Minute
	// partialPolls is how many polls pass between two looks for holds that stay partial.
	partialPolls = 4
)

// couriers has one courier for each notification, so that a dead endpoint delays no other.
type couriers struct {
	mu     sync.Mutex
	byName map[string]*courier
}

// courier delivers one notification's messages, one at a time. New settings get a new courier.
type courier struct {
	changed fence.Epoch
	stop    context.CancelFunc
	done    chan struct{}
	// These are guarded by the mutex of couriers.
	trouble                   string
	failingSince, deliveredAt time.Time
}

func (cs *couriers) view(o authority.Outbox) wire.Notification {
	v := wire.Notification{Name: o.Name, Format: o.Format, Address: o.Address, Kinds: o.Kinds, Scopes: o.Scopes, Console: o.Console, State: wire.Ready, Pending: o.Len()}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c := cs.byName[o.Name]; c != nil && c.changed == o.Changed {
		if v.Detail, v.FailingSince, v.DeliveredAt = c.trouble, c.failingSince, c.deliveredAt; c.trouble != "" {
			v.State = wire.Failing
		}
	}
	return v
}

func (cs *couriers) failing() (count int) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.byName {
		if c.trouble != "" {
			count++
		}
	}
	return count
}

// note records how an attempt ended, and reports whether the endpoint has thereby begun or ceased to fail.
func (cs *couriers) note(c *courier, err error, now time.Time) (changed bool) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	changed = (err == nil) != (c.trouble == "")
	if err == nil {
		c.trouble, c.failingSince, c.deliveredAt = "", time.Time{}, now
	} else if c.trouble = fence.DetailOf(err); changed {
		c.failingSince = now
	}
	return changed
}

// outbox returns a notification with its backlog as last committed.
func (s *Server) outbox(name string) (authority.Outbox, bool) {
	for _, o := range s.published.Load().outboxes {
		if o.Name == name {
			return o, true
		}
	}
	return authority.Outbox{}, false
}

// keepNotifying starts and stops couriers to match the ledger, and has the authority look for holds that stay partial.
func (s *Server) keepNotifying(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	cs := &s.couriers
	for polls := 1; sleep(ctx, s.cfg.Poll); polls++ {
		at := s.published.Load()
		cs.mu.Lock()
		before := cs.byName
		cs.byName = map[string]*courier{}
		for _, o := range at.outboxes {
			previous := before[o.Name]
			if previous != nil && previous.changed == o.Changed {
				cs.byName[o.Name] = previous
				delete(before, o.Name)
				continue
			}
			life, stop := context.WithCancel(ctx)
			c := &courier{changed: o.Changed, stop: stop, done: make(chan struct{})}
			cs.byName[o.Name] = c
			running.Go(func() {
				defer close(c.done)
				if previous != nil {
					<-previous.done
				}
				s.deliver(life, o.Name, c)
			})
		}
		cs.mu.Unlock()
		for _, c := range before {
			c.stop()
		}
		if polls%partialPolls == 0 && at.status.Holds > 0 {
			_ = s.do(ctx, ordinary, func(st *step) error {
				if st.full == nil {
					st.NotePartialHolds()
				}
				return nil
			})
		}
	}
}

// deliver sends a notification's backlog, oldest first, until ctx ends.
func (s *Server) deliver(ctx context.Context, name string, c *courier) {
	allowance := rate.NewLimiter(rate.Every(messageEvery), messageBurst)
	var pause, retryAt time.Duration
	for sent := true; sent && ctx.Err() == nil || sleep(ctx, s.cfg.Poll); {
		sent = false
		o, _ := s.outbox(name)
		now := s.now()
		steady := time.Unix(0, int64(now.Mono)) // the limiter must not follow a wall clock that steps
		allowed := int64(allowance.TokensAt(steady))
		if o.Changed != c.changed || o.Len() == 0 || allowed < 1 || now.Mono < retryAt {
			continue
		}
		part := o.Backlog
		if o.Len() <= allowed && len(o.Unlisted) == 0 {
			part = o.Oldest()
		}
		err := s.send(ctx, o.Notification, part)
		if ctx.Err() != nil {
			return
		}
		if changed := s.couriers.note(c, err, now.Wall); changed && err != nil {
			s.cfg.Log.Warn("a notification's endpoint is failing; its messages are kept", "notification", name, "error", fence.DetailOf(err))
		} else if changed {
			s.cfg.Log.Info("a notification's endpoint is back", "notification", name)
		}
		if err != nil {
			pause = min(max(2*pause, firstRedelivery), lastRedelivery)
			retryAt = s.now().Mono + pause
			continue
		}
		allowance.AllowN(steady, 1)
		// If this is not recorded, the message is sent again.
		pause, sent = 0, s.do(ctx, prompt, func(st *step) error {
			st.Delivered(o.Notification, part)
			return nil
		}) == nil
	}
}

// send makes one message of a part of a backlog. An event that has been pruned meanwhile is only counted.
func (s *Server) send(ctx context.Context, n authority.Notification, part authority.Backlog) error {
	endpoint, err := endpointOf(n)
	if err != nil {
		return err
	}
	// A restored ledger uses the same numbers for other events, so the id rests on their contents too.
	id := sha256.New()
	_, _ = fmt.Fprintln(id, s.ledgerID, n.Name, part.Last, part.Len())
	var events []wire.Event
	for _, seq := range slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(part.Listed))...))) {
		stored, err := s.cfg.Ledger.Events(ctx, ledger.EventFilter{After: seq - 1, Before: seq + 1, Limit: 1})
		if err == nil && len(stored) == 1 {
			_, _ = id.Write(stored[0].Body)
			events = append(events, wire.Event{})
			err = json.Unmarshal(stored[0].Body, &events[len(events)-1])
		}
		if err != nil {
			return ledger.ReadError(err)
		}
	}
	return endpoint.Send(ctx, fmt.Sprintf("msg_%x", id.Sum(nil)[:16]), notify.Compose(s.ledgerID, n.Console, part.Counts(), events))
}
