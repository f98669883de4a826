package picket

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// decide is a change that is never sent again once it may have arrived.
func decide(path string) *call { return &call{path: path, extra: wire.SettleTime} }

func read(path string) *call { return &call{method: http.MethodGet, path: path, repeatable: true} }

// named fills in the path's one {field}, and sends the call.
func named[T any](ctx context.Context, c *Client, k *call, name string, request any) (T, error) {
	before, rest, _ := strings.Cut(k.path, "{")
	field, after, _ := strings.Cut(rest, "}")
	if name == "" || name == "." || name == ".." { // would name another route
		var none T
		return none, fence.Errorf(fence.Invalid, "%s cannot be %q", field, name)
	}
	k.path = before + url.PathEscape(name) + after
	return do[T](ctx, c, k, request)
}

// escapeScope returns the scope as the tail of a URL's path, which is empty for the root.
func escapeScope(scope fence.Scope) string {
	if scope == fence.Root {
		return ""
	}
	return "/" + strings.ReplaceAll(url.PathEscape(string(scope)), "%2F", "/")
}

func listQuery(q wire.ListQuery) string {
	return query("scope", q.Scope, "search", q.Search, "state", q.State, "after", q.After, "limit", number(int64(q.Limit)))
}

func eventQuery(q wire.EventQuery) string {
	newest := ""
	if q.Newest {
		newest = "true"
	}
	return query("scope", q.Scope, "actor", q.Actor, "kind", q.Kind, "since", instant(q.Since), "until", instant(q.Until),
		"after", number(q.After), "before", number(q.Before), "newest", newest, "limit", number(int64(q.Limit)), "wait_ms", number(q.WaitMs))
}

// query encodes pairs of name and value, leaving out empty values.
func query(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	if len(values) == 0 {
		return ""
	}
	return "?" + values.Encode()
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func instant(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339Nano)
}
