package layout

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Method is that of every approved request at a SQLite target.
const Method = "EXEC"

// Statement is the body of an approved request.
type Statement struct {
	SQL  string `json:"sql"`
	Args []any  `json:"args,omitempty"`
	Rows *int64 `json:"rows,omitempty"`
}

var changesRows = regexp.MustCompile(`(?i)^\s*(INSERT|UPDATE|DELETE|REPLACE|WITH)\s`)

// ParseRequest validates an approved request and returns its scope and
// statement. Anything but one statement that changes rows is refused, since a
// second one could end the transaction that holds the receipt.
func ParseRequest(r fence.Request) (fence.Scope, Statement, error) {
	var s Statement
	if r.Method != Method || r.IfMatch != "" || (r.ContentType != "" && r.ContentType != wire.JSON) {
		return "", s, fence.Errorf(fence.Invalid, `A request for a SQLite target has method %s, content type %s, no if_match, `+
			`and a body such as {"sql": "UPDATE t SET n = ? WHERE id = ?", "args": [45, 1], "rows": 1}.`, Method, wire.JSON)
	}
	scope, err := fence.ParseScopeField("request.path", r.Path)
	if err != nil {
		return "", s, err
	}
	decoder := json.NewDecoder(strings.NewReader(r.Body))
	decoder.UseNumber()
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&s); err != nil {
		return "", s, fence.Errorf(fence.Invalid, "request.body must be JSON with sql, args and rows: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return "", s, fence.Errorf(fence.Invalid, "request.body has text after its JSON object")
	}
	if repeatsField(r.Body) {
		return "", s, fence.Errorf(fence.Invalid, "request.body gives a field twice, so an approver could read the wrong one")
	}
	if !changesRows.MatchString(s.SQL) || strings.ContainsAny(strings.TrimRight(s.SQL, "; \t\r\n"), ";\x00") {
		return "", s, fence.Errorf(fence.Invalid, "request.body: sql must be one INSERT, UPDATE, DELETE or REPLACE; pass text that has a semicolon in args")
	}
	if s.Rows != nil && *s.Rows < 0 {
		return "", s, fence.Errorf(fence.Invalid, "request.body: rows is %d; it cannot be negative", *s.Rows)
	}
	for i, arg := range s.Args {
		if s.Args[i], err = argument(arg); err != nil {
			return "", s, fence.Errorf(fence.Invalid, "request.body: args[%d] must be null, a boolean, a string, a 64-bit integer or a finite number", i)
		}
	}
	return scope, s, nil
}

// repeatsField takes a valid JSON object. Go matches names whatever their case.
func repeatsField(body string) bool {
	decoder := json.NewDecoder(strings.NewReader(body))
	seen := map[string]bool{}
	for _, err := decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		token, _ := decoder.Token()
		name, _ := token.(string)
		if name = strings.ToUpper(name); seen[name] {
			return true
		}
		seen[name] = true
	}
	return false
}

func argument(value any) (any, error) {
	switch v := value.(type) {
	case nil, bool, string:
		return v, nil
	case json.Number:
		if strings.ContainsAny(string(v), ".eE") {
			return v.Float64()
		}
		return v.Int64()
	default:
		return nil, errors.ErrUnsupported
	}
}
