package git

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

func hashOfKey(key string) string { return fence.NewGrant(0, key).SecretHash() }

func (r *repository) Setup(ctx context.Context, owner target.Owner) error {
	v, err := r.read(ctx, nil, false)
	if err == nil {
		if v.owner() != owner {
			return fence.Errorf(fence.Invalid, "%s already has the fence of target %q of ledger %s. Remove that target, or uninstall its fence, first.", r.address, v.Name, v.Ledger)
		}
		return r.probeHost(ctx, v.format())
	}
	if !errors.Is(err, target.ErrNotInstalled) {
		return err
	}
	f := sha1Format
	if err = r.probeHost(ctx, f); err != nil && strings.Contains(err.Error(), "hash algorithm") {
		f = sha256Format
		err = r.probeHost(ctx, f)
	}
	if err != nil {
		return err
	}
	s := state{
		Format: stateFormat, Ledger: owner.Ledger, Name: owner.Name, KeyHash: hashOfKey(r.key),
		Boot: rand.Text(), Seal: target.Restarted, SealReason: "the fence is new",
	}
	written, rules := s.commit(f), s.rules(f)
	return r.push(ctx, f, []commit{written, rules}, update{ref: stateRef, to: written.id, leased: true}, update{ref: rulesRef, to: rules.id})
}

// probeHost tries on a ref of its own each thing that the fence asks of a host, and says which one is missing.
func (r *repository) probeHost(ctx context.Context, f format) error {
	missing := func(what string, err error) error {
		if err != nil && strings.Contains(err.Error(), "does not support --atomic") {
			return fence.Errorf(fence.Invalid, "%s does not take atomic pushes, which the fence rests on. On a server of your own, set receive.advertiseAtomic to true.", r.address)
		}
		if isRefused(err) {
			return fence.Errorf(fence.Invalid, "%s does not let Picket %s, which the fence needs: %v", r.address, what, err)
		}
		return err
	}
	first, second := f.commit("Picket's probe "+rand.Text(), nil, time.Time{}), placeholder(f)
	if err := r.push(ctx, f, []commit{first}, update{ref: probeRef, to: first.id}); err != nil {
		return missing("create refs under "+ownRefs, err)
	}
	listed, err := r.list(ctx, probeRef)
	if err == nil && listed[probeRef] != first.id {
		err = fence.Errorf(fence.Invalid, "%s hides the refs under %s, which the fence must read. Take them out of transfer.hideRefs and uploadpack.hideRefs.", r.address, ownRefs)
	}
	if err == nil {
		err = missing("force a push to refs under "+ownRefs, r.push(ctx, f, []commit{second}, update{ref: probeRef, to: second.id, leased: true, from: first.id}))
	}
	if removal := missing("delete refs under "+ownRefs, r.push(ctx, f, nil, update{ref: probeRef})); err == nil {
		err = removal
	}
	if err != nil {
		return err
	}
	return missing("delete a ref that does not exist", r.push(ctx, f, nil, update{ref: noRef}))
}

// Uninstall deletes all of Picket's refs, and with them the record. The state goes last, since the hook finds the key there.
func (r *repository) Uninstall(ctx context.Context) error {
	if err := r.turn.take(ctx); err != nil {
		return err
	}
	defer r.turn.release()
	r.known = nil
	found, err := r.list(ctx, ownRefs)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(ref string) bool { return ref == stateRef })
	if found[stateRef] != "" {
		names = append(names, stateRef)
	}
	for some := range slices.Chunk(names, refsAtOnce) {
		var updates []update
		for _, ref := range some {
			updates = append(updates, update{ref: ref})
		}
		if err := r.push(ctx, formatOf(found[some[0]]), nil, updates...); err != nil {
			return err
		}
	}
	return nil
}
