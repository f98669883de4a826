package file_test

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"sigs.k8s.io/yaml"

	"github.com/picket/picket/internal/config/file"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func TestThePublishedSchemaIsCurrentAndAgreesWithTheManual(t *testing.T) {
	text, err := file.Schema()
	testserver.Check(t, err)
	published, err := os.ReadFile("../../../deploy/picket.schema.json")
	if testserver.Check(t, err); string(published) != string(text)+"\n" {
		t.Error("the published schema is out of date; run: go run ./cmd/picket export --schema > deploy/picket.schema.json")
	}
	var schema jsonschema.Schema
	testserver.Check(t, json.Unmarshal(text, &schema))
	resolved, err := schema.Resolve(nil)
	testserver.Check(t, err)
	validate := func(text string) error {
		var value any
		testserver.Check(t, yaml.Unmarshal([]byte(text), &value))
		return resolved.Validate(value)
	}
	example := testserver.Blocks(t, "../../../docs/configuration.md", "yaml")[0]
	testserver.Check(t, validate(example))
	f := file.Parse([]byte(example))
	testserver.Equal(t, "the mistakes", len(f.Mistakes), 0)
	testserver.Equal(t, "a merged setting", f.Config.Targets["shop"].Protections["public.orders"].Exempt[0], "webapp")
	testserver.Fails(t, validate(strings.Replace(example, "takeover:", "takeovr:", 1)), "takeovr")
}

func TestAFileThatCannotBeReadNamesItsLine(t *testing.T) {
	for text, want := range map[string]struct {
		line   int
		phrase string
	}{
		"version: 1\npolicies:\n\tinfra: {}":                                                {3, "not valid YAML"},
		"version:\u00a01\npolicies: {}":                                                     {1, "no-break"},
		"```yaml\nversion: 1\n```":                                                          {1, "code fence"},
		"version: 1\n---\npolicies: {}":                                                     {2, "second document"},
		"version: 1\npolicies:\n  a: {max_rows: 010}":                                       {3, "leading zero"},
		"version: 1\npolicies:\n  \u00a0a: {}":                                              {3, "no-break"},
		"version: 1\ntargets: [shop]":                                                       {2, "must be a mapping"},
		"version: 1\ntargets:\n  a:\n    protections:\n      t: &x {scope: s, recrd: true}": {5, "recrd"},
	} {
		f := file.Parse([]byte(text))
		if len(f.Mistakes) == 0 {
			t.Fatalf("%q has no mistake", text)
		}
		testserver.Equal(t, text, f.Mistakes[0].Line, want.line)
		testserver.Contains(t, f.Mistakes[0].Detail, want.phrase)
	}
	testserver.Equal(t, "the mistakes of a file that ends with a separator", len(file.Parse([]byte("---\nversion: 1\n---\n")).Mistakes), 0)
}

func TestAnExportIsReadBackWhateverItsScopesAre(t *testing.T) {
	config := wire.Config{Version: wire.ConfigVersion, Policies: map[string]wire.PolicyConfig{}, Notifications: map[string]wire.NotificationConfig{}}
	scopes := []string{"drafts ", "“drafts”", "dra\u200bfts", "\u00a0drafts", "<<", "null", "017", "a: b/#c"}
	for _, scope := range scopes {
		config.Policies[scope] = wire.PolicyConfig{Takeover: wire.TakeoverReview}
	}
	config.Notifications["pager"] = wire.NotificationConfig{Scopes: scopes}
	text, err := file.Format(wire.ConfigExport{Config: config})
	testserver.Check(t, err)
	if f := file.Parse(text); len(f.Mistakes) > 0 || !reflect.DeepEqual(f.Config, config) {
		t.Errorf("%s\nwas read as %+v, with the mistakes %v", text, f.Config, f.Mistakes)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("version: 1\ntargets:\n  a: &a {protections: {t: {scope: s}}}\n  b: {<<: [*a]}")
	f.Add("targets: &a {<<: *a}")
	f.Add("x: &a {<<: *a}\ntargets: *a")
	f.Add("a: 1\na: 2\ntargets: &a {<<: *a}")
	f.Fuzz(func(t *testing.T, text string) {
		for _, m := range file.Parse([]byte(text)).Mistakes {
			if m.Detail == "" {
				t.Fatal("a mistake says nothing")
			}
		}
	})
}
