// Package clock gives the server its time: a wall clock, which may step either
// way, and a monotonic one, which times leases.
package clock

import (
	"sync"
	"time"
)

// Clock reads both times. Only differences of mono mean anything.
type Clock interface {
	Now() (wall time.Time, mono time.Duration)
}

// Real returns the system's clock.
func Real() Clock { return system{start: time.Now()} }

type system struct{ start time.Time }

func (s system) Now() (time.Time, time.Duration) {
	now := time.Now()
	return now.UTC(), now.Sub(s.start)
}

// Fake is a clock that moves only when told to.
type Fake struct {
	mu   sync.Mutex
	wall time.Time
	mono time.Duration
}

// NewFake starts at the present, so that real targets agree with it on lifetimes.
func NewFake() *Fake { return &Fake{wall: time.Now().UTC()} }

// Now implements [Clock].
func (f *Fake) Now() (time.Time, time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.wall, f.mono
}

// Advance lets time pass.
func (f *Fake) Advance(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wall, f.mono = f.wall.Add(d), f.mono+d
}

// StepWall sets the wall clock forward or back while no time passes.
func (f *Fake) StepWall(d time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wall = f.wall.Add(d)
}
