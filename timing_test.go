package picket_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// These tests are about exact instants, so they run on a simulated clock,
// which no real socket can share.

// script answers a request after a delay; a nil reply never comes.
type script func(r *http.Request) (delay time.Duration, reply any)

func (s script) RoundTrip(r *http.Request) (*http.Response, error) {
	delay, reply := s(r)
	if reply == nil {
		delay = 24 * time.Hour
	}
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(delay):
	}
	w := httptest.NewRecorder()
	if problem, isProblem := reply.(wire.Problem); isProblem {
		if problem.Code == fence.RateLimited {
			w.Header().Set("Retry-After", "3")
		}
		w.WriteHeader(problem.Code.Status())
	}
	err := json.NewEncoder(w).Encode(reply)
	return w.Result(), err
}

var tenSeconds = wire.Lease{Scope: "s", Epoch: 7, Grant: "7.secret", TTLMs: 10_000}

func TestTrustCountsFromWhenTheRenewalWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var renewals atomic.Int32
		var sent atomic.Value
		lease := acquire(t, newClient(t, picket.Config{Transport: script(func(r *http.Request) (time.Duration, any) {
			if r.URL.Path == "/v1/acquire" {
				return 0, tenSeconds
			}
			if renewals.Add(1) > 1 {
				return 0, nil
			}
			sent.Store(time.Now())
			return 2 * time.Second, tenSeconds
		})}), "s", picket.AcquireOptions{})
		<-lease.Done()
		equal(t, time.Since(sent.Load().(time.Time)), 9500*time.Millisecond)
		is(t, context.Cause(lease), picket.ErrDeadline)
		isNot(t, context.Cause(lease), picket.ErrLifetime)
		equal(t, renewals.Load() >= 3, true) // one that hangs does not use up the term
	})
}

func TestAGrantThatWasLongInComingIsConfirmedBeforeItIsTrusted(t *testing.T) {
	for renewal, want := range map[fence.Code]error{"": nil, fence.StaleOrUnknownEpoch: picket.ErrFenced} {
		synctest.Test(t, func(t *testing.T) {
			lease, err := newClient(t, picket.Config{Transport: script(func(r *http.Request) (time.Duration, any) {
				if r.URL.Path == "/v1/acquire" {
					return time.Minute, tenSeconds
				} else if renewal != "" {
					return 0, wire.Problem{Code: renewal}
				}
				return 0, tenSeconds
			})}).Acquire(t.Context(), "s", picket.AcquireOptions{Wait: time.Hour})
			if is(t, err, want); err == nil {
				equal(t, time.Until(lease.TrustedUntil()), 9500*time.Millisecond)
			}
		})
	}
}

func TestNoRenewalExtendsTheLifetime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		end := time.Now().Add(time.Minute)
		lease := acquire(t, newClient(t, picket.Config{Transport: script(func(*http.Request) (time.Duration, any) {
			reply := tenSeconds
			reply.NotAfter, reply.RemainingMs = end.Add(time.Hour), time.Until(end).Milliseconds() // the server's clock is off
			return 0, reply
		})}), "s", picket.AcquireOptions{})
		<-lease.Done()
		equal(t, time.Until(end).Abs() < time.Millisecond, true)
		is(t, context.Cause(lease), picket.ErrLifetime)
	})
}

func TestRetriesAreBoundedAndHonourRetryAfter(t *testing.T) {
	for code, want := range map[fence.Code]struct{ least, most int }{fence.RateLimited: {4, 4}, fence.Unavailable: {10, 30}, fence.ReceiverSealed: {1, 1}} {
		synctest.Test(t, func(t *testing.T) {
			began, attempts := time.Now(), 0
			c := newClient(t, picket.Config{Transport: script(func(*http.Request) (time.Duration, any) {
				attempts++
				return 0, wire.Problem{Code: code}
			})})
			is(t, failure(c.Status(t.Context())), code)
			if attempts < want.least || attempts > want.most || time.Since(began) > 10*time.Second {
				t.Errorf("%s: %d attempts in %v", code, attempts, time.Since(began))
			}
		})
	}
}

func TestRenewalsFailOverFromAPausedServerWithinTheTerm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takeover := time.Now().Add(5 * time.Second)
		lease := acquire(t, newClient(t, picket.Config{URLs: []string{"http://first", "http://second"}, Transport: script(func(r *http.Request) (time.Duration, any) {
			switch {
			case r.URL.Host == "first" && r.URL.Path != "/v1/acquire":
				return 0, nil
			case r.URL.Host == "second" && time.Now().Before(takeover):
				return 0, wire.Problem{Code: fence.Unavailable}
			}
			return 0, tenSeconds
		})}), "s", picket.AcquireOptions{})
		time.Sleep(time.Hour)
		must(t, context.Cause(lease))
	})
}

func TestACallWaitsOnAPausedServerOnceWhileItsStandbyTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		takeover, waits := time.Now().Add(3500*time.Millisecond), 0
		client := newClient(t, picket.Config{URLs: []string{"http://first", "http://second"}, Transport: script(func(r *http.Request) (time.Duration, any) {
			switch {
			case r.URL.Host == "first":
				if r.URL.Path != "/healthz" {
					waits++
				}
				return 0, nil
			case time.Now().Before(takeover):
				return 0, wire.Problem{Code: fence.Unavailable}
			}
			return 0, wire.Status{}
		})})
		ok(client.Status(t.Context()))(t)
		equal(t, waits, 1)
	})
}

func TestARetriedAcquireWaitsOnlyForWhatIsLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests []wire.AcquireRequest
		acquire(t, newClient(t, picket.Config{Transport: script(func(r *http.Request) (time.Duration, any) {
			var request wire.AcquireRequest
			_ = json.NewDecoder(r.Body).Decode(&request)
			if requests = append(requests, request); len(requests) == 1 {
				return 40 * time.Second, wire.Problem{Code: fence.Unavailable}
			}
			return 0, tenSeconds
		})}), "s", picket.AcquireOptions{Wait: time.Minute})
		equal(t, requests[1].RequestID, requests[0].RequestID)
		equal(t, requests[1].WaitMs/1000, 19)
	})
}
