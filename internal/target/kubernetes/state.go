package kubernetes

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	// The state has format 1 until a grant with several scopes opens, which an older Picket would misread.
	firstFormat = 1
	format      = 2
	stateName   = "picket-state"
	stateKey    = "state.json"
	// maxAttempts bounds every loop that starts again after losing a race.
	maxAttempts = 16
)

var errContended = errors.New("the fence kept changing under Picket; another program may be writing it")

// state is the content of the ConfigMap. It keeps only the grants and holds that
// cover an object, so its size depends on the number of objects alone.
type state struct {
	Format     int                `json:"format"`
	Ledger     string             `json:"ledger"`
	Name       string             `json:"name"`
	Position   fence.Position     `json:"position"`
	Boot       string             `json:"boot"`
	Seal       target.Seal        `json:"seal,omitempty"`
	SealReason string             `json:"seal_reason,omitempty"`
	Open       []grant            `json:"open,omitempty"`
	Holds      []fence.Scope      `json:"holds,omitempty"`
	Objects    map[string]*object `json:"objects"`

	resourceVersion string
}

type grant struct {
	Epoch fence.Epoch `json:"epoch"`
	Scope fence.Scope `json:"scope"`
	// Also are those of its other scopes that cover an object.
	Also    []fence.Scope `json:"also,omitempty"`
	Account string        `json:"account"`
	// Receipt is what an approved action will leave, and Change what it may do.
	Receipt *wire.Receipt `json:"receipt,omitempty"`
	Change  *change       `json:"change,omitempty"`
}

func (g grant) covers(scope fence.Scope) bool {
	return g.Scope.Covers(scope) || slices.ContainsFunc(g.Also, func(own fence.Scope) bool { return own.Covers(scope) })
}

type object struct {
	protected
	Fence mark `json:"fence"`
	// Confirmed means that the object was seen with this fence, or seen not to exist.
	Confirmed bool `json:"confirmed,omitempty"`
	// Restored means that it had another fence after that. It is closed until an admission.
	Restored bool `json:"restored,omitempty"`
	// Stray means that it is known only from its policy. It is closed until protected again.
	Stray bool `json:"stray,omitempty"`
}

// mark is the fence that an object should carry.
type mark struct {
	Version string `json:"version"`
	State   string `json:"state"`
	Holder  string `json:"holder,omitempty"`
}

type configMap struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Data     map[string]string `json:"data"`
}

func newState(owner target.Owner) *state {
	return &state{Format: firstFormat, Ledger: owner.Ledger, Name: owner.Name, Boot: rand.Text(),
		Seal: target.Restarted, SealReason: "the fence is new", Objects: map[string]*object{}}
}

func (s *state) owner() target.Owner { return target.Owner{Ledger: s.Ledger, Name: s.Name} }

func (s *state) resources() []string { return slices.Sorted(maps.Keys(s.Objects)) }

func (s *state) covered(entry fence.Entry) []*object {
	var objects []*object
	for _, resource := range s.resources() {
		if o := s.Objects[resource]; entry.Covers(o.scope()) {
			objects = append(objects, o)
		}
	}
	return objects
}

func (s *state) grant(account string) *grant {
	if i := slices.IndexFunc(s.Open, func(g grant) bool { return g.Account == account }); i >= 0 {
		return &s.Open[i]
	}
	return nil
}

// refresh gives a new version to every fence that should now differ. It compares
// with the last fence that was meant, not with the object: a close must outdate
// an open that has not arrived yet.
func (s *state) refresh() {
	for _, o := range s.Objects {
		want := mark{Version: o.Fence.Version, State: wire.Vacant}
		open := slices.IndexFunc(s.Open, func(g grant) bool { return g.covers(o.scope()) })
		switch {
		case s.Seal != target.Unsealed || o.Restored || o.Stray:
			want.State = wire.Sealed
		case slices.ContainsFunc(s.Holds, func(hold fence.Scope) bool { return hold.Covers(o.scope()) }):
			want.State = wire.Held
		case open >= 0:
			want.State, want.Holder = wire.Open, s.Open[open].Account
		}
		if want != o.Fence || want.Version == "" {
			want.Version = fmt.Sprintf("%d.%.16s", s.Position.Epoch, rand.Text())
			o.Fence, o.Confirmed = want, false
		}
	}
}

func (t *Target) load(ctx context.Context) (*state, error) {
	var stored configMap
	err := t.get(ctx, t.own("configmaps")+"/"+stateName, &stored)
	if absent(err, stateName) || absent(err, t.namespace) {
		return nil, fmt.Errorf("%w: there is no ConfigMap %s in the namespace %s", target.ErrNotInstalled, stateName, t.namespace)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the fence's state: %w", err)
	}
	s := &state{resourceVersion: stored.Metadata.ResourceVersion}
	err = json.Unmarshal([]byte(stored.Data[stateKey]), s)
	if s.Format > format {
		return nil, fmt.Errorf("the fence's state has format %d, and this Picket reads up to %d; upgrade Picket", s.Format, format)
	}
	if err != nil || s.Format < firstFormat || s.Boot == "" || s.Objects == nil || slices.Contains(slices.Collect(maps.Values(s.Objects)), nil) {
		return nil, fmt.Errorf("the ConfigMap %s/%s is damaged; delete it, add the target again and admit it", t.namespace, stateName)
	}
	return s, nil
}

// save swaps the ConfigMap, or creates it for a state that was not loaded.
func (t *Target) save(ctx context.Context, s *state) error {
	s.refresh()
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	metadata := t.metadata(stateName)
	var stored configMap
	c := call{method: http.MethodPost, path: t.own("configmaps"), reply: &stored,
		body: tree{"metadata": metadata, "data": tree{stateKey: string(data)}}}
	if s.resourceVersion != "" {
		c.method, c.path, metadata["resourceVersion"] = http.MethodPut, c.path+"/"+stateName, s.resourceVersion
	}
	if err := t.do(ctx, c); err != nil {
		return fmt.Errorf("writing the fence's state: %w", err)
	}
	s.resourceVersion = stored.Metadata.ResourceVersion
	return nil
}

// update edits and saves the state, from a fresh copy whenever another writer came between.
func (t *Target) update(ctx context.Context, edit func(*state) error) (*state, error) {
	for range maxAttempts {
		s, err := t.load(ctx)
		if err == nil {
			err = edit(s)
		}
		if err != nil {
			return nil, err
		}
		if err := t.save(ctx, s); !apierrors.IsConflict(err) {
			return s, err
		}
	}
	return nil, errContended
}
