package authority_test

import (
	"cmp"
	"strings"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

// gate runs the lines about gates, in which a permit's id is its name in the story:
//
//	op gates SCOPE at=NAME      adds a gate that protects a scope, and an actor NAME with the role gate
//	NAME permits ID with=A      takes a permit under A's grant; on=SCOPE, for=EXECUTOR and at=TARGET are optional
//	NAME reports ID OUTCOME     finishes it
//	op settles ID OUTCOME       resolves it
//	op sees ID                  says its state; "op sees" lists the unfinished ones
func (w *world) gate(who *actor, l line) (known bool, err error) {
	if l.verb == "gates" {
		return true, w.addGate(who, l.named["at"], l.arg(0))
	}
	known = true
	w.step(func() {
		switch l.verb {
		case "permits":
			scope := l.named["on"]
			if scope == "" {
				scope = string(w.actors[l.named["with"]].lease.Scope)
			}
			_, err = w.a.BeginPermit(who.id, wire.PermitRequest{
				ID: l.arg(0), Target: cmp.Or(l.named["at"], l.subject), Grant: w.grant(who, l), Scope: scope, Instance: "one", Executor: l.named["for"],
			})
		case "reports":
			_, err = w.a.FinishPermit(who.id, l.arg(0), wire.PermitFinish{Outcome: l.arg(1)}, nil)
		case "settles":
			_, err = w.a.ResolvePermit(who.id, l.arg(0), wire.PermitResolution{Outcome: l.arg(1), Reason: "the service says so"})
		case "sees":
			err = w.seePermits(who, l.arg(0))
		case "removes":
			err = w.a.RemoveTarget(who.id, l.arg(0))
		case "unprotects":
			all := w.a.Protections(l.arg(0))
			err = w.a.BeginProtection(who.id, l.arg(0), all...)
			w.a.EndProtection(who.id, l.arg(0), authority.Unprotected, all...)
		default:
			known = false
		}
	})
	return known, err
}

func (w *world) addGate(who *actor, name, scope string) (err error) {
	p := wire.Protection{Resource: scope, Scope: scope, Mode: wire.Enforce}
	w.step(func() {
		err = cmp.Or(w.a.AddTarget(who.id, authority.Connection{Name: name, Kind: wire.Gate}), w.a.BeginProtection(who.id, name, p))
		w.a.EndProtection(who.id, name, authority.Protected, p)
	})
	if w.actors[name] == nil {
		err = cmp.Or(err, w.createToken(who.id, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.GateRole}}))
	}
	w.seen = len(w.ledger.Events)
	return err
}

func (w *world) seePermits(who *actor, id string) error {
	if id != "" {
		p, err := w.a.Permit(who.id, id)
		return cmp.Or(err, said(strings.TrimSpace(p.State+" "+p.LateReport)))
	}
	rows, _, err := w.a.Permits(who.id, wire.ListQuery{}, "", "")
	var words []string
	for _, p := range rows {
		if words = append(words, p.ID+":"+p.State); p.Blocking {
			words = append(words, "blocking")
		}
	}
	return cmp.Or(err, said(words...))
}
