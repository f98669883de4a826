package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	receiptPrefix = "receipt-"
	receiptKey    = "receipt.json"
)

func receiptName(scope fence.Scope, key string) string {
	return receiptPrefix + digest(40, string(scope), key)
}

// armed returns the change that an object's fence allows, if any, and its receipt if it was made.
func armed(live *unstructured.Unstructured) (*change, *wire.Receipt) {
	annotations := live.GetAnnotations()
	if annotations[fromKey] == "" || annotations[uidKey] != string(live.GetUID()) {
		return nil, nil
	}
	c := &change{Path: strings.Split(annotations[pathKey], "\n"), From: annotations[fromKey], To: annotations[toKey]}
	var receipt wire.Receipt
	if tag(c.value(live.Object)) != c.To || json.Unmarshal([]byte(annotations[actionKey]), &receipt) != nil {
		return c, nil
	}
	return c, &receipt
}

// disarm stores the receipt that is about to leave the object, and returns the
// test that keeps the change from slipping in after this look. A hold does not
// wait for a receipt: one that is lost leaves the action unknown.
func (t *Target) disarm(ctx context.Context, live *unstructured.Unstructured) []tree {
	c, receipt := armed(live)
	if receipt != nil {
		ctx, cancel := context.WithTimeout(ctx, objectTimeout/2)
		defer cancel()
		_ = t.storeReceipt(ctx, receipt)
	}
	if c == nil || tag(c.value(live.Object)) == "" {
		return nil
	}
	return []tree{testOp(pointer(c.Path), c.value(live.Object))}
}

func (t *Target) storeReceipt(ctx context.Context, r *wire.Receipt) error {
	r.Time = t.now().UTC() // when Picket saw the change; the object does not say when it was made
	data, err := json.Marshal(r)
	if err == nil {
		err = t.post(ctx, t.own("configmaps"),
			tree{"metadata": t.metadata(receiptName(r.Path, r.Key)), "immutable": true, "data": tree{receiptKey: string(data)}}, nil)
	}
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (t *Target) storedReceipt(ctx context.Context, scope fence.Scope, key string) (*wire.Receipt, error) {
	var stored configMap
	name := receiptName(scope, key)
	err := t.get(ctx, t.own("configmaps")+"/"+name, &stored)
	if absent(err, name) {
		return nil, nil
	}
	var receipt wire.Receipt
	if err == nil {
		err = json.Unmarshal([]byte(stored.Data[receiptKey]), &receipt)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the receipt %s: %w", name, err)
	}
	return &receipt, nil
}

// Receipt knows approved actions only. It looks at the objects first, because a
// receipt is stored before it leaves its object.
func (t *Target) Receipt(ctx context.Context, scope fence.Scope, key string) (*wire.Receipt, error) {
	s, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	for _, o := range s.covered(fence.Entry{Scope: scope}) {
		if g := s.grant(o.Fence.Holder); o.Confirmed && (g == nil || g.Change == nil || g.Change.Resource != o.Resource) {
			continue
		}
		live, err := t.read(ctx, o.protected)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", o.Resource, err)
		}
		if live == nil {
			continue
		}
		if _, receipt := armed(live); receipt != nil {
			if err := t.storeReceipt(ctx, receipt); err != nil {
				return nil, fmt.Errorf("storing the receipt of the action %s: %w", receipt.Action, err)
			}
		}
	}
	return t.storedReceipt(ctx, scope, key)
}

// PruneReceipts goes by the cluster's clock, which dated them.
func (t *Target) PruneReceipts(ctx context.Context, before time.Time) (pruned int64, err error) {
	items, err := t.listOwn(ctx, t.own("configmaps"))
	if err != nil {
		return 0, fmt.Errorf("listing receipts: %w", err)
	}
	s, err := t.load(ctx)
	if err != nil {
		return 0, err
	}
	for _, item := range items {
		open := slices.ContainsFunc(s.Open, func(g grant) bool { return g.Receipt != nil && receiptName(g.Scope, g.Receipt.Key) == item.Name })
		if open || !strings.HasPrefix(item.Name, receiptPrefix) || !item.CreationTimestamp.Time.Before(before) {
			continue
		}
		if err := t.delete(ctx, t.own("configmaps")+"/"+item.Name, nil); err != nil {
			return pruned, fmt.Errorf("deleting the receipt %s: %w", item.Name, err)
		}
		pruned++
	}
	return pruned, nil
}
