package authority_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

func TestAProtectionsSettingsAreChecked(t *testing.T) {
	var many []string
	for i := range 65 {
		many = append(many, fmt.Sprint("c", i))
	}
	for want, req := range map[string]wire.ProtectRequest{
		"need record":                   {Ignore: []string{"a"}},
		"they need record":              {Omit: []string{"a"}},
		"both ignore and omit":          {Record: true, Ignore: []string{"a"}, Omit: []string{"a"}},
		"both exempt and exempt_marked": {Exempt: []string{"a"}, ExemptMarked: []string{"a"}},
		"exempt_marked has 65":          {ExemptMarked: many},
		"omit has 65":                   {Record: true, Omit: many},
		"ignore":                        {Record: true, Ignore: []string{""}},
	} {
		req.Resource, req.Scope = "t", "t/{id}"
		if _, err := authority.ValidProtection(req); fence.CodeOf(err) != fence.Invalid || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", req, err, want)
		}
	}
	p, err := authority.ValidProtection(wire.ProtectRequest{Resource: "t", Scope: "t", Record: true, Omit: []string{"b", "a", "b"}, Ignore: many[:64], ExemptMarked: []string{"app"}})
	if err != nil || !p.Record || !slices.Equal(p.Omit, []string{"a", "b"}) || len(p.Ignore) != 64 || len(p.ExemptMarked) != 1 {
		t.Errorf("got %+v, %v", p, err)
	}
}
