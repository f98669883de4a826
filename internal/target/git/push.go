package git

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
)

// push is the record of one fenced push. It travels in that push, as the message of the commit
// to which the grant's ref moves.
type push struct {
	Epoch    fence.Epoch `json:"epoch"`
	Executor string      `json:"executor"`
	Time     time.Time   `json:"time"`
	// After is where the grant's ref was, which puts a grant's pushes in order.
	After string `json:"after"`
	Nonce string `json:"nonce"`
	Moves []move `json:"moves"`
	// Undoes is set in the push of an undo.
	Undoes []moveID `json:"undoes,omitempty"`
}

// move is one protected branch in a push. Old is empty if the push made it, and New if the push deleted it.
type move struct {
	Ref      string      `json:"ref"`
	Resource string      `json:"resource"`
	Scope    fence.Scope `json:"scope"`
	Old      string      `json:"old,omitempty"`
	New      string      `json:"new,omitempty"`
}

type moveID struct {
	Push string `json:"push"`
	Ref  string `json:"ref"`
}

// commit has the branches' old tips as its parents. So they stay reachable, even after a forced push.
func (p push) commit() commit {
	var parents []string
	for _, m := range p.Moves {
		if m.Old != "" && !slices.Contains(parents, m.Old) {
			parents = append(parents, m.Old)
		}
	}
	return formatOf(p.After).commit(string(encode(p)), nil, p.Time, parents...)
}

// fence returns the commands that make a push a fenced one, and the commit that they need.
func (p push) fence() ([]command, commit) {
	c, zero := p.commit(), formatOf(p.After).zero()
	return []command{{p.After, c.id, grantRef(p.Epoch)}, {zero, c.id, pushRefs + c.id}, {zero, zero, noRefOf(p.Epoch)}}, c
}

// parsePush reports false for anything but a commit that [push.commit] has made.
func parsePush(o object) (p push, ok bool) {
	_, message, _ := strings.Cut(string(o.data), "\n\n")
	// JSON reads some times in other zones that it cannot write again.
	if json.Unmarshal([]byte(message), &p) != nil || p.Time.Location() != time.UTC {
		return push{}, false
	}
	return p, p.commit().id == o.id
}
