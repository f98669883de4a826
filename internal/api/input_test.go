package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestNothingInARequestIsIgnoredOrRewritten(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	for fields, word := range map[string]string{
		`"scope":"d","after_epoc":3`:     "after_epoc",
		`"scope":"d","After_Epoch":3`:    "After_Epoch",
		`"scope":"d","executor":"b"`:     "executor",
		`"scope":"e","scope":"d"`:        "scope",
		`"scope":"d","after_epoch":"3"`:  "after_epoch",
		`"scope":"d","ttl_ms":1.5`:       "ttl_ms",
		`"scope":"d","ttl_ms":1e99`:      "ttl_ms",
		`"scope":"d","ttl_ms":1`:         "ttl_ms",
		`"ttl_ms":1000`:                  "scope",
		`"scope":"d\ud800"`:              "surrogate",
		`"scope":"d\udc00\ud800"`:        "surrogate",
		"\"scope\":\"d\xff\"":            "UTF-8",
		`"scope":"d"}{"scope":"e"`:       "JSON",
		`"scope":"d","wait_ms":-1`:       "wait_ms",
		`"scope":"d","job":{"a":["b"]}`:  "job",
		`"scope":"d","wait_ms":99999999`: "wait_ms",
	} {
		a.post("/v1/acquire", `{"request_id":"r",%s}`, fields).refused(400, fence.Invalid, word)
	}
	a.post("/v1/acquire", `[]`).refused(400, fence.Invalid, "object")
	a.post("/v1/acquire", ``).refused(400, fence.Invalid)
	a.post("/v1/acquire?wait_ms=5", `{"scope":"d","request_id":"r"}`).refused(400, fence.Invalid, "wait_ms")
	a.post("/v1/batch", `{"writes":[{"method":"PUT","path":"d","if_mtach":"1"}]}`).refused(400, fence.Invalid, "writes[0].if_mtach")
	a.do("POST", "/v1/acquire", `{}`, "Content-Encoding", "gzip").refused(400, fence.Invalid, "Content-Encoding")
	for query, word := range map[string]string{
		"scop=d": "scop", "limit=x": "limit", "since=today": "since", "kind=a&kind=b": "kind", "newest=maybe": "newest",
		"actor=%ff": "actor", "a;b": "query", "limit=1001": "limit",
	} {
		w.admin.get("/v1/events?"+query).refused(400, fence.Invalid, word)
	}
	w.admin.do("DELETE", "/v1/tokens/a", `{"dry_run":true}`).refused(400, fence.Invalid, "no body")
	w.admin.get("/v1/status").has("grants", "0")
	a.post("/v1/acquire", "\ufeff"+`{"scope":"d\ud83d\ude00\\ud800","request_id":"r"}`+"\r\n").has("scope", `d😀\ud800`)
}

func TestUnknownRoutesAndWrongMethods(t *testing.T) {
	w := start(t)
	for _, path := range []string{"/x", "/v1", "/v1/status/", "/v1//status", "/v1/x/../status", "/v1/targets/a/b", "/v1/effects//finish"} {
		w.admin.get(path).refused(404, fence.NotFound)
	}
	testserver.Equal(t, "Allow", w.admin.post("/v1/documents/d", `1`).refused(405, fence.Invalid).header.Get("Allow"), "DELETE, GET, PATCH, PUT")
	w.admin.get("/v1/hold").refused(405, fence.Invalid, "POST")
	w.admin.do("HEAD", "/healthz", "").is("")
}

func TestAPathNeverBecomesAnotherScope(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	grant := a.acquire("/")
	segments := []string{"a b", "a+b", "50%", "%2F", "%252F", "%2E%2E", "a?b=c", "a#b", "é", "e\u0301", "É", "日本", "a;b", `a\b`, "...", "{path}"}
	for i, segment := range segments {
		a.put(grant, "d/"+url.PathEscape(segment), fmt.Sprint(i)).has("path", "d/"+segment, "revision", "1")
	}
	for i, segment := range segments {
		a.get("/v1/documents/d/" + url.PathEscape(segment)).is(fmt.Sprint(i))
		a.get("/v1/scopes/d/"+url.PathEscape(segment)).has("scope", "d/"+segment)
	}
	for _, path := range []string{"", "/", "/x", "x//y", "x//", "x/../y", "x/./y", "x/%2E%2E/y", "..", "x%2Fy", "x%2fy", "é%2Fy", `"%2Fy`, "x%00", "x%ff", "x%0Ay", "x?y"} {
		a.put(grant, path, `"wrong"`).refused(400, fence.Invalid)
		if path != "" {
			a.get("/v1/scopes/"+path).refused(400, fence.Invalid)
		}
	}
	a.get("/v1/documents").has(fmt.Sprint("documents.", len(segments)-1), "*", fmt.Sprint("documents.", len(segments)), "")
}

func TestDocumentsComeBackExactly(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	grant := a.acquire("d")
	values := `"big":123456789012345678901234567890,"cents":1.10,"tiny":1E-400,"zero":-0,"html":"<script>&\u0000\u00e9é😀\/"`
	for i, body := range []string{`null`, " [ 1.0 ,\r\n 2 ]\n", `"` + strings.Repeat("x", wire.MaxDocumentBytes-2) + `"`, "{" + values + "}"} {
		a.put(grant, "d", body).ok()
		h := a.get("/v1/documents/d").is(body).header
		if h.Get("ETag") != fmt.Sprintf(`"%d"`, i+1) || h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Content-Type") != wire.JSON {
			t.Errorf("headers: %v", h)
		}
	}
	a.write("PATCH", wire.JSONPatch, grant, "d", `[{"op":"add","path":"/n","value":9007199254740993}]`).ok()
	a.get("/v1/documents/d").is("{" + values + `,"n":9007199254740993}`)
}

func TestOversizedNestedAndAmplifyingRequests(t *testing.T) {
	w := start(t)
	a := w.worker("a")
	grant := a.acquire("d")
	original := `{"a":["` + strings.Repeat("x", 1000) + `"]}`
	a.put(grant, "d", original).ok()

	big := `"` + strings.Repeat("x", wire.MaxDocumentBytes-1) + `"`
	a.put(grant, "d", big).refused(413, fence.TooLarge, "1048576")
	chunked := io.MultiReader(strings.NewReader(big))
	a.send("PUT", "/v1/documents/d", chunked, wire.HeaderGrant, grant).refused(413, fence.TooLarge, "1048576")
	a.post("/v1/acquire", `{"scope":%s}`, big).refused(413, fence.TooLarge, "131072")
	a.post("/v1/batch", "%s", strings.Repeat(big, 9)).refused(413, fence.TooLarge, "8388608")
	a.post("/v1/batch", `{"writes":[%s{}]}`, strings.Repeat("{},", 1_000_000)).refused(413, fence.TooLarge, "1000 writes")
	a.post("/v1/batch", `{"writes":%s`, strings.Repeat("[", 1_000_000)).refused(400, fence.Invalid, "nested")
	a.get("/v1/scopes/"+strings.Repeat("x", 513)).refused(400, fence.Invalid, "512")
	testserver.Equal(t, "status of oversized headers", a.do("GET", "/v1/whoami", "", "Padding", strings.Repeat("x", 40<<10)).status, 431)

	patch := func(op string, n int) reply {
		return a.write("PATCH", wire.JSONPatch, grant, "d", "["+strings.Repeat(op+",", n-1)+op+"]")
	}
	for limit, r := range map[string]reply{
		"100":     a.put(grant, "d", strings.Repeat("[", 101)+strings.Repeat("]", 101)),
		"1000":    patch(`{"op":"add","path":"/b","value":1}`, 1001),
		"1048576": patch(`{"op":"copy","from":"/a","path":"/a/-"}`, 60),
	} {
		if r.status != 400 && r.status != 413 || !strings.Contains(r.field("detail"), limit) {
			t.Errorf("beyond the limit of %s: %d %s", limit, r.status, r.body)
		}
	}
	a.get("/v1/documents/d").is(original)
	patch(`{"op":"add","path":"/b","value":1}`, 1000).ok()
	a.put(grant, "d", strings.Repeat("[", 100)+strings.Repeat("]", 100)).ok()
	a.send("PUT", "/v1/documents/d", io.MultiReader(strings.NewReader(original)), wire.HeaderGrant, grant).ok()
}

func TestThePublicJSONPatchSuite(t *testing.T) {
	cases := testserver.PatchCases(t)
	a := start(t).worker("a")
	grant := a.acquire("suite")
	for i, c := range cases {
		path := fmt.Sprint("suite/", i)
		a.put(grant, path, string(c.Doc)).ok()
		r, want := a.write("PATCH", wire.JSONPatch, grant, path, string(c.Patch)), c.Expected
		if c.Error != "" || want == nil {
			want = c.Doc
		}
		got := a.get("/v1/documents/" + path).ok().body
		refused := r.status >= 400 && r.status < 500
		if refused != (c.Error != "") || !refused && r.status != 200 || !sameJSON(t, got, string(want)) {
			t.Errorf("%s %s: %d %s left %s, want %s", c.Comment, c.Patch, r.status, r.body, got, want)
		}
	}
}

func sameJSON(t *testing.T, a, b string) bool {
	var x, y any
	testserver.Check(t, json.Unmarshal([]byte(a), &x))
	testserver.Check(t, json.Unmarshal([]byte(b), &y))
	return reflect.DeepEqual(x, y)
}

func TestSecretsReachNoRefusalLogEventOrMetric(t *testing.T) {
	var log testserver.Log
	w := start(t, func(c *daemon.Config) {
		c.Log = slog.New(slog.NewJSONHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	a, b := w.worker("a"), w.worker("b")
	grant := a.acquire("d")
	a.put(grant, "d", `1`).ok()
	var seen []reply
	for _, secret := range []string{grant, a.token} {
		seen = append(seen,
			a.post("/v1/renew", `{"scope":"d","grant":%q,"extra":1}`, secret),
			a.post("/v1/renew", `{"scope":"d","grant":[%q]}`, secret),
			a.post("/v1/renew", `{"scope":"d","grant":%s}`, secret),
			a.post("/v1/renew", `{%q:1}`, secret),
			a.post("/v1/acquire", `{"ttl_ms":%q}`, secret),
			a.get("/v1/scope-list?limit="+secret), a.get("/v1/whoami?token="+secret), a.get("/v1/whoami?"+secret), a.get("/"+secret),
			a.put("", "d", `2`, wire.HeaderFencingToken, secret),
			b.put(secret, "d", `2`),
			w.as(secret+"x").get("/v1/whoami"))
	}
	for _, r := range seen {
		if r.status < 400 {
			t.Errorf("%s was not refused", r.what)
		}
	}
	seen = append(seen, w.admin.get("/v1/events?limit=1000").ok(), w.admin.get("/v1/evidence").ok(),
		w.admin.get("/v1/tokens").ok(), w.admin.get("/v1/scopes/d").ok(), w.admin.get("/metrics").ok())
	w.Stop()
	testserver.Contains(t, log.String(), `"operation":"renew"`)
	for _, r := range append(seen, reply{body: log.String()}) {
		testserver.Omits(t, r.body, fence.Grant(grant).Secret()[:20], a.token[:20], b.token[:20], w.Token[:20])
	}
}
