package gate

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// finishPatience is the longest that a reply waits for the authority to hear that its call has ended.
const finishPatience = time.Second

// Permit is the authority's record of one call.
type Permit struct {
	gate     *Gate
	id       string
	finished atomic.Bool
}

// ID names the permit, as picket permit list does.
func (p *Permit) ID() string { return p.id }

// Finish reports how the call ended. [wire.Done] and [wire.Failed] both say that it can do
// nothing more. [wire.Unknown] keeps a hold partial, until an operator resolves the permit
// or Finish is called again with one of the others.
//
// It waits up to a second for the authority, so that a worker which has its reply can hand
// its scope over at once. After that the report is tried in the background until [Gate.Close].
func (p *Permit) Finish(outcome, detail string) {
	patience := time.NewTimer(finishPatience)
	defer patience.Stop()
	select {
	case <-p.report(outcome, detail):
	case <-patience.C:
	}
}

// report returns a channel that is closed once the report has arrived or was given up.
func (p *Permit) report(outcome, detail string) <-chan struct{} {
	g, done := p.gate, make(chan struct{})
	if p.finished.Swap(true) {
		g.expectReport()
	}
	go func() {
		defer close(done)
		defer g.reported()
		g.persist("finish the permit "+p.id, func() error { return g.finish(p.id, outcome, detail) })
	}()
	return done
}

func (g *Gate) finish(id, outcome, detail string) error {
	_, err := g.config.Client.FinishPermit(g.ctx, id, wire.PermitFinish{Outcome: outcome, Detail: clip(detail)})
	if outcome == wire.Unknown && errors.Is(err, fence.KeyReused) {
		return nil // its true outcome arrived first
	}
	return err
}

// settlePredecessor reports as unknown what an earlier process of this instance left open.
// It can say no more: the service may still be working on such a call.
func (g *Gate) settlePredecessor() error {
	query := wire.PermitQuery{Target: g.config.Target, Instance: g.config.Instance, State: wire.Open}
	for {
		page, err := g.config.Client.Permits(g.ctx, query)
		if err != nil {
			return err
		}
		for _, permit := range page.Permits {
			if strings.HasPrefix(permit.ID, g.run) {
				continue
			}
			if err := g.finish(permit.ID, wire.Unknown, "The gate stopped during this call, and was started again."); err != nil {
				return err
			}
			g.config.Log.Warn("an earlier process left a call unfinished, so its outcome is unknown", "permit", permit.ID, "call", permit.Description)
		}
		if query.After = page.Next; page.Next == "" {
			return nil
		}
	}
}

// persist tries until it succeeds, is refused for good, or the gate is closed.
func (g *Gate) persist(what string, try func() error) {
	for first := true; ; first = false {
		err := try()
		if err == nil || g.ctx.Err() != nil {
			return
		}
		// A token that has expired may be replaced in its file.
		if code := fence.CodeOf(err); !code.Retryable() && code != fence.Unauthenticated {
			g.config.Log.Error("cannot "+what, "error", err)
			return
		}
		if first {
			g.config.Log.Warn("cannot "+what+" yet; trying on", "error", err)
		}
		select {
		case <-g.ctx.Done():
			return
		case <-time.After(time.Second/2 + rand.N(time.Second)):
		}
	}
}

// clip makes any text fit for a permit.
func clip(text string) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	return strings.ToValidUTF8(text[:min(len(text), wire.MaxPermitText)], "")
}
