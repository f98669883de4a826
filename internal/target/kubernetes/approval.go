package kubernetes

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Limits on an approved change, which the policy must be able to follow.
const (
	maxDepth     = 8
	maxListItems = 64
	maxBodyBytes = 16 << 10
)

const patchForm = `request.body must be a JSON Patch that tests one field and replaces it, as in ` +
	`[{"op":"test","path":"/data/retention","value":"30"},{"op":"replace","path":"/data/retention","value":"45"}]`

// change takes one field of an object from one value to another. Values are
// tagged with their type, as the policy does it: s30, i30, btrue.
type change struct {
	Resource string   `json:"resource"`
	Path     []string `json:"path"`
	From     string   `json:"from"`
	To       string   `json:"to"`

	secret bool
}

func newGrant(e fence.Entry) grant {
	g := grant{Epoch: e.Epoch, Scope: e.Scope, Account: accountName(e)}
	if e.Request != nil {
		g.Receipt = &wire.Receipt{Path: e.Scope, Key: e.Action, Target: e.Request.Target, Epoch: e.Epoch,
			Executor: e.Executor, Action: e.Action, RequestDigest: digest(64, e.Request.Body)}
		g.Change, _ = parseChange(*e.Request) // with none, the grant allows nothing
	}
	return g
}

// Approvable accepts the change of one field, which is what admission can check:
// it sees the object before and after, never the request's bytes.
func (t *Target) Approvable(ctx context.Context, scope fence.Scope, request fence.Request, protections []wire.Protection) error {
	_, _, err := t.findChange(ctx, scope, request, protections)
	return err
}

// Compare shows the one field that the request changes. It never shows what a Secret has now,
// since a worker picks the field and any member of staff may look.
func (t *Target) Compare(ctx context.Context, scope fence.Scope, request fence.Request, protections []wire.Protection, p *wire.Preview) error {
	c, now, err := t.findChange(ctx, scope, request, protections)
	if fence.CodeOf(err) == fence.Invalid {
		p.Obstacle = fence.DetailOf(err)
		return nil
	}
	if err != nil {
		return err
	}
	current := untag(tag(now))
	if c.secret {
		current = `"(not shown)"`
	}
	p.Compared, p.Field, p.Current, p.Proposed = true, pointer(c.Path), &current, new(untag(c.To))
	if tag(now) != c.From {
		p.Obstacle = fmt.Sprintf("%s of %s is no longer %s, which the request requires.", p.Field, c.Resource, untag(c.From))
	}
	return nil
}

// findChange returns an approvable request's change, and the value that its field has now.
func (t *Target) findChange(ctx context.Context, scope fence.Scope, request fence.Request, protections []wire.Protection) (_ *change, now any, _ error) {
	c, err := parseChange(request)
	if err != nil {
		return nil, nil, err
	}
	i := slices.IndexFunc(protections, func(p wire.Protection) bool { return p.Resource == c.Resource })
	switch {
	case i < 0:
		return nil, nil, invalid("request.path %.120q is not a protected object; write it as picket target list shows it, such as configmap/NAMESPACE/NAME", c.Resource)
	case !scope.Covers(fence.Scope(protections[i].Scope)):
		return nil, nil, invalid("request.path: %s has the scope %s, which %s does not cover", c.Resource, protections[i].Scope, scope)
	case protections[i].Mode == wire.Observe:
		return nil, nil, invalid("request.path: %s is only observed, so nothing would hold the grant to this request", c.Resource)
	}
	p, err := t.resolve(ctx, protections[i])
	if err != nil {
		return nil, nil, err
	}
	if c.racesScale(p) {
		return nil, nil, invalid("request.body: an exempt identity could change this number through /scale, which carries no fence, "+
			"and Picket could not tell who had; remove the exemptions from %s first", c.Resource)
	}
	live, err := t.read(ctx, p)
	if err != nil {
		return nil, nil, err
	}
	if live == nil || tag(c.value(live.Object)) == "" {
		return nil, nil, invalid("request.body: %s has no string, integer or boolean at %s, or a list on the way has over %d items",
			c.Resource, pointer(c.Path), maxListItems)
	}
	c.secret = p.Group == "" && p.Plural == "secrets"
	return c, c.value(live.Object), t.validate(ctx, p, c)
}

// validate asks the API server, in a dry run, whether the object can have the new value. If it
// refused only the approved request, the action would end as unknown and block its scope.
//
// The API server validates before any policy runs. Picket's own then answers this as a probe,
// and other policies may judge the grant differently from Picket, so a denial says nothing.
func (t *Target) validate(ctx context.Context, p protected, c *change) error {
	err := t.do(ctx, call{method: http.MethodPatch, path: p.path(), contentType: jsonPatch, query: asProbe(),
		body: []tree{{"op": "replace", "path": pointer(c.Path), "value": json.RawMessage(untag(c.To))}}})
	if !apierrors.IsInvalid(err) || deniedByPolicy(err) {
		return nil
	}
	return invalid("request.body: the cluster does not accept this value at %s of %s: %s", pointer(c.Path), c.Resource, whyInvalid(err))
}

// whyInvalid returns the API server's reason. Before a value of the wrong type it quotes the
// whole object, which may be a Secret, so that part is left out.
func whyInvalid(err error) string {
	const endOfObject = `}": `
	text := err.Error()
	if i := strings.LastIndex(text, endOfObject); i >= 0 {
		return text[i+len(endOfObject):]
	}
	return text
}

func (c *change) racesScale(p protected) bool {
	return c.From[0] == 'i' && len(p.Exempt) > 0 && slices.Contains(p.Subresources, "scale")
}

func parseChange(r fence.Request) (*change, error) {
	switch {
	case r.Method != http.MethodPatch || r.ContentType != jsonPatch:
		return nil, invalid("request: a cluster can hold a grant only to the method PATCH with the content type %s", jsonPatch)
	case r.IfMatch != "":
		return nil, invalid("request.if_match means nothing to a cluster; the patch's test is its precondition")
	case len(r.Body) > maxBodyBytes:
		return nil, invalid("request.body is %d bytes long; the limit for a cluster is %d", len(r.Body), maxBodyBytes)
	}
	var ops []struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	if kjson.Unmarshal([]byte(r.Body), &ops) != nil || len(ops) != 2 || ops[0].Op != "test" || ops[1].Op != "replace" ||
		ops[0].Path != ops[1].Path || !strings.HasPrefix(ops[0].Path, "/") {
		return nil, invalid(patchForm)
	}
	c := &change{Resource: r.Path, From: tag(ops[0].Value), To: tag(ops[1].Value)}
	for step := range strings.SplitSeq(ops[0].Path[1:], "/") {
		c.Path = append(c.Path, strings.NewReplacer("~1", "/", "~0", "~").Replace(step))
	}
	switch {
	case len(c.Path) > maxDepth || slices.ContainsFunc(c.Path, func(step string) bool { return !plainText(step) }):
		return nil, invalid("request.body: the path must have at most %d steps, each of 1 to %d bytes without control characters", maxDepth, maxNameBytes)
	case slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, c.Path[0]):
		return nil, invalid("request.body: a change under /%s cannot be approved", c.Path[0])
	case c.From == "" || c.To == "" || c.From == c.To:
		return nil, invalid("request.body: the two values must differ, and each be a string, an integer or a boolean")
	}
	return c, nil
}

func tag(value any) string {
	switch v := value.(type) {
	case string:
		return "s" + v
	case int64:
		return "i" + strconv.FormatInt(v, 10)
	case bool:
		return "b" + strconv.FormatBool(v)
	}
	return ""
}

// untag returns a tagged value as JSON.
func untag(tagged string) string {
	if tagged[0] != 's' {
		return tagged[1:]
	}
	text, _ := json.Marshal(tagged[1:]) // a string always encodes
	return string(text)
}

// value returns what is at the change's path, or nil.
func (c *change) value(node any) any {
	for _, step := range c.Path {
		switch parent := node.(type) {
		case tree:
			node = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || strconv.Itoa(i) != step || i < 0 || i >= len(parent) || len(parent) > maxListItems {
				return nil
			}
			node = parent[i]
		default:
			return nil
		}
	}
	return node
}

func pointer(path []string) string {
	var text strings.Builder
	for _, step := range path {
		text.WriteString("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step))
	}
	return text.String()
}

// arm returns the annotations of an approved grant, and the tests to write them
// under. The change goes on the object only while the field has its old value,
// and from then on the policy lets nobody else alter that field. So the change
// passes once, and the new value proves that this grant made it.
func (t *Target) arm(ctx context.Context, v *sighting, g *grant) (map[string]string, []tree, error) {
	receipt, err := json.Marshal(g.Receipt)
	annotations, c := map[string]string{actionKey: string(receipt)}, g.Change
	if err != nil || c == nil || c.Resource != v.Resource || c.racesScale(v.protected) || tag(c.value(v.live.Object)) != c.From {
		return annotations, nil, err
	}
	if done, err := t.storedReceipt(ctx, g.Scope, g.Receipt.Key); err != nil || done != nil {
		return annotations, nil, err
	}
	annotations[pathKey], annotations[fromKey], annotations[toKey] = strings.Join(c.Path, "\n"), c.From, c.To
	return annotations, []tree{testOp(pointer(c.Path), c.value(v.live.Object))}, nil
}
