package documents

import (
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// operation is one step of a JSON Patch.
type operation struct {
	op         string
	path, from pointer
	value      value
}

// pointer is a JSON Pointer (RFC 6901).
type pointer struct {
	text   string
	tokens []string
}

var unescapeToken = strings.NewReplacer("~1", "/", "~0", "~")

func parseOperations(list value) ([]operation, error) {
	if !list.isArray() {
		return nil, invalid(`a JSON Patch is an array, such as [{"op":"remove","path":"/a"}]; for a merge patch send Content-Type: %s`, wire.MergePatch)
	}
	if list.len() > wire.MaxPatchOps {
		return nil, fence.Errorf(fence.TooLarge, "the patch has %d operations; the limit is %d", list.len(), wire.MaxPatchOps)
	}
	operations := make([]operation, list.len())
	for i, item := range list.items {
		if err := operations[i].parse(item); err != nil {
			return nil, invalid("patch operation %d: %s", i+1, fence.DetailOf(err))
		}
	}
	return operations, nil
}

func (o *operation) parse(v value) (err error) {
	if !v.isObject() {
		return invalid("it is not an object")
	}
	if o.op, err = stringMember(v, "op"); err != nil {
		return err
	}
	if o.path, err = pointerMember(v, "path"); err != nil {
		return err
	}
	switch o.op {
	case "add", "replace", "test":
		at := v.find("value")
		if at < 0 {
			return invalid(`"value" is missing`)
		}
		o.value = v.items[at]
	case "copy", "move":
		o.from, err = pointerMember(v, "from")
		if n := len(o.from.tokens); err == nil && o.op == "move" && n < len(o.path.tokens) && slices.Equal(o.from.tokens, o.path.tokens[:n]) {
			return invalid("%s cannot move into itself", quote(o.from.text))
		}
	case "remove":
		if o.path.text == "" {
			return invalid("to remove the whole document, use DELETE")
		}
	default:
		return invalid("op %s is not add, remove, replace, move, copy or test", quote(o.op))
	}
	return err
}

func stringMember(v value, name string) (string, error) {
	at := v.find(name)
	if at < 0 || !v.items[at].isString() {
		return "", invalid("%q is missing or not a string", name)
	}
	return unquote(v.items[at].text), nil
}

func pointerMember(v value, name string) (pointer, error) {
	text, err := stringMember(v, name)
	switch {
	case err != nil || text == "":
		return pointer{}, err
	case text[0] != '/':
		return pointer{}, invalid("%s %s does not start with /", name, quote(text))
	case strings.Count(text, "~") != strings.Count(text, "~0")+strings.Count(text, "~1"):
		return pointer{}, invalid("%s %s has a stray ~; write ~0 for ~ and ~1 for /", name, quote(text))
	case strings.Count(text, "/") > wire.MaxDocumentDepth:
		return pointer{}, invalid("%s goes deeper than the limit of %d levels", name, wire.MaxDocumentDepth)
	}
	tokens := strings.Split(text[1:], "/")
	for i, token := range tokens {
		tokens[i] = unescapeToken.Replace(token)
	}
	return pointer{text: text, tokens: tokens}, nil
}
