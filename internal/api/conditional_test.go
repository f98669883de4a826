package api_test

import (
	"testing"

	"github.com/picket/picket/fence"
)

func TestAReadHonoursItsPreconditions(t *testing.T) {
	a := start(t).worker("a")
	grant := a.acquire("d")
	a.put(grant, "d", `"one"`).ok()
	a.put(grant, "d", `"two"`).ok()
	get := func(path string, headers ...string) reply { return a.do("GET", "/v1/documents/"+path, "", headers...) }
	const match, noneMatch = "If-Match", "If-None-Match"
	for _, headers := range [][]string{
		{noneMatch, `"2"`}, {noneMatch, `W/"2"`}, {noneMatch, `*`}, {noneMatch, `"1", "2"`}, {noneMatch, `"1"`, noneMatch, `"2"`}, {match, `"2"`, noneMatch, `"2"`},
	} {
		if r := get("d", headers...); r.status != 304 || r.body != "" || r.header.Get("Etag") != `"2"` {
			t.Errorf("%q: got %d %q with the ETag %s, want 304", headers, r.status, r.body, r.header.Get("Etag"))
		}
	}
	for _, headers := range [][]string{{match, `"1"`}, {match, `W/"2"`}, {match, `22`}, {match, `"1"`, noneMatch, `"2"`}} {
		get("d", headers...).refused(412, fence.PreconditionFailed, "revision 2")
	}
	for _, headers := range [][]string{{match, `"2"`}, {match, `1,2`}, {match, `*`}, {noneMatch, `"1"`}, {"Range", "bytes=0-1"}} {
		get("d", headers...).is(`"two"`)
	}
	get("d?revision=1", noneMatch, `"2"`).is(`"one"`)
	get("d/absent", match, `*`).refused(404, fence.NotFound)
}
