package api

import (
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
)

// route is one operation: how it is served and how it is described.
type route struct {
	id, summary string
	// path has at most one parameter. {scope} and {path} take the rest of the URL.
	method, path string
	serve        func(*call) error

	public  bool
	maxBody int64

	query, request, reply reflect.Type
	replyType             string // the content type, if it is not JSON
}

// router replaces [http.ServeMux], which would redirect a/../b to another scope.
type router struct {
	literal   map[string][]*route
	parameter []pattern
}

type pattern struct {
	prefix, suffix string
	rest           bool
	routes         []*route
}

func newRouter(routes []*route) router {
	byPath := map[string][]*route{}
	for _, r := range routes {
		byPath[r.path] = append(byPath[r.path], r)
	}
	t := router{literal: map[string][]*route{}}
	for path, routes := range byPath {
		if prefix, name, suffix := splitPattern(path); name == "" {
			t.literal[path] = routes
		} else {
			t.parameter = append(t.parameter, pattern{prefix, suffix, takesRest(name), routes})
		}
	}
	t.literal["/v1/scopes/"] = t.literal["/v1/scopes"]
	return t
}

func splitPattern(path string) (prefix, name, suffix string) {
	prefix, rest, _ := strings.Cut(path, "{")
	name, suffix, _ = strings.Cut(rest, "}")
	return prefix, name, suffix
}

func takesRest(parameter string) bool { return parameter == "scope" || parameter == "path" }

// find returns the request's route and the value of its path's parameter.
func (t router) find(r *http.Request) (*route, string, error) {
	routes, name, err := t.match(r.URL)
	if err != nil {
		return nil, "", err
	}
	var allowed []string
	for _, route := range routes {
		if route.method == r.Method || route.method == http.MethodGet && r.Method == http.MethodHead && route.replyType == "" {
			return route, name, nil
		}
		allowed = append(allowed, route.method)
	}
	slices.Sort(allowed)
	allow := strings.Join(allowed, ", ")
	return nil, "", &httpError{
		status: http.StatusMethodNotAllowed, header: http.Header{"Allow": {allow}},
		error: fence.Errorf(fence.Invalid, "%s takes the method %s, not %.20s", routes[0].path, allow, r.Method),
	}
}

func (t router) match(u *url.URL) ([]*route, string, error) {
	// Path is decoded once, and can be trusted unless that made a slash.
	// EscapedPath would lose a %2F that stands beside an unescaped character.
	if strings.Contains(u.RawPath, "%2F") || strings.Contains(u.RawPath, "%2f") {
		return nil, "", fence.Errorf(fence.Invalid,
			"The URL has an encoded slash (%%2F). Encode each segment by itself and join them with /; a literal %% is %%25.")
	}
	if routes := t.literal[u.Path]; routes != nil {
		return routes, "", nil
	}
	for _, p := range t.parameter {
		name, hasPrefix := strings.CutPrefix(u.Path, p.prefix)
		name, hasSuffix := strings.CutSuffix(name, p.suffix)
		switch {
		case !hasPrefix || !hasSuffix:
		case p.rest && (name == "" || name[0] == '/'):
			return nil, "", fence.Errorf(fence.Invalid, "The path after %s has an empty segment.", p.prefix)
		case p.rest || name != "" && !strings.Contains(name, "/"):
			return p.routes, name, nil
		}
	}
	return nil, "", fence.Errorf(fence.NotFound, "There is no such route. GET /openapi.json lists them all.")
}
