package picket

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
)

const (
	firstPause = 25 * time.Millisecond
	maxPause   = time.Second
)

// call is one request, through all its attempts.
type call struct {
	method, path string
	header       http.Header
	body         []byte
	// rebuild, if set, makes the body for each attempt.
	rebuild func() ([]byte, error)
	// sink, if set, takes a successful reply as it arrives.
	sink io.Writer

	// lane, if set, lets a repeatable call share a request with others.
	lane lane
	// repeatable says that sending it twice changes nothing twice.
	repeatable bool
	// write says that "unavailable" may be the report of a commit that broke off.
	write bool
	// waitUntil is when the server stops waiting on the request's behalf; the call is retried until then.
	waitUntil time.Time
	// extra is added to the time limit of an attempt, and limit replaces it.
	extra, limit time.Duration
	// once tries each URL once.
	once bool

	// unknown is set once an attempt may have been applied without a reply.
	unknown bool
	// silence is how the server at silentURL last failed to answer at all.
	silence   *failure
	silentURL int
	silentAt  time.Time
}

// reply is a successful answer.
type reply struct {
	header http.Header
	body   []byte
	sentAt time.Time // when the attempt that got it began
}

// failure is an attempt that did not succeed.
type failure struct {
	code       fence.Code
	detail     string
	cause      error
	answered   bool // by an active server
	maybe      bool // it may have been applied
	lasting    bool // trying this URL again is pointless
	final      bool // no URL may be tried again
	retryAfter time.Duration
}

// send runs a call until it is answered, or may not or cannot be tried again.
func (c *Client) send(ctx context.Context, k *call) (reply, error) {
	var giveUp time.Time
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		r, failures := c.round(ctx, k)
		if failures == nil {
			return r, nil
		}
		if giveUp.IsZero() {
			giveUp = later(time.Now().Add(c.retryFor), k.waitUntil)
		}
		wait, again := c.nextRound(k, failures, pause/2+rand.N(pause/2))
		if !again || time.Now().Add(wait).After(giveUp) || !sleep(ctx, wait) {
			return reply{}, k.failed(ctx, failures)
		}
	}
}

// round tries each URL at most once, starting with the one that answered last.
func (c *Client) round(ctx context.Context, k *call) (reply, []*failure) {
	var failures []*failure
	first := int(c.active.Load())
	for i := range c.urls {
		at := (first + i) % len(c.urls)
		// Another wait on a paused server would outlast its standby's takeover.
		if k.silence != nil && at == k.silentURL && time.Since(k.silentAt) < probeEvery+probeTimeout {
			failures = append(failures, k.silence)
			continue
		}
		r, f := c.attempt(ctx, c.urls[at], k)
		if f != nil && errors.Is(f.cause, errSilent) {
			k.silence, k.silentURL, k.silentAt = f, at, time.Now()
		}
		if f == nil || f.code != fence.Unavailable {
			c.active.Store(int32(at))
		} else {
			c.active.CompareAndSwap(int32(at), int32((at+1)%len(c.urls)))
		}
		if f == nil {
			return r, nil
		}
		k.unknown = k.unknown || (f.maybe && k.method != http.MethodGet)
		if f.code != fence.Unavailable {
			f.final = f.code != fence.RateLimited
			return reply{}, []*failure{f}
		}
		f.final = f.final || ctx.Err() != nil || (f.maybe && !k.repeatable)
		if failures = append(failures, f); f.final {
			break
		}
	}
	return reply{}, failures
}

// nextRound says whether to try again, and after how long.
func (c *Client) nextRound(k *call, failures []*failure, pause time.Duration) (time.Duration, bool) {
	last := failures[len(failures)-1]
	if k.once || last.final || !slices.ContainsFunc(failures, func(f *failure) bool { return !f.lasting }) {
		return 0, false
	}
	if len(c.urls) == 1 && last.answered && last.code == fence.Unavailable && !k.repeatable {
		return 0, false // the only server has said why it cannot
	}
	for _, f := range failures {
		pause = max(pause, f.retryAfter)
	}
	return pause, true
}

// failed turns the last round's failures into the caller's error.
func (k *call) failed(ctx context.Context, failures []*failure) error {
	var details []string
	for _, f := range failures {
		if !slices.Contains(details, f.detail) {
			details = append(details, f.detail)
		}
	}
	last := failures[len(failures)-1]
	e := &Error{Code: last.code, Detail: strings.Join(details, " "), OutcomeUnknown: k.unknown, cause: last.cause, retryAfter: last.retryAfter}
	if ctx.Err() != nil && last.code.Retryable() {
		// A lease that is used as the context fails the call with its own cause.
		cause := context.Cause(ctx)
		e.Code = cmp.Or(fence.CodeOf(cause), e.Code)
		e.Detail = "The call was cut short: " + fence.DetailOf(cause)
		e.cause = fmt.Errorf("%w: %w", ctx.Err(), cause)
	}
	return e
}

// get reads a route.
func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	return do[T](ctx, c, &call{method: http.MethodGet, path: path, repeatable: true}, nil)
}

// do sends request, if there is one, as JSON and decodes the reply. The method defaults to POST.
func do[T any](ctx context.Context, c *Client, k *call, request any) (T, error) {
	result, _, err := timed[T](ctx, c, k, request)
	return result, err
}

// timed is do, and also returns when the successful attempt was sent.
func timed[T any](ctx context.Context, c *Client, k *call, request any) (result T, sentAt time.Time, err error) {
	k.method = cmp.Or(k.method, http.MethodPost)
	if request != nil {
		if k.body, err = marshal(request); err != nil {
			return result, sentAt, err
		}
	}
	r, err := c.send(ctx, k)
	if err != nil {
		return result, sentAt, err
	}
	if _, empty := any(result).(struct{}); empty {
		return result, r.sentAt, nil
	}
	if err := json.Unmarshal(r.body, &result); err != nil {
		return result, sentAt, &Error{
			Code: fence.Unavailable, OutcomeUnknown: k.method != http.MethodGet, cause: err,
			Detail: "The reply is not Picket's JSON. Check that the URL is a Picket server's.",
		}
	}
	return result, r.sentAt, nil
}

// marshal leaves <, > and & as they are, so that text is stored as it was written.
func marshal(value any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fence.Errorf(fence.Invalid, "The value cannot be written as JSON: %v", err)
	}
	return bytes.TrimSuffix(b.Bytes(), []byte("\n")), nil
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// millis rounds up, so that a short duration never turns into "none".
func millis(d time.Duration) int64 {
	if d%time.Millisecond > 0 {
		return d.Milliseconds() + 1
	}
	return d.Milliseconds()
}

// duration is clamped, since a count that the server will refuse must not overflow first.
func duration(ms int64) time.Duration {
	return time.Duration(min(max(ms, 0), 1<<40)) * time.Millisecond
}
