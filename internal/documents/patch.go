package documents

import (
	"errors"
	"slices"
	"strconv"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// A patch runs while other writes wait, so its work is counted in steps, each
// about one visit to a value, and limited.
const (
	maxSteps      = 4 << 20
	stepsPerClone = 3
	shiftsPerStep = 16
	bytesPerStep  = 8
)

// editor applies operations to a document in place.
type editor struct {
	root  value
	bytes int // the root's length without whitespace
	steps int
	quick bool // stop at quickSteps
}

func patch(doc value, operations []operation, quick bool) (value, error) {
	e := editor{root: doc, bytes: doc.measure().bytes, quick: quick}
	for i, o := range operations {
		if err := e.apply(o); errors.Is(err, ErrNotPrepared) {
			return value{}, err
		} else if err != nil {
			return value{}, fence.Errorf(fence.CodeOf(err), "patch operation %d (%s): %s. Nothing was changed.", i+1, o.op, fence.DetailOf(err))
		}
	}
	return e.root, nil
}

func (e *editor) apply(o operation) error {
	switch o.op {
	case "add", "replace":
		return e.set(o.path, o.value.clone(), o.op == "add")
	case "remove":
		_, err := e.remove(o.path)
		return err
	case "test":
		return e.test(o.path, o.value)
	}
	v, err := e.get(o.from)
	switch {
	case err != nil:
	case o.op == "copy":
		if err = e.spend(v.measure().steps * stepsPerClone); err == nil {
			v = v.clone()
		}
	case o.from.text == o.path.text:
		return nil
	default:
		v, err = e.remove(o.from)
	}
	if err != nil {
		return err
	}
	return e.set(o.path, v, true)
}

func (e *editor) spend(steps int) error {
	if e.steps += steps; e.quick && e.steps > quickSteps {
		return ErrNotPrepared
	}
	if e.steps > maxSteps {
		return fence.Errorf(fence.TooLarge, "the patch copies, moves or compares more than the limit of %d values; split it, or PUT the result", maxSteps)
	}
	return nil
}

func (e *editor) measure(v value) extent {
	size := v.measure()
	e.steps += size.steps
	return size
}

// place returns the index of the member or item of v that one token of a JSON Pointer names, or -1.
func place(v value, token string) int {
	if v.isObject() {
		return v.find(token)
	}
	if i := arrayIndex(token); v.isArray() && i < v.len() {
		return i
	}
	return -1
}

func arrayIndex(token string) int {
	if i, err := strconv.Atoi(token); err == nil && i >= 0 && strconv.Itoa(i) == token {
		return i
	}
	return -1
}

func (e *editor) get(p pointer) (value, error) {
	v := e.root
	for _, token := range p.tokens {
		i := place(v, token)
		if i < 0 {
			return value{}, missing(p)
		}
		v = v.items[i]
	}
	return v, nil
}

func missing(p pointer) error { return invalid("%s does not exist in the document", quote(p.text)) }

// parent returns the container that p points into, and p's last token.
func (e *editor) parent(p pointer) (value, string, error) {
	last := len(p.tokens) - 1
	v, err := e.get(pointer{tokens: p.tokens[:last]})
	if err != nil || v.container == nil {
		return value{}, "", invalid("the document has no object or array to contain %s", quote(p.text))
	}
	return v, p.tokens[last], nil
}

// set puts v at p. Unless insert is set, something must be there already.
func (e *editor) set(p pointer, v value, insert bool) error {
	size := e.measure(v)
	if len(p.tokens)+size.depth > wire.MaxDocumentDepth {
		return invalid("the document would nest deeper than the limit of %d levels", wire.MaxDocumentDepth)
	}
	if len(p.tokens) == 0 {
		e.root, e.bytes = v, 0
	} else if err := e.setInside(p, v, insert); err != nil {
		return err
	}
	if e.bytes += size.bytes; e.bytes > wire.MaxDocumentBytes {
		return tooLarge(e.bytes)
	}
	return e.spend(0)
}

func (e *editor) setInside(p pointer, v value, insert bool) error {
	parent, token, err := e.parent(p)
	if err != nil {
		return err
	}
	i, comma := place(parent, token), min(parent.len(), 1)
	switch {
	case i >= 0 && (parent.object || !insert):
		e.bytes -= e.measure(parent.items[i]).bytes
		parent.items[i] = v
	case !insert:
		return missing(p)
	case parent.object:
		k := newKey(token)
		e.bytes += comma + len(k.text) + len(":")
		parent.addMember(k, v)
	default:
		if token == "-" || arrayIndex(token) == parent.len() {
			i = parent.len()
		} else if i < 0 {
			return invalid("%s is no place in an array of %d; use an index from 0 to %[2]d, or - for the end", quote(p.text), parent.len())
		}
		e.bytes += comma
		e.steps += (parent.len() - i) / shiftsPerStep
		parent.items = slices.Insert(parent.items, i, v)
	}
	return nil
}

func (e *editor) remove(p pointer) (value, error) {
	parent, token, err := e.parent(p)
	i := place(parent, token)
	if err != nil || i < 0 {
		return value{}, missing(p)
	}
	v := parent.items[i]
	if parent.object {
		e.bytes -= len(parent.keys[i].text) + len(":")
		parent.removeMember(i)
	} else {
		e.steps += (parent.len() - i) / shiftsPerStep
		parent.items = slices.Delete(parent.items, i, i+1)
	}
	e.bytes -= e.measure(v).bytes + min(parent.len(), 1)
	return v, e.spend(0)
}

func (e *editor) test(p pointer, want value) error {
	got, err := e.get(p)
	if err != nil {
		return fence.Errorf(fence.PreconditionFailed, "%s", fence.DetailOf(err))
	}
	same := e.equal(got, want)
	if err := e.spend(0); err != nil || same {
		return err
	}
	return fence.Errorf(fence.PreconditionFailed, "the value at %s is not the one expected", quote(p.text))
}
