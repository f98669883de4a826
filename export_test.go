package picket

import (
	"math"
	"slices"
	"time"
)

// The lanes, for [Client.Gather].
const WriteLane, RenewLane, HandoverLane = writeLane, renewLane, handoverLane

// Gather makes a lane's calls wait, as if earlier requests were unanswered, until send is called.
func (c *Client) Gather(l lane) (waiting func() int, send func()) {
	p, far := c.pipelines[c.urls[0]][l], time.Now().Add(time.Hour)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.recent, p.timer = slices.Repeat([]time.Time{far}, maxRecent), time.NewTimer(math.MaxInt64)
	return func() int {
		p.mu.Lock()
		defer p.mu.Unlock()
		return len(p.waiting)
	}, func() { p.answered(far) }
}
