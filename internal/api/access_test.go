package api_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/danielgtaylor/huma/v2"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const (
	staff    = "admin operator approver recovery auditor"
	anyone   = staff + " worker"
	everyone = anyone + " gate"
)

// permission is who may use a route, and a well-formed request about the scope classified.
type permission struct {
	roles, path, body string
	// filtered routes answer callers outside the scope, and show them nothing of it.
	filtered bool
}

func permissions(grant, effect, undo, database string) map[string]permission {
	held := fmt.Sprintf(`{"scope":"classified/1","grant":%q}`, grant)
	return map[string]permission{
		"acquire":          {roles: "worker", body: `{"scope":"classified/2","request_id":"r"}`},
		"renew":            {roles: "worker", body: held},
		"release":          {roles: "worker", body: `{"scope":"classified/2","grant":"1.x"}`},
		"delegate":         {roles: "worker", body: fmt.Sprintf(`{"scope":"classified/1","grant":%q,"request_id":"d"}`, grant)},
		"recall":           {roles: "worker", body: fmt.Sprintf(`{"scope":"classified/1","grant":%q,"child":2}`, grant)},
		"pipeline":         {roles: "worker", body: fmt.Sprintf(`{"calls":[{"method":"POST","path":"/v1/renew","body":%q}]}`, held)},
		"credentials":      {roles: "worker", body: held},
		"report-rejection": {roles: "worker", body: `{"target":"db","scope":"classified/1","epoch":1,"code":"receiver_held"}`},
		"hold":             {roles: "operator", body: `{"scope":"classified/held","reason":"r"}`},
		"resume":           {roles: "operator", body: `{"scope":"classified/held","expect_epoch":1,"reason":"r"}`},
		"activate":         {roles: "operator", body: `{"scope":"classified/held","expect_epoch":1,"waiter":"w","reason":"r"}`},
		"root-scope":       {roles: anyone, filtered: true},
		"scope":            {roles: anyone, path: "/v1/scopes/classified/1"},
		"scopes":           {roles: anyone, filtered: true},
		"holds":            {roles: anyone, filtered: true},
		"document":         {roles: anyone, path: "/v1/documents/classified/1"},
		"put-document":     {roles: "worker", path: "/v1/documents/classified/1", body: `{}`},
		"patch-document":   {roles: "worker", path: "/v1/documents/classified/1", body: `{}`},
		"delete-document":  {roles: "worker", path: "/v1/documents/classified/1/gone"},
		"batch":            {roles: "worker", body: fmt.Sprintf(`{"writes":[{"method":"PUT","path":"classified/1","body":"1","grant":%q}]}`, grant)},
		"documents":        {roles: anyone, filtered: true},
		"revisions":        {roles: anyone, path: "/v1/revisions?path=classified/1"},
		"receipt":          {roles: anyone, path: "/v1/receipts?path=classified/1&key=k"},
		"approve":          {roles: "approver", body: approval("second")},
		"approvals":        {roles: anyone, filtered: true},
		"approval":         {roles: anyone, path: "/v1/approvals/first"},
		"resolve-action":   {roles: "operator", path: "/v1/approvals/first/resolve", body: `{"outcome":"applied","reason":"r"}`},
		"propose":          {roles: "worker", body: proposal("wish")},
		"preview":          {roles: staff, path: "/v1/approvals/first/preview"},
		"approve-proposal": {roles: "approver", path: "/v1/approvals/first/approve", body: `{"digest":"d","ttl_ms":1000,"reason":"r"}`},
		"decline":          {roles: "approver", path: "/v1/approvals/unwanted/decline", body: `{"reason":"r"}`},
		"withdraw":         {roles: "worker operator approver", path: "/v1/approvals/wish/withdraw", body: `{"reason":"r"}`},
		"action-rows":      {roles: anyone, path: "/v1/approvals/first/rows"},
		"rehearse":         {roles: "worker", body: `{"target":"db","scope":"classified/3","request_id":"h"}`},
		"rehearsal":        {roles: "worker", path: "/v1/rehearsals/1?target=db"},
		"send-action":      {roles: "worker", path: "/v1/approvals/first/send", body: held},
		"claim":            {roles: "worker", body: `{"action":"first","request_id":"r"}`},
		"begin-effect":     {roles: "worker", body: fmt.Sprintf(`{"scope":"classified/1","grant":%q,"key":"second"}`, grant)},
		"effects":          {roles: anyone, filtered: true},
		"effect":           {roles: anyone, path: "/v1/effects/" + effect},
		"finish-effect":    {roles: "worker", path: "/v1/effects/" + effect + "/finish", body: fmt.Sprintf(`{"grant":%q,"outcome":"unknown"}`, grant)},
		"resolve-effect":   {roles: "operator", path: "/v1/effects/" + effect + "/resolve", body: `{"outcome":"done","reason":"r"}`},
		"begin-permit":     {roles: "gate", body: fmt.Sprintf(`{"id":"first","target":"service","grant":%q,"scope":"classified/1","instance":"i"}`, grant)},
		"permits":          {roles: staff + " gate", filtered: true},
		"permit":           {roles: staff + " gate", path: "/v1/permits/first"},
		"finish-permit":    {roles: "gate", path: "/v1/permits/first/finish", body: `{"outcome":"unknown"}`},
		"resolve-permit":   {roles: "operator", path: "/v1/permits/first/resolve", body: `{"outcome":"done","reason":"r"}`},
		"changes":          {roles: staff, filtered: true},
		"undo":             {roles: "operator", body: `{"scope":"classified/1"}`},
		"undo-state":       {roles: staff, path: "/v1/undo/" + undo},
		"retain-record":    {roles: "admin", path: "/v1/targets/db/retain", body: `{"retain_ms":3600000,"reason":"r"}`},
		"events":           {roles: staff, path: "/v1/events?limit=1000", filtered: true},
		"evidence":         {roles: staff, filtered: true},
		"consistency":      {roles: staff, path: "/v1/evidence/consistency?from=1&to=2", filtered: true},
		"backup":           {roles: "admin recovery"},
		"whoami":           {roles: everyone, filtered: true},
		"status":           {roles: everyone, filtered: true},
		"create-token":     {roles: "admin", body: `{"name":"new","roles":["worker"],"scopes":["classified"]}`},
		"tokens":           {roles: "admin operator recovery auditor", filtered: true},
		"rotate-token":     {roles: "admin", path: "/v1/tokens/rotated/rotate"},
		"revoke-token":     {roles: "admin", path: "/v1/tokens/revoked"},
		"set-policy":       {roles: "admin", body: `{"prefix":"classified/q","takeover":"review"}`},
		"policies":         {roles: anyone, filtered: true},
		"delete-policy":    {roles: "admin", path: "/v1/policies?prefix=classified/p"},
		"admit":            {roles: "recovery", body: `{"reason":"r"}`},
		"prune":            {roles: "admin", body: `{"older_than_ms":3600000,"reason":"r"}`},
		"add-target":       {roles: "admin", body: fmt.Sprintf(`{"name":"db","url":%q}`, database)},
		"targets":          {roles: staff, filtered: true},
		"target":           {roles: staff, path: "/v1/targets/db"},
		"remove-target":    {roles: "admin", path: "/v1/targets/db"},
		"retire-target":    {roles: "operator recovery", path: "/v1/targets/db/retire", body: `{"reason":"r"}`},
		"protect":          {roles: "admin", path: "/v1/targets/db/protect", body: `{"resource":"t","scope":"classified/t/{id}"}`},
		"protections":      {roles: "admin", path: "/v1/targets/db/protections", body: `{"protect":[{"resource":"t","scope":"classified/t/{id}"}]}`},
		"unprotect":        {roles: "admin", path: "/v1/targets/db/unprotect", body: `{"resource":"t"}`},
		"audit":            {roles: staff, path: "/v1/targets/db/audit"},
		"suggest":          {roles: staff, path: "/v1/targets/db/suggestions"},
		"audit-log":        {roles: "auditor", path: "/v1/targets/db/audit-log", body: `{"kind":"EventList"}`},

		"set-notification":    {roles: "admin", body: `{"name":"hook","url":"http://127.0.0.1:1/","kinds":["sealed"]}`},
		"notifications":       {roles: staff},
		"test-notification":   {roles: "admin", path: "/v1/notifications/absent/test", body: `{}`},
		"remove-notification": {roles: "admin", path: "/v1/notifications/absent"},
		"config":              {roles: "admin"},
		"plan-config":         {roles: "admin", body: `{"version":1}`},
	}
}

func approval(action string) string {
	return fmt.Sprintf(`{"action":%q,"scope":"classified/%[1]s","ttl_ms":60000,"reason":"r",
		"request":{"method":"PUT","path":"classified/%[1]s","content_type":"application/json","body":"1"}}`, action)
}

func proposal(action string) string {
	return strings.Replace(approval(action), `"ttl_ms":60000,`, "", 1)
}

// furnish puts one of everything in the scope classified, owned by the given worker.
func furnish(w *world, owner caller) (grant string, table map[string]permission) {
	_, path := daemontest.SQLite(w.t, "CREATE TABLE t (id TEXT PRIMARY KEY NOT NULL)")
	grant = owner.acquire("classified/1")
	owner.put(grant, "classified/1", `{}`, wire.HeaderKey, "k").ok()
	owner.put(grant, "classified/1/gone", `{}`).ok()
	effect := owner.post("/v1/effects", `{"scope":"classified/1","grant":%q,"key":"first"}`, grant).ok().field("id")
	undo := w.admin.post("/v1/undo", `{"scope":"classified"}`).ok().field("id")
	table = permissions(grant, effect, undo, "sqlite:"+path)
	w.admin.do("POST", "/v1/approvals", approval("first")).ok()
	owner.do("POST", "/v1/proposals", proposal("unwanted")).ok()
	w.admin.do("POST", "/v1/hold", table["hold"].body).ok()
	w.admin.do("POST", "/v1/targets", table["add-target"].body).ok()
	w.admin.do("POST", table["protect"].path, table["protect"].body).ok()
	w.admin.post("/v1/policies", `{"prefix":"classified/p","takeover":"review"}`).ok()
	w.admin.post("/v1/targets", `{"name":"service","url":"gate://"}`).ok()
	w.admin.post("/v1/targets/service/protect", `{"resource":"calls","scope":"classified"}`).ok()
	w.worker("rotated", "classified")
	w.worker("revoked", "classified")
	return grant, table
}

type operation struct {
	OperationID  string
	Security     []any
	method, path string
}

// operations reads the routes from the served document, those that change a target last.
func operations(w *world) (all []operation) {
	var document struct {
		Paths map[string]map[string]operation
	}
	testserver.Check(w.t, json.Unmarshal([]byte(w.as("").get("/openapi.json").ok().body), &document))
	for path, methods := range document.Paths {
		for method, op := range methods {
			op.method, op.path = strings.ToUpper(method), path
			all = append(all, op)
		}
	}
	order := func(op operation) string {
		return fmt.Sprint(slices.Index([]string{"unprotect", "retire-target", "remove-target"}, op.OperationID)+1, op.OperationID)
	}
	slices.SortFunc(all, func(a, b operation) int { return strings.Compare(order(a), order(b)) })
	return all
}

func TestEveryRouteChecksIdentityRoleAndPrefix(t *testing.T) {
	w := start(t)
	inside, outside := map[string]caller{}, map[string]caller{}
	for role := range strings.FieldsSeq(everyone) {
		roles := []wire.Role{wire.Role(role)}
		inside[role] = w.as(w.CreateToken(wire.TokenRequest{Name: role + "-in", Roles: roles}))
		outside[role] = w.as(w.CreateToken(wire.TokenRequest{Name: role + "-out", Roles: roles, Scopes: []string{"class"}}))
	}
	grant, table := furnish(w, inside["worker"])
	document := w.api.Document()
	for _, op := range operations(w) {
		if slices.Contains([]string{"/healthz", "/readyz", "/metrics", "/openapi.json"}, op.path) {
			w.as("").get(op.path).ok()
			continue
		}
		p, listed := table[op.OperationID]
		if delete(table, op.OperationID); !listed || len(op.Security) == 0 {
			t.Errorf("%s is missing from this test, or is described as public", op.OperationID)
			continue
		}
		if p.path == "" {
			p.path = op.path
		}
		try := func(c caller) (reply, fence.Code) {
			contentType := map[string]string{"PATCH": wire.MergePatch, "PUT": wire.JSON}[op.method]
			r := c.do(op.method, p.path, p.body, wire.HeaderGrant, grant, "Content-Type", contentType)
			if r.status != 200 {
				return r, fence.Code(r.field("code"))
			}
			return r, fence.Code(r.field("results.0.problem.code") + r.field("body.code"))
		}
		for _, token := range []string{"", "pkt_unknown"} {
			if r, _ := try(w.as(token)); r.refused(401, fence.Unauthenticated).header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: 401 without WWW-Authenticate", op.OperationID)
			}
		}
		for role := range strings.FieldsSeq(everyone) {
			allowed := strings.Contains(p.roles, role)
			if r, code := try(outside[role]); code != fence.Forbidden && (!allowed || !p.filtered || r.status != 200 || strings.Contains(r.body, "classified")) {
				t.Errorf("%s as %s of another prefix: %d %.600s", op.OperationID, role, r.status, r.body)
			}
			if allowed {
				continue
			}
			if r, code := try(inside[role]); code != fence.Forbidden {
				t.Errorf("%s as %s: %d %.300s, want forbidden", op.OperationID, role, r.status, r.body)
			}
		}
		for role := range strings.FieldsSeq(p.roles) {
			r, code := try(inside[role])
			if code != "" && !slices.Contains(refusedOnItsMerits, op.OperationID) || code == fence.Forbidden || code == fence.Unauthenticated {
				t.Errorf("%s as %s: %d %.300s, want it allowed", op.OperationID, role, r.status, r.body)
			}
			matchesDocument(t, document, op, r)
		}
	}
	if len(table) > 0 {
		t.Errorf("routes missing from the OpenAPI document: %v", table)
	}
}

// refusedOnItsMerits get past the access check, and then find nothing to act on.
var refusedOnItsMerits = []string{"action-rows", "rehearse", "rehearsal", "test-notification", "remove-notification", "approve-proposal", "send-action", "delegate", "recall", "release", "resume", "activate", "resolve-action", "admit", "retire-target", "audit-log", "suggest", "retain-record"}

func matchesDocument(t *testing.T, document *huma.OpenAPI, op operation, r reply) {
	item := document.Paths[op.path]
	responses := map[string]*huma.Operation{"GET": item.Get, "POST": item.Post, "PUT": item.Put, "PATCH": item.Patch, "DELETE": item.Delete}[op.method].Responses
	described := responses[map[bool]string{true: "200", false: "default"}[r.status == 200]].Content[r.header.Get("Content-Type")]
	if described == nil {
		t.Errorf("%s: %d with the undescribed type %s", op.OperationID, r.status, r.header.Get("Content-Type"))
		return
	}
	if described.Schema == nil {
		return
	}
	var body any
	testserver.Check(t, json.Unmarshal([]byte(r.body), &body))
	var result huma.ValidateResult
	huma.Validate(document.Components.Schemas, described.Schema, huma.NewPathBuffer(nil, 0), huma.ModeReadFromServer, body, &result)
	if len(result.Errors) > 0 {
		t.Errorf("%s does not match its schema: %v", op.OperationID, result.Errors)
	}
}

func TestTheManualListsEveryRouteWithItsRoles(t *testing.T) {
	page, err := os.ReadFile("../../docs/api.md")
	testserver.Check(t, err)
	table := permissions("", "", "", "")
	for _, op := range operations(start(t)) {
		roles := table[op.OperationID].roles
		if short, ok := map[string]string{"": "none", anyone: "any", everyone: "any", staff: "staff", staff + " gate": "staff gate"}[roles]; ok {
			roles = short
		}
		row := fmt.Sprintf("| `%s %s` | %s |", op.method, op.path, strings.ReplaceAll(roles, " ", ", "))
		testserver.Contains(t, string(page), row)
	}
}
