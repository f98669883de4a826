package api

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/picket/picket/fence"
)

func retryAfter(wait time.Duration, why string) error {
	seconds := strconv.Itoa(max(1, int(math.Ceil(wait.Seconds()))))
	return &httpError{
		header: http.Header{"Retry-After": {seconds}},
		error:  fence.Errorf(fence.RateLimited, "%s Nothing was changed; retry in %s s.", why, seconds),
	}
}

const (
	maxBuckets = 20_000
	// leaseFactor sizes the separate allowances for keeping and ending what a worker has, and for the reads of staff.
	leaseFactor = 10
)

// rates has token buckets for each identity: for its leases, its pipelines, the reads of staff, and for the rest.
type rates struct {
	limit float64
	burst int

	mu      sync.Mutex
	buckets map[bucket]*rate.Limiter
}

type bucket struct {
	identity string
	leases   bool
	// pipelines counts the requests that carry calls. Each call is counted again, in its own route's bucket.
	pipelines bool
	// reads are those of staff, so that an open console cannot use up an operator's decisions.
	reads bool
}

func newRates(limit float64, burst int) (*rates, error) {
	const most = 100_000_000
	if !(limit >= 0 && limit <= most) || burst < 0 || burst > most {
		return nil, fmt.Errorf("the rate limit and its burst must be between 0 and %d", most)
	}
	burst = cmp.Or(burst, int(math.Ceil(2*limit)))
	return &rates{limit: limit, burst: burst, buckets: map[bucket]*rate.Limiter{}}, nil
}

// admit charges the caller for one request, unless its allowance is used up.
func (c *call) admit() error {
	if key, now, limited := c.bucket(); limited {
		if wait := c.api.rates.take(key, now); wait > 0 {
			return retryAfter(wait, fmt.Sprintf("%s is over its limit of %g requests a second.", c.id.Name, c.api.rates.limit))
		}
	}
	return nil
}

// charge adds n requests on credit, so that a batch larger than the burst can
// pass. Later requests wait until it is repaid.
func (c *call) charge(n int) {
	if key, now, limited := c.bucket(); limited {
		limiter := c.api.rates.limiter(key, now)
		for ; n > 0; n -= limiter.Burst() {
			limiter.ReserveN(now, min(n, limiter.Burst()))
		}
	}
}

func (c *call) bucket() (key bucket, now time.Time, limited bool) {
	if c.api.rates.limit == 0 || c.isHold() {
		return key, now, false
	}
	key.identity = c.id.Name
	switch c.route.id {
	case "renew", "release", "recall", "credentials", "finish-effect", "finish-permit":
		key.leases = true
	case "pipeline":
		key.pipelines = true
	default:
		key.reads = c.route.method == http.MethodGet && c.id.IsStaff()
	}
	_, mono := c.api.config.Clock.Now()
	return key, time.Unix(0, 0).Add(mono), true
}

// take returns 0 if it took one token, or else how long until there is one.
func (r *rates) take(key bucket, now time.Time) time.Duration {
	limiter := r.limiter(key, now)
	if limiter.AllowN(now, 1) {
		return 0
	}
	return max(1, time.Duration((1-limiter.TokensAt(now))/float64(limiter.Limit())*float64(time.Second)))
}

func (r *rates) limiter(key bucket, now time.Time) *rate.Limiter {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.buckets[key] == nil {
		r.makeRoom(now)
		factor := 1
		if key.leases || key.reads {
			factor = leaseFactor
		}
		r.buckets[key] = rate.NewLimiter(rate.Limit(r.limit*float64(factor)), r.burst*factor)
	}
	return r.buckets[key]
}

// makeRoom bounds the number of buckets. It first forgets the full ones, since a new bucket starts full, and then any others.
func (r *rates) makeRoom(now time.Time) {
	if len(r.buckets) < maxBuckets {
		return
	}
	maps.DeleteFunc(r.buckets, func(_ bucket, l *rate.Limiter) bool { return l.TokensAt(now) >= float64(l.Burst()) })
	maps.DeleteFunc(r.buckets, func(bucket, *rate.Limiter) bool { return len(r.buckets) > maxBuckets*3/4 })
}
