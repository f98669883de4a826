package console

import (
	"strconv"
	"testing"
	"time"

	"github.com/picket/picket/internal/clock"
)

func TestSessionsAreBounded(t *testing.T) {
	c := clock.NewFake()
	all := newSessions(c)
	first := idOf(all.begin("first", ""))
	for i := range maxSessions {
		c.Advance(time.Millisecond)
		all.begin(strconv.Itoa(i), "")
	}
	if len(all.byID) != maxSessions || all.byID[first] != nil {
		t.Fatalf("there are %d sessions, and the idlest is %v", len(all.byID), all.byID[first])
	}
	c.StepWall(sessionIdle)
	if all.begin("after a suspend", ""); len(all.byID) != 1 {
		t.Fatalf("%d sessions outlasted a suspend", len(all.byID)-1)
	}
}
