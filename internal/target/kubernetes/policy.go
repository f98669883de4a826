package kubernetes

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
)

// literal is the only way in which a user's text enters CEL. Go's escapes for
// valid UTF-8 mean the same there.
func literal(text string) string { return strconv.QuoteToASCII(text) }

func literals(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = literal(text)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

func named(name, format string, args ...any) tree {
	return tree{"name": name, "expression": fmt.Sprintf(format, args...)}
}

// policySpec spells out every default, so that it equals what the cluster stores. It must
// not change for a recorded protection, or installed policies would count as altered.
func (a address) policySpec(p protected) tree {
	namespaces := tree{}
	if p.Namespace != "" {
		namespaces["matchLabels"] = tree{"kubernetes.io/metadata.name": p.Namespace}
	}
	// Not resourceNames: a request that deletes a collection has no name.
	conditions := []tree{named("name", "request.?name.orValue('') == %[1]s || "+
		"(oldObject != null && oldObject.metadata.?name.orValue('') == %[1]s) || "+
		"(object != null && object.metadata.?name.orValue('') == %[1]s)", literal(p.Name))}
	if len(p.Unfenced) > 0 {
		conditions = append(conditions, named("subresource", "!(request.?subResource.orValue('') in %s)", literals(p.Unfenced)))
	}
	spec := tree{
		"failurePolicy": "Fail",
		"matchConstraints": tree{"matchPolicy": "Equivalent", "namespaceSelector": namespaces, "objectSelector": tree{},
			"resourceRules": []tree{{"apiGroups": []string{p.Group}, "apiVersions": []string{"*"}, "scope": "*",
				"operations": []string{"CREATE", "UPDATE", "DELETE"}, "resources": []string{p.Plural, p.Plural + "/*"}}}},
		"matchConditions": conditions,
		"variables": append(append(a.requestVariables(p), changeVariables()...), named("verdict", verdict,
			literal(probeManager), literal(fenceManager), literal(a.namespace), literal(stateName))),
	}
	var validations []tree
	for _, r := range refusals(p) {
		validations = append(validations, validationFor(r.verdict, denial.Message(r.code, r.text)))
	}
	spec["validations"] = append(validations, validationFor("probe", a.probeAnswer(p)))
	return spec
}

func validationFor(verdict, message string) tree {
	return tree{"expression": "variables.verdict != " + literal(verdict), "reason": "Forbidden", "message": message}
}

// probeAnswer shows which protection the API server has loaded.
func (a address) probeAnswer(p protected) string {
	return "picket probe " + digest(32, append([]string{a.namespace, p.Resource, p.Scope, p.Mode}, p.Exempt...)...)
}

func (a address) requestVariables(p protected) []tree {
	var users, groups, covering []string
	for _, who := range p.Exempt {
		if group, ok := strings.CutPrefix(who, groupPrefix); ok {
			groups = append(groups, group)
		} else {
			users = append(users, who)
		}
	}
	for scope := range p.scope().Lineage() {
		covering = append(covering, accountSuffix(scope))
	}
	variables := []tree{
		named("user", "request.userInfo.username"),
		named("manager", "request.operation == 'UPDATE' ? request.options.?fieldManager.orValue('') : ''"),
		named("granted", "variables.user.startsWith(%s)", literal(a.grantUsers())),
		named("covers", "dyn(%s).exists(s, variables.user.endsWith(s))", literals(covering)),
		named("exempt", "!variables.granted && (variables.user in dyn(%s) || request.userInfo.?groups.orValue([]).exists(g, g in dyn(%s)))",
			literals(users), literals(groups)),
		named("before", "dyn(oldObject == null ? {} : oldObject.metadata.?annotations.orValue({}))"),
		named("after", "dyn(object == null ? {} : object.metadata.?annotations.orValue({}))"),
		named("touched", "request.operation == 'UPDATE' && %s.exists(k, variables.before[?k] != variables.after[?k])", literals(fenceKeys)),
		named("dropped", "!%s.exists(k, k in variables.after)", literals(fenceKeys)),
		named("fenced", "oldObject != null && variables.before[?%s].orValue('') == oldObject.metadata.uid", literal(uidKey)),
	}
	for _, key := range []string{stateMark, holderKey, actionKey, pathKey, fromKey, toKey} {
		variables = append(variables, named(strings.TrimPrefix(key, prefix),
			"variables.fenced ? string(variables.before[?%s].orValue('')) : ''", literal(key)))
	}
	return append(variables, named("holds", "variables.holder != '' && variables.user == %s + variables.holder", literal(a.accountUsers())))
}

// verdict is empty for a request that may commit. For grants it follows the order
// of [fence.Check]. Whoever may write Picket's state may also write a fence, so
// that an administrator can seal the target while the server is down.
const verdict = `variables.manager == %s ? 'probe' :
variables.manager == %s && !variables.granted &&
  authorizer.group('').resource('configmaps').namespace(%s).name(%s).check('update').allowed() ? '' :
variables.exempt ? (
  variables.from != '' && (object == null || variables.touched || variables.was != variables.becomes) ? 'reserved' :
  variables.touched && !variables.dropped ? 'fence' : '') :
variables.state == 'sealed' ? 'sealed' :
variables.state == 'held' ? 'held' :
!variables.granted ? 'grant' :
!variables.covers ? 'scope' :
!variables.fenced ? 'unfenced' :
!variables.holds ? 'stale' :
variables.action != '' ? (variables.approved ? '' : 'mismatch') :
variables.touched ? 'fence' : ''`

type refusal struct {
	verdict string
	code    fence.Code
	text    string
}

func refusals(p protected) []refusal {
	const stop = " Stop this work and do not retry."
	return []refusal{
		{"sealed", fence.ReceiverSealed, "The object is sealed, and accepts no write until its cluster is admitted."},
		{"held", fence.ReceiverHeld, "An operator's hold covers " + p.Scope + "." + stop},
		{"grant", fence.GrantRequired, "Writing this object needs a grant on " + p.Scope + ". Use: picket run SCOPE -- COMMAND"},
		{"scope", fence.OutOfScope, "The grant does not cover " + p.Scope + ". Acquire a scope that covers the write."},
		{"unfenced", fence.OutOfScope, "This request does not carry the object's fence, so no grant can allow it: " +
			"create, scale and eviction never do. Patch the object itself."},
		{"stale", fence.StaleOrUnknownEpoch, "This credential's grant is not open on " + p.Scope + "." + stop},
		{"mismatch", fence.RequestMismatch, "This grant allows only its approved change, once. Send that request, or ask for a new approval."},
		{"fence", fence.Forbidden, "Only Picket changes the " + prefix + " annotations. Leave them as they are: use patch or apply, not replace."},
		{"reserved", fence.ScopeBusy, "An approved action is changing this field. Try again when its grant has ended."},
	}
}

// changeVariables decide whether a request makes the approved change and no
// other. CEL has no recursion, so the walk along the path is written out: at each
// level every sibling of the next step must be as it was.
func changeVariables() []tree {
	const (
		step = "size(variables.steps) <= %[1]d ? variables.%[2]s%[1]d :\n" +
			"type(variables.%[2]s%[1]d) == list ? variables.%[2]s%[1]d[?int(variables.steps[%[1]d])].orValue(null) :\n" +
			"type(variables.%[2]s%[1]d) == map ? variables.%[2]s%[1]d[?variables.steps[%[1]d]].orValue(null) : dyn(null)"
		siblings = "size(variables.steps) <= %[1]d || type(%[2]s) == type(%[3]s) && size(%[2]s) == size(%[3]s) && (type(%[2]s) == list ?\n" +
			"size(%[2]s) <= size(variables.indexes) && variables.indexes.all(i, i >= size(%[2]s) || string(i) == variables.steps[%[1]d] || %[2]s[i] == %[3]s[i]) :\n" +
			"%[2]s.all(k, k in %[3]s && (k == variables.steps[%[1]d]%[4]s || %[2]s[k] == %[3]s[k])))"
		tagged   = "type(%[1]s) == string ? 's' + string(%[1]s) : type(%[1]s) == int ? 'i' + string(%[1]s) : type(%[1]s) == bool ? 'b' + string(%[1]s) : ''"
		metadata = "%[1]s.metadata.all(k, k in ['generation', 'managedFields', 'resourceVersion'] || k in %[2]s.metadata && %[1]s.metadata[k] == %[2]s.metadata[k])"
	)
	indexes := make([]string, maxListItems)
	for i := range indexes {
		indexes[i] = strconv.Itoa(i)
	}
	variables := []tree{named("steps", `variables.path.split('\n')`), named("indexes", "[%s]", strings.Join(indexes, ",")),
		named("old0", "oldObject"), named("new0", "object")}
	conditions := []string{"request.operation == 'UPDATE' && variables.from != ''", "variables.was == variables.from && variables.becomes == variables.to",
		fmt.Sprintf(metadata, "object", "oldObject"), fmt.Sprintf(metadata, "oldObject", "object")}
	for level := range maxDepth {
		variables = append(variables,
			named(fmt.Sprint("old", level+1), step, level, "old"), named(fmt.Sprint("new", level+1), step, level, "new"))
		except := ""
		if level == 0 {
			except = " || k == 'metadata'"
		}
		conditions = append(conditions, fmt.Sprintf(siblings, level, fmt.Sprint("variables.old", level), fmt.Sprint("variables.new", level), except))
	}
	return append(variables,
		named("was", tagged, fmt.Sprint("variables.old", maxDepth)), named("becomes", tagged, fmt.Sprint("variables.new", maxDepth)),
		named("approved", "(%s)", strings.Join(conditions, ") &&\n(")))
}
