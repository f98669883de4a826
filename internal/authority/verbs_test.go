package authority_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/sim"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

func (w *world) run(l line) (err error) {
	who := w.actor(l.subject)
	if who == nil {
		return w.happen(l)
	}
	switch l.verb {
	case "acquires", "repeats":
		return w.acquire(who, l)
	case "delegates":
		return w.delegate(who, l)
	case "undoes":
		return w.undo(who, l)
	case "has": // the answer to an acquire that waited
		return who.answer
	case "creates":
		return w.createToken(who.id, wire.TokenRequest{Name: l.arg(0), Roles: roles(l.named["roles"]), Scopes: strings.Fields(l.named["scope"]), TTLMs: l.millis("ttl")})
	case "prunes":
		return w.prune(who, l)
	case "protects":
		return w.protect(who, l)
	}
	if known, err := w.rows(who, l); known {
		return err
	}
	if known, err := w.gate(who, l); known {
		return err
	}
	w.step(func() {
		var known bool
		if known, err = w.decide(who, l); known {
			return
		}
		if known, err = w.work(who, l); !known {
			err = w.operate(who, l)
		}
	})
	return err
}

func roles(list string) (all []wire.Role) {
	for role := range strings.SplitSeq(list, ",") {
		all = append(all, wire.Role(role))
	}
	return all
}

func (w *world) acquire(who *actor, l line) error {
	who.ticket, who.answer = authority.Ticket(len(w.tickets)+1), errWaiting
	w.tickets[who.ticket] = who
	if l.verb == "acquires" {
		who.request = wire.AcquireRequest{
			Scope: l.arg(0), RequestID: fmt.Sprint(who.ticket), TTLMs: l.millis("ttl"), WaitMs: l.millis("wait"),
			Also: fence.ScopesOf(l.args[1:]...), Supervise: l.named["supervise"] != "", Retry: l.named["retry"] != "",
			LifetimeMs: l.millis("lifetime"), Job: l.named["job"], Attempt: l.number("attempt"), Claim: l.named["claim"], MaxRows: l.number("rows"),
		}
		if owner := w.actors[l.named["claim"]]; owner != nil {
			who.request.Claim = owner.claim
		}
		if owner := w.actors[l.named["after"]]; owner != nil {
			who.request.AfterEpoch = new(owner.lease.Epoch)
		}
	}
	req := who.request
	req.Scope = cmp.Or(l.arg(0), req.Scope)
	w.step(func() { w.a.Acquire(who.id, req, who.ticket) })
	w.settle()
	return who.answer
}

// delegate runs "A delegates SCOPE… to=B", and the child becomes B's grant.
func (w *world) delegate(who *actor, l line) error {
	child := w.actor(l.named["to"])
	child.ticket, child.answer = authority.Ticket(len(w.tickets)+1), errWaiting
	w.tickets[child.ticket] = child
	req := wire.DelegateRequest{
		Scope: l.arg(0), Also: fence.ScopesOf(l.args[1:]...), Grant: w.grant(who, l), Executor: child.id.Name,
		RequestID: cmp.Or(l.named["request"], fmt.Sprint(child.ticket)), Supervise: l.named["supervise"] != "",
		TTLMs: l.millis("ttl"), WaitMs: l.millis("wait"), LifetimeMs: l.millis("lifetime"), MaxRows: l.number("rows"),
	}
	w.step(func() { w.a.Delegate(who.id, req, child.ticket) })
	w.settle()
	return child.answer
}

// undo runs "op undoes SCOPE…", and the undo's grant becomes the actor's.
func (w *world) undo(who *actor, l line) error {
	who.ticket, who.answer = authority.Ticket(len(w.tickets)+1), errWaiting
	w.tickets[who.ticket] = who
	w.undos++
	u := authority.Undo{ID: fmt.Sprint("u", w.undos), Reason: "it was wrong", Scopes: fence.ScopesOf(l.args...).All(), Began: w.a.Epoch() - fence.Epoch(l.number("behind"))}
	w.step(func() { w.a.OpenUndo(who.id, u, who.ticket) })
	w.settle()
	return who.answer
}

// actor returns an actor, or nil. A2, A3 and so on are further processes with the token of A.
func (w *world) actor(name string) *actor {
	if first := w.actors[strings.TrimRight(name, "0123456789")]; w.actors[name] == nil && first != nil {
		w.actors[name] = &actor{id: first.id}
	}
	return w.actors[name]
}

// grant returns what an actor presents: its own grant unless the line says otherwise.
func (w *world) grant(who *actor, l line) fence.Grant {
	switch with := l.named["with"]; {
	case with == "nothing":
		return ""
	case with == "earlier":
		return who.earlier.Grant
	case with == "future":
		return fence.NewGrant(w.a.Epoch()+100, who.lease.Grant.Secret())
	case strings.HasPrefix(with, "epoch-of-"):
		return fence.NewGrant(w.actors[strings.TrimPrefix(with, "epoch-of-")].lease.Epoch, who.lease.Grant.Secret())
	case with != "":
		return w.actors[with].lease.Grant
	}
	return who.lease.Grant
}

func request(l line, path string) fence.Request {
	return fence.Request{Target: l.named["at"], Method: "PUT", Path: path, Body: l.named["body"]}
}

func (w *world) work(who *actor, l line) (known bool, err error) {
	own := wire.GrantRequest{Scope: cmp.Or(string(who.lease.Scope), "none"), Grant: w.grant(who, l)}
	if l.named["with"] == "earlier" {
		own.Scope = string(who.earlier.Scope)
	}
	switch l.verb {
	case "writes":
		err = w.write(who, l)
	case "renews":
		_, err = w.a.Renew(who.id, own)
	case "releases":
		_, err = w.a.Release(who.id, own)
	case "recalls":
		_, err = w.a.Recall(who.id, wire.RecallRequest{Scope: own.Scope, Grant: own.Grant, Child: w.actors[l.arg(0)].lease.Epoch})
	case "leaves":
		w.a.Cancel(who.ticket)
	case "claims":
		var claim wire.Claim
		if claim, err = w.a.Claim(who.id, wire.ClaimRequest{Action: l.arg(0), RequestID: cmp.Or(l.named["request"], "first")}); err == nil {
			who.claim = claim.Claim
		}
	case "begins":
		var e wire.Effect
		if e, err = w.a.BeginEffect(who.id, wire.EffectRequest{Scope: cmp.Or(l.named["on"], own.Scope), Grant: own.Grant, Key: l.arg(0), RequestID: l.named["request"], Fingerprint: l.named["fingerprint"]}); err == nil {
			w.effects[e.Key] = e.ID
			if err = said(e.State); e.Carried {
				err = said("carried")
			}
		}
	case "finishes":
		_, err = w.a.FinishEffect(who.id, w.effects[l.arg(0)], wire.FinishRequest{Grant: own.Grant, Outcome: l.arg(1)})
	default:
		return false, nil
	}
	return true, err
}

func (w *world) write(who *actor, l line) error {
	r := request(l, l.arg(0))
	if t := w.targets[r.Target]; t != nil {
		_, err := t.Write(fence.Attempt{Grant: w.grant(who, l), Executor: who.id.Name, Scope: fence.Scope(r.Path), Request: &r}, w.now.Wall)
		return err
	}
	write := wire.Write{Method: r.Method, Path: r.Path, Body: r.Body, Grant: w.grant(who, l), IfNoneMatch: l.named["if-none-match"]}
	if l.named["token"] != "" {
		write.FencingToken = new(l.number("token"))
	}
	permit, err := w.a.CheckWrite(who.id, &write, func(fence.Scope) int64 { return l.number("highest") })
	if err == nil {
		err = permit.WithinBudget()
	}
	if err == nil {
		err = permit.AtRevision(l.number("revision"))
	}
	if err == nil {
		w.a.Wrote(permit, 1, "", "")
	}
	return err
}

func (w *world) operate(who *actor, l line) (err error) {
	const why = "the story says so"
	scope, executor := l.arg(0), l.named["executor"]
	var expect *fence.Epoch
	if scope != "" {
		expect = new(w.a.ScopeView(who.id, fence.Scope(scope)).Epoch - fence.Epoch(l.number("behind")))
	}
	switch l.verb {
	case "holds":
		if l.named["behind"] == "" {
			expect = nil
		}
		var ref authority.HoldRef
		if ref, err = w.a.Hold(who.id, wire.HoldRequest{Scope: scope, Executor: executor, Reason: why, RequestID: l.named["request"], ExpectEpoch: expect}); err == nil {
			w.hold = ref
		}
	case "resumes":
		_, err = w.a.Resume(who.id, wire.ResumeRequest{Scope: scope, Executor: executor, ExpectEpoch: expect, Reason: why})
	case "activates":
		req := wire.ActivateRequest{Scope: scope, ExpectEpoch: expect, Waiter: "nobody", Reason: why}
		for _, waiter := range w.a.ScopeView(who.id, fence.Root).Waiters {
			if waiter.Executor == l.arg(1) {
				req.Waiter = waiter.ID
			}
		}
		_, err = w.a.Activate(who.id, req)
	case "sets":
		req := wire.PolicyRequest{Prefix: scope, Takeover: l.named["takeover"], Effects: l.named["effects"], Rule: l.named["rule"], RequireApproval: new(l.named["approval"] != "")}
		req.MaxRows, req.MaxRowsHourly = new(l.number("rows")), new(l.number("hourly"))
		_, err = w.a.SetPolicy(who.id, req)
	case "approves":
		req := wire.ApprovalRequest{Action: l.arg(0), Scope: l.arg(1), Request: request(l, l.arg(1)), TTLMs: cmp.Or(l.millis("ttl"), 600_000), Reason: why, Follows: l.named["follows"]}
		_, err = w.a.Approve(who.id, req)
	case "resolves":
		if id, ok := w.effects[l.arg(0)]; ok {
			_, err = w.a.ResolveEffect(who.id, id, wire.ResolveRequest{Outcome: l.arg(1), Reason: why})
		} else {
			_, err = w.a.ResolveAction(who.id, l.arg(0), wire.ResolveRequest{Outcome: l.arg(1), Reason: why})
		}
	case "revokes":
		_, err = w.a.RevokeToken(who.id, l.arg(0))
	case "admits":
		var root *authority.HoldRef
		if w.report, root, err = w.a.Admit(who.id, wire.AdmitRequest{Target: l.arg(0), Reason: why}); root != nil {
			w.hold = *root
		}
	case "restores": // a document, under the grant of an undo
		_, err = w.a.CheckUndo(who.id, who.lease.Epoch, fence.Scope(scope))
	case "closes":
		w.a.CloseUndo(who.lease.Epoch)
	case "retires":
		_, err = w.a.RetireTarget(who.id, l.arg(0), why)
	case "connects":
		err = w.a.AddTarget(who.id, authority.Connection{Name: l.arg(0), Kind: "model"})
	default:
		w.t.Fatalf("unknown verb %q", l.verb)
	}
	return err
}

func (w *world) protect(who *actor, l line) (err error) {
	name := l.named["at"]
	if w.targets[name] == nil {
		w.targets[name] = sim.NewTarget(target.Owner{Ledger: ledgerID, Name: name})
		w.step(func() { err = w.a.AddTarget(who.id, authority.Connection{Name: name, Kind: "model"}) })
	}
	var all []wire.Protection
	for scope := range strings.SplitSeq(l.arg(0), ",") {
		p := wire.Protection{Resource: "table of " + scope, Scope: scope, Mode: cmp.Or(l.named["mode"], wire.Enforce)}
		p.Record, p.ExemptMarked = l.named["record"] != "", strings.Fields(l.named["marked"])
		all = append(all, p)
	}
	w.step(func() { err = cmp.Or(err, w.a.BeginProtection(who.id, name, all...)) })
	if w.settle(); l.named["interrupted"] == "" {
		w.step(func() { w.a.EndProtection(who.id, name, authority.Protected, all...) })
	}
	return err
}

func (w *world) prune(who *actor, l line) (err error) {
	var p *authority.Pruning
	w.step(func() {
		p, err = w.a.BeginPrune(who.id, wire.PruneRequest{OlderThanMs: l.millis("older"), Reason: "tidy"}, nil)
	})
	if w.settle(); err == nil {
		w.step(func() { w.a.PruneScopes(p) })
		w.ledger.Prune(p)
	}
	return err
}

// happen runs a line about the world rather than an actor.
func (w *world) happen(l line) error {
	switch t := w.targets[l.subject]; {
	case l.verb == "is":
		return w.observe(l)
	case l.verb == "fails", l.verb == "stalls", l.verb == "returns":
		w.down[l.subject], w.stalled[l.subject] = l.verb == "fails", l.verb == "stalls"
	case l.verb == "refuses":
		w.refusing[l.subject] = map[string]authority.TaskKind{"writes": authority.Install, "receipts": authority.FindReceipt}[l.arg(0)]
	case l.verb == "hangs": // a call to the target is under way, and overdue
		w.stalled[l.subject] = true
		w.step(func() { w.a.TaskOverdue(w.a.NextTask(l.subject, true)) })
	case l.subject == "time":
		w.now.Mono += l.duration(l.arg(0))
		fallthrough
	case l.subject == "clock":
		w.now.Wall = w.now.Wall.Add(l.duration(l.arg(0)))
	case l.subject == "server" && l.verb == "restarts":
		w.restart()
		w.step(func() { w.a.Started("", l.named["admit"] == "manual") })
	case l.subject == "server" && l.verb == "jumps":
		w.setEpoch(fence.MaxEpoch - fence.Epoch(l.number("left")))
	case l.subject == "backup":
		w.backUp(l)
	case l.subject == "witness" && l.verb == "vanishes":
		w.witness = modelWitness{}
	case l.subject == "witness" && l.verb == "passes": // to another server
		w.stalled["witness"] = true
		w.step(func() { w.a.WitnessFailed("another server holds the witness", true) })
	case l.subject == "witness" && l.verb == "defects": // to another installation
		w.witness.Swap("another", w.a.Progress(), w.ledger.Events[len(w.ledger.Events)-1])
	case t != nil && l.verb == "defects":
		t.Owner.Ledger = "another"
	case t != nil && l.verb == "boasts": // of an epoch near the last
		r := t.Perform(authority.Task{Kind: authority.Observe}).Report
		t.Perform(authority.Task{Kind: authority.Install, Batch: target.Batch{From: r.Position, Boot: r.Boot, To: fence.Position{Epoch: fence.MaxEpoch - 1}}})
	case t != nil && l.verb == "lags": // its fence is too old for several scopes
		t.Upgrade = "apply the script"
	case t != nil && l.verb == "counts": // "shop counts A 7": so many rows under A's grant, with "busy=yes" if a write may still commit
		spent, _ := strconv.ParseInt(l.arg(1), 10, 64)
		pools := map[fence.Epoch]target.PoolCount{w.actors[l.arg(0)].lease.Epoch: {Spent: spent, InUse: l.named["busy"] != ""}}
		var forget []fence.Epoch
		w.step(func() { forget = w.a.Metered(l.subject, target.Reading{At: w.a.Epoch(), Pools: pools}) })
		if len(forget) > 0 {
			return said("forget")
		}
	case t != nil && l.verb == "restarts":
		t.Restart()
	case t != nil && l.verb == "closes":
		t.Close()
	case t != nil && l.verb == "reports":
		if t.Obstacles = nil; l.arg(0) != "nothing" {
			t.Obstacles = []target.Obstacle{{Scope: fence.Scope(l.arg(0)), Detail: "a prepared transaction"}}
		}
	case t != nil && l.verb == "misses": // an install is built, and neither arrives nor fails
		w.step(func() { w.a.NextTask(l.subject, false) })
	default:
		w.t.Fatalf("unknown sentence %s %s", l.subject, l.verb)
	}
	return nil
}

func (w *world) setEpoch(epoch fence.Epoch) {
	data, _ := w.ledger.Get("head", "")
	data = []byte(strings.Replace(string(data), fmt.Sprintf(`"epoch":%d`, w.a.Epoch()), fmt.Sprintf(`"epoch":%d`, epoch), 1))
	hash, _ := json.Marshal(w.a.Progress().Position.Hash)
	w.ledger.Commit(authority.Output{Records: []authority.Record{{Kind: "head", Value: data}, {Kind: "history", Key: fmt.Sprintf("%014x", int64(epoch)), Value: hash}}})
	w.restart()
}

// backUp runs "backup taken" and "backup restores PART…".
func (w *world) backUp(l line) {
	name := l.named["name"]
	if l.verb == "taken" {
		b := backup{ledger: w.ledger.Copy(), witness: w.witness, targets: map[string]sim.TargetState{}}
		for name, t := range w.targets {
			b.targets[name] = t.Backup()
		}
		w.backups[name] = b
		return
	}
	b, restart := w.backups[name], false
	for _, part := range l.args {
		switch part {
		case "ledger":
			w.ledger, restart = b.ledger.Copy(), true
		case "witness":
			w.witness = b.witness
		default:
			w.targets[part].Restore(b.targets[part], l.named["unnoticed"] == "")
		}
	}
	if restart {
		w.restart()
	}
}

// observe runs "SUBJECT is [WHAT] -> VALUE".
func (w *world) observe(l line) (err error) {
	op := w.actors["op"].id
	w.step(func() {
		switch l.subject {
		case "scope":
			v := w.a.ScopeView(op, fence.Scope(l.arg(0)))
			if err = said(v.State); v.Holder != nil {
				err = said(v.State, "to", v.Holder.Executor)
			}
		case "hold":
			v := w.a.HoldView(op, w.hold)
			words := []string{v.Containment}
			for _, o := range v.Outstanding {
				if o.Kind == "permit" { // its key is its gate
					o.Key = ""
				}
				words = append(words, cmp.Or(o.Key, o.ID)+":"+o.State)
			}
			if v.LastRejection != nil {
				words = append(words, "rejected:"+v.LastRejection.Actor)
			}
			err = said(words...)
		case "holds": // those in force, as the ledger has them now
			rows, _, _ := w.a.Holds(op, wire.ListQuery{})
			var words []string
			for _, h := range rows {
				words = append(words, h.Containment)
			}
			err = said(words...)
		case "ledger":
			if err = said("serving"); w.a.Status().Seal != nil {
				err = said("sealed", w.a.Status().Seal.Cause)
			}
		case "action":
			x, _ := w.a.Approval(op, l.arg(0))
			err = said(x.State)
		case "activation":
			x, _ := w.a.Approval(op, l.arg(0))
			err = said(strings.Fields(x.ActivatedBy)...)
		case "effect":
			e, _ := w.a.Effect(op, w.effects[l.arg(0)])
			err = said(strings.TrimSpace(e.State + " " + e.LateReport))
		case "epoch":
			err = w.compareEpochs(l.arg(0), l.arg(1))
		case "retried":
			err = said("nothing")
			for name, who := range w.actors {
				if who.lease.Epoch != 0 && who.lease.Epoch == w.actors[l.arg(0)].lease.RetryOf {
					err = said(name)
				}
			}
		case "format":
			var head struct{ Version int }
			data, _ := w.ledger.Get("head", "")
			err = cmp.Or(json.Unmarshal(data, &head), said(strconv.Itoa(head.Version)))
		case "report":
			r := w.report
			err = said(fmt.Sprintf("ended %d actions %v targets %v tokens %v", r.EndedGrants, r.UnknownActions, r.MissingTargets, r.ReviewTokens))
		case "log":
			err = w.newEvents()
		default:
			v, _ := w.a.Target(l.subject, 0)
			err = said(v.State)
		}
	})
	return err
}

func (w *world) compareEpochs(a, b string) error {
	epoch := func(name string) fence.Epoch {
		name, earlier := strings.CutPrefix(name, "earlier-")
		if name == "clock" {
			return fence.Epoch(w.now.Wall.UnixMicro())
		} else if earlier {
			return w.actors[name].earlier.Epoch
		}
		return w.actors[name].lease.Epoch
	}
	return said([]string{"lower", "equal", "higher"}[cmp.Compare(epoch(a), epoch(b))+1])
}

// newEvents returns the events since it was last asked.
func (w *world) newEvents() error {
	var words []string
	for _, e := range w.ledger.Events[w.seen:] {
		word := e.Kind
		if e.Code != "" {
			word = string(e.Code)
		}
		if e.Count > 1 {
			word += "×" + strconv.FormatInt(e.Count, 10)
		}
		words = append(words, word)
	}
	w.seen = len(w.ledger.Events)
	return said(words...)
}
