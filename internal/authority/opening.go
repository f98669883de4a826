package authority

import "time"

// Opening says where a grant's time went between its record and its hand-out, for a trace.
// A zero time means that the acknowledgement never came.
type Opening struct {
	Began     time.Time
	Witnessed time.Time
	Targets   map[string]time.Time
}

// timeOpening notes who has acknowledged a grant that waits for its hand-out.
func (a *Authority) timeOpening(g *grant) {
	o := &g.handover.opening
	if o.Witnessed.IsZero() && a.witness.epoch >= g.Epoch {
		o.Witnessed = a.now.Wall
	}
	for _, t := range a.targets.all {
		if t.Retired || !t.opens(g) || !o.Targets[t.Name].IsZero() {
			continue
		}
		if o.Targets == nil {
			o.Targets = map[string]time.Time{}
		}
		if o.Targets[t.Name] = (time.Time{}); t.acknowledged(g.Epoch) {
			o.Targets[t.Name] = a.now.Wall
		}
	}
}

// addOpening gives the reply that was just made for a handover its times.
func (a *Authority) addOpening(h *handover) {
	if h.ticket != 0 {
		a.out.Replies[len(a.out.Replies)-1].Opening = &h.opening
	}
}
