package api_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestAPausedWorkerIsRejectedBeforeAndAfterItsSuccessorWrites(t *testing.T) {
	w := start(t)
	a, b := w.worker("a"), w.worker("b")
	const request = `{"scope":"drafts/17","request_id":"r1","ttl_ms":1000}`
	lease := a.post("/v1/acquire", request).has("scope", "drafts/17", "epoch", "*", "grant", "*", "expires_at", "*", "$schema", "")
	old, epoch := lease.field("grant"), lease.field("epoch")
	a.post("/v1/acquire", request).has("grant", old)
	a.post("/v1/renew", `{"scope":"drafts/17","grant":%q}`, old).has("scope", "drafts/17", "epoch", epoch, "grant", "")
	a.put(old, "drafts/17", `{"by":"a"}`).has("status", "applied", "revision", "1")
	b.post("/v1/acquire", request).refused(409, fence.ScopeBusy)
	a.get("/v1/scopes/drafts/17").has("scope", "drafts/17", "state", "open", "epoch", epoch, "holder.executor", "a", "outstanding", "[]")

	w.Advance(2 * time.Second)
	current := b.acquire("drafts/17")
	a.put(old, "drafts/17", `{"by":"late"}`).refused(403, fence.StaleOrUnknownEpoch)
	b.get("/v1/documents/drafts/17").is(`{"by":"a"}`)
	b.put(current, "drafts/17", `{"by":"b"}`).has("revision", "2")
	a.put(old, "drafts/17", `{"by":"late"}`).refused(403, fence.StaleOrUnknownEpoch)
	a.post("/v1/renew", `{"scope":"drafts/17","grant":%q}`, old).refused(403, fence.StaleOrUnknownEpoch)

	b.post("/v1/release", `{"scope":"drafts/17","grant":%q}`, current).has("scope", "drafts/17", "epoch", "*")
	a.post("/v1/acquire", `{"scope":"drafts/17","request_id":"r2","after_epoch":%s}`, epoch).refused(409, fence.EpochMoved)
	w.admin.get("/v1/events?scope=drafts/17&kind=rejected&after=0&limit=1").has("events.0.seq", "*", "events.0.time", "*",
		"events.0.scope", "drafts/17", "events.0.actor", "*", "events.0.code", "*", "events.1", "", "next", "*")
	w.admin.get("/v1/revisions?path=drafts/17&before=2").has("revisions.0.executor", "a", "revisions.0.epoch", epoch)
	w.admin.get("/v1/scopes").has("scope", "/")
	w.admin.get("/v1/scopes/").has("scope", "/")
}

func TestEachMisuseOfAGrantHasItsCode(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	lease := a.post("/v1/acquire", `{"scope":"drafts","request_id":"r","lifetime_ms":5000}`).ok()
	grant := lease.field("grant")
	a.put("", "drafts/1", `1`).refused(403, fence.GrantRequired)
	a.put(lease.field("epoch")+".guess", "drafts/1", `1`).refused(403, fence.InactiveGrant)
	w.worker("b").put(grant, "drafts/1", `1`).refused(403, fence.ExecutorMismatch)
	a.put(grant, "drafts2/1", `1`).refused(403, fence.OutOfScope)
	a.get("/v1/documents/drafts/1").refused(404, fence.NotFound)
	a.put(grant, "drafts/1", `1`).ok()
	w.Advance(6 * time.Second)
	a.put(grant, "drafts/1", `2`).refused(403, fence.GrantExpired)
}

func TestHoldResumeAndActivate(t *testing.T) {
	w := start(t)
	a, b := w.worker("a"), w.worker("b")
	grant := a.acquire("drafts/17")
	w.admin.post("/v1/hold", `{"scope":"drafts","reason":"odd prices","expect_epoch":999}`).refused(409, fence.EpochMoved)
	a.put(grant, "drafts/17", `1`).ok()
	w.admin.post("/v1/hold", `{"scope":"drafts/17","reason":"odd prices","request_id":"h","wait_ms":60000}`).
		has("epoch", "*", "containment", "full", "targets.0.name", "documents", "outstanding", "[]")
	a.put(grant, "drafts/17", `2`).refused(403, fence.ReceiverHeld)
	b.post("/v1/acquire", `{"scope":"drafts/17","request_id":"r"}`).refused(409, fence.ScopeBusy)
	w.admin.get("/v1/holds?state=full").has("holds.0.reason", "odd prices")

	waiter, granted := b.queue("drafts/17", "")
	w.activate("drafts/17", waiter)
	next := (<-granted).ok().field("grant")
	a.put(grant, "drafts/17", `2`).refused(403, fence.StaleOrUnknownEpoch)
	b.put(next, "drafts/17", `2`).ok()

	w.admin.post("/v1/hold", `{"executor":"b","reason":"looping"}`).has("ended_grants", "1")
	b.put(next, "drafts/17", `3`).refused(403, fence.ReceiverHeld)
	w.admin.post("/v1/resume", `{"executor":"b","reason":"fixed"}`).ok()
	epoch := w.admin.post("/v1/hold", `{"scope":"other","reason":"why not"}`).ok().field("epoch")
	w.admin.post("/v1/resume", `{"scope":"other","expect_epoch":%s,"reason":"fine"}`, epoch).has("state", "vacant")
	b.put(b.acquire("other"), "other", `3`).ok()
}

func TestWritesWithKeysAndConditions(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	grant := a.acquire("d")
	a.put(grant, "d/1", `{"n":1}`, wire.HeaderKey, "k", "If-None-Match", "*").has("status", "applied", "revision", "1")
	a.put(grant, "d/1", `{"n":1}`, wire.HeaderKey, "k", "If-None-Match", "*").has("status", "already_applied", "revision", "1")
	a.put(grant, "d/1", `{"n":2}`, wire.HeaderKey, "k").refused(422, fence.KeyReused)
	a.put(grant, "d/1", `{"n":2}`, "If-Match", `"7"`).refused(412, fence.PreconditionFailed)
	a.put(grant, "d/1", `{"n":2}`, "If-Match", "").refused(400, fence.Invalid, "If-Match")
	a.put(grant, "d/1", `{"n":2}`, wire.HeaderGrant, "1.x").refused(400, fence.Invalid, wire.HeaderGrant)
	a.write("PATCH", wire.JSONPatch, grant, "d/1", `[{"op":"test","path":"/n","value":2}]`).refused(412, fence.PreconditionFailed)
	a.write("PATCH", wire.MergePatch, grant, "d/1", `{"m":2}`, "If-Match", a.get("/v1/documents/d/1").header.Get("ETag")).has("revision", "2")
	a.get("/v1/documents/d/1").has("n", "1", "m", "2")
	a.get("/v1/documents/d/1?revision=1").is(`{"n":1}`)
	a.get("/v1/documents?scope=d").has("documents.0.path", "d/1")
	a.write("DELETE", "", grant, "d/1", "").has("revision", "3")
	a.get("/v1/documents/d/1").refused(404, fence.NotFound)

	a.post("/v1/batch", `{"writes":[{"method":"PUT","path":"e","body":"1","grant":%[1]q},{"method":"PUT","path":"d/2","body":"1.10","grant":%[1]q}]}`, grant).
		has("results.0.problem.code", "out_of_scope", "results.0.problem.status", "403", "results.1.written.status", "applied")
	a.get("/v1/documents/d/2").is("1.10")

	a.post("/v1/release", `{"scope":"d","grant":%q}`, grant).ok()
	a.put(grant, "d/1", `{"n":1}`, wire.HeaderKey, "k", "If-None-Match", "*").refused(403, fence.StaleOrUnknownEpoch)
	a.get("/v1/receipts?path=d/1&key=k").has("revision", "1", "executor", "a")
	a.get("/v1/receipts?path=d/1&key=other").refused(404, fence.NotFound)
}

func TestOutsideTokensUnderTheRuleHighest(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	put := func(token string) reply { return a.put("", "jobs/1", token, wire.HeaderFencingToken, token) }
	w.admin.post("/v1/policies", `{"prefix":"jobs","rule":"highest"}`).has("rule", "highest")
	put("41").ok()
	put("42").ok()
	put("41").refused(403, fence.StaleOrUnknownEpoch, "41", "42")
	put("4.5").refused(400, fence.Invalid, wire.HeaderFencingToken)
	a.get("/v1/documents/jobs/1").is("42")
	put("9223372036854775807").ok()
	put("9223372036854775806").refused(403, fence.StaleOrUnknownEpoch)
	w.admin.do("DELETE", "/v1/policies?prefix=jobs", "").ok()
	if r := put("9223372036854775807"); r.status == 200 {
		t.Error("an outside token was accepted without the rule")
	}
}

func TestAnApprovedActionAllowsOneExactRequest(t *testing.T) {
	w := start(t)
	a, b := w.worker("a"), w.worker("b")
	setup := a.acquire("infra")
	a.put(setup, "infra/retention", `{"days":30}`).ok()
	a.post("/v1/release", `{"scope":"infra","grant":%q}`, setup).ok()

	patch := `[{"op":"test","path":"/days","value":30},{"op":"replace","path":"/days","value":45}]`
	w.admin.post("/v1/approvals", `{"action":"to-45","scope":"infra/retention","ttl_ms":60000,"reason":"audit",
		"request":{"method":"PATCH","path":"infra/retention","content_type":%q,"body":%q}}`, wire.JSONPatch, patch).has("state", "approved")
	claim := a.post("/v1/claims", `{"action":"to-45","request_id":"c"}`).has("scope", "infra/retention", "request.body", patch).field("claim")
	b.post("/v1/claims", `{"action":"to-45","request_id":"c"}`).refused(409, fence.AlreadyClaimed)
	waiter, granted := a.queue("infra/retention", fmt.Sprintf(`,"claim":%q`, claim))
	w.activate("infra/retention", waiter)
	grant := (<-granted).ok().field("grant")

	a.write("PATCH", wire.JSONPatch, grant, "infra/retention", strings.Replace(patch, "45", "46", 1)).refused(403, fence.RequestMismatch)
	a.write("PATCH", wire.JSONPatch, grant, "infra/retention", patch).has("status", "applied")
	a.get("/v1/documents/infra/retention").has("days", "45")
	a.get("/v1/approvals/to-45").has("state", "applied")
}

func TestAnUnknownEffectBlocksTheSuccessor(t *testing.T) {
	w := start(t)
	a, b := w.worker("a"), w.worker("b")
	grant := a.acquire("orders/1")
	begin := func(key string) string {
		return a.post("/v1/effects", `{"scope":"orders/1","grant":%q,"key":%q,"description":"charge"}`, grant, key).has("key", key, "state", "open").field("id")
	}
	done := a.post("/v1/effects/"+begin("first")+"/finish", `{"grant":%q,"outcome":"done","result":{"n":12345678901234567890.10,"t":"<é>"}}`, grant).has("state", "done")
	if !strings.Contains(done.body, "12345678901234567890.10") || done.field("result.t") != "<é>" {
		t.Errorf("the result changed: %s", done.body)
	}
	id := begin("second")
	w.Advance(time.Minute)
	w.admin.get("/v1/effects?search=second").has("effects.0.id", id, "effects.0.state", "unknown")
	b.post("/v1/acquire", `{"scope":"orders/1","request_id":"r"}`).refused(409, fence.Unreconciled)
	const resolution = `{"outcome":"failed","reason":"no charge at the bank","expect_began_at":%q}`
	w.admin.post("/v1/effects/"+id+"/resolve", resolution, "2001-01-01T00:00:00Z").refused(412, fence.PreconditionFailed)
	w.admin.post("/v1/effects/"+id+"/resolve", resolution, w.admin.get("/v1/effects/"+id).field("began_at")).has("state", "failed")
	b.acquire("orders/1")
}

func TestTokensExpireRotateAndAreRevoked(t *testing.T) {
	w := start(t)
	first := w.as(w.admin.post("/v1/tokens", `{"name":"a","roles":["worker"],"scopes":["d"]}`).ok().field("token"))
	brief := w.as(w.admin.post("/v1/tokens", `{"name":"brief","roles":["auditor"],"ttl_ms":3000}`).ok().field("token"))
	first.get("/v1/whoami").has("name", "a", "roles.0", "worker", "scopes.0", "d")
	brief.get("/v1/whoami").ok()
	grant := first.acquire("d")

	second := w.as(w.admin.post("/v1/tokens/a/rotate", `{"grace_ms":2000}`).ok().field("token"))
	first.put(grant, "d", `1`).ok()
	w.Advance(4 * time.Second)
	brief.get("/v1/whoami").refused(401, fence.Unauthenticated)
	first.put(grant, "d", `2`).refused(401, fence.Unauthenticated)
	second.put(grant, "d", `2`).ok()

	w.admin.do("DELETE", "/v1/tokens/a", "").ok()
	second.put(grant, "d", `3`).refused(401, fence.Unauthenticated)
	w.admin.get("/v1/scopes/d").has("state", "vacant")
}

func TestTheManualsCommandsPrintWhatItSays(t *testing.T) {
	testserver.Program(t, "curl")
	w := start(t)
	script := testserver.Blocks(t, "../../docs/api.md", "sh")[0]
	shell := exec.Command("sh", "-ec", script)
	shell.Env = append(os.Environ(), "PICKET_URL="+w.URL, "PICKET_TOKEN="+w.WorkerToken("a"), "no_proxy=*")
	claims := regexp.MustCompile(`# (.*)`).FindAllStringSubmatch(script, -1)
	if len(claims) == 0 {
		t.Fatal("the commands have no comment that says what they print")
	}
	out := testserver.Output(t, shell)
	for _, claim := range claims {
		testserver.Contains(t, out, claim[1])
	}
}
