package git

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Picket's refs.
const (
	ownRefs = "refs/picket/"
	// stateRef is a commit with the [state] in its file. Every change to the fence is a compare-and-swap on it.
	stateRef = ownRefs + "state"
	// rulesRef changes only with the protections, so a helper that knows them need not fetch the state.
	rulesRef = ownRefs + "rules"
	// grantRefs has one ref for each open grant, named by its epoch.
	grantRefs = ownRefs + "grants/"
	// closingRefs marks the grants that are about to be closed. A worker that keeps moving
	// its grant's ref could otherwise make every attempt to delete that ref fail.
	closingRefs = ownRefs + "closing/"
	// noRef never exists, and pushes delete it. Git's files back end renames a push's refs one by one, so a
	// stalled server could free the grant's ref and write the branch later. With a deletion in the push it
	// holds packed-refs.lock to the end, and no grant can be closed until then.
	noRef = ownRefs + "none"
	// pushRefs has the record of each push, until the driver files it under recordRefs.
	pushRefs   = ownRefs + "pushes/"
	recordRefs = ownRefs + "record/"
	probeRef   = ownRefs + "probe"
)

// absentRefWarning is what a host says about the deletion of noRef.
const absentRefWarning = "deleting a non-existent ref"

// The push options that carry a worker's grant and the server's key to the hook.
const (
	grantOption = "picket-grant="
	keyOption   = "picket-key="
)

func grantRef(epoch fence.Epoch) string { return fmt.Sprint(grantRefs, int64(epoch)) }

// noRefOf gives each grant an absent ref of its own to delete, since git waits less long for a ref's lock than for packed-refs.lock.
func noRefOf(epoch fence.Epoch) string { return fmt.Sprint(noRef, "-", int64(epoch)) }

func closingRef(epoch fence.Epoch) string { return fmt.Sprint(closingRefs, int64(epoch)) }

const stateFormat = 1

// state is all that the fence knows. Whoever can read the repository can read it, so it has only hashes of secrets.
type state struct {
	Format  int    `json:"format"`
	Ledger  string `json:"ledger"`
	Name    string `json:"name"`
	KeyHash string `json:"key_hash,omitempty"`
	// Nonce gives each version of the state a commit of its own.
	Nonce string `json:"nonce,omitempty"`

	Position   fence.Position `json:"position"`
	Boot       string         `json:"boot"`
	Seal       target.Seal    `json:"seal,omitempty"`
	SealReason string         `json:"seal_reason,omitempty"`
	Restored   bool           `json:"restored,omitempty"`

	Protections []wire.Protection `json:"protections,omitempty"`
	Holds       []fence.Scope     `json:"holds,omitempty"`
	Grants      []fence.Entry     `json:"grants,omitempty"`
}

func (s *state) owner() target.Owner { return target.Owner{Ledger: s.Ledger, Name: s.Name} }

func (s *state) grant(epoch fence.Epoch) *fence.Entry {
	if i := slices.IndexFunc(s.Grants, func(e fence.Entry) bool { return e.Epoch == epoch }); i >= 0 {
		return &s.Grants[i]
	}
	return nil
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // these types have nothing that JSON cannot hold
	}
	return data
}

func (s *state) commit(f format) commit { return f.commit("Picket's fence", encode(s), time.Time{}) }

func (s *state) rules(f format) commit {
	rules := state{Ledger: s.Ledger, Name: s.Name, Protections: s.Protections}
	return f.commit("Picket's protections: "+sha256Format.object("blob", encode(rules)).id, nil, time.Time{})
}

func parseState(file object) (*state, error) {
	s := &state{}
	err := json.Unmarshal(file.data, s)
	if err == nil {
		_, err = json.Marshal(s) // JSON reads some times that it cannot write again
	}
	if err != nil || s.Format == 0 {
		return nil, errors.New(stateRef + " is damaged; uninstall the fence and add the target again")
	}
	if s.Format > stateFormat {
		return nil, fmt.Errorf("the fence has the format %d, and this picket knows only %d; upgrade it", s.Format, stateFormat)
	}
	return s, nil
}

// view is Picket's refs at one moment, with the state that they then had.
type view struct {
	*state
	refs refs
}

func (v *view) format() format { return formatOf(v.refs[stateRef]) }

// readTries bounds how often the state is read again because it changed meanwhile.
const readTries = 5

// read looks at the fence. It fetches the state only if that is not the one in known, which may be nil.
// With exact the state is the one that the refs name; otherwise it may be a later one.
func (r *remote) read(ctx context.Context, known *view, exact bool) (v *view, err error) {
	for range readTries {
		v = &view{}
		if v.refs, err = r.list(ctx, ownRefs); err != nil {
			return nil, err
		}
		if v.refs[stateRef] == "" {
			return nil, fmt.Errorf("%w: the repository has no %s. It may have been restored, or overwritten by git push --mirror", target.ErrNotInstalled, stateRef)
		}
		if known != nil && known.refs[stateRef] == v.refs[stateRef] {
			v.state = known.state
			return v, nil
		}
		var fetched *view
		if fetched, err = r.fetchState(ctx, v.format()); err != nil {
			return nil, err
		}
		if known, v.state = fetched, fetched.state; !exact || fetched.refs[stateRef] == v.refs[stateRef] {
			return v, nil
		}
	}
	return nil, errors.New("the fence keeps changing while it is read; another server may be driving it")
}

// fetchState returns a view with no ref but the state's.
func (r *remote) fetchState(ctx context.Context, f format) (*view, error) {
	s, err := r.scratch(f)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	// Over HTTP the host may refuse an id that it has just listed, if the state has moved on.
	for range readTries {
		if err = s.fetch(ctx, false, stateRef); err == nil || !strings.Contains(err.Error(), "not our ref") {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	objects, err := s.read(ctx, stateRef, stateRef+":"+fileName)
	if err != nil {
		return nil, err
	}
	found, err := parseState(objects[1])
	return &view{found, refs{stateRef: objects[0].id}}, err
}
