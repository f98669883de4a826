package compat

import (
	"bytes"
	"fmt"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
)

func TestEveryRouteAndFieldRemains(t *testing.T) {
	t.Parallel()
	today := routes(t, daemontest.Start(t, daemontest.Options{}).Client())
	eachRelease(t, "routes.txt", func(t *testing.T, file string) {
		released := wantAll(t, file, today)
		for _, fact := range today {
			// A released client cannot send a field that it has never heard of.
			if owner, _, required := strings.Cut(fact, " requires "); required && slices.Contains(released, owner) && !slices.Contains(released, fact) {
				t.Errorf("new: %s", fact)
			}
		}
	})
}

func TestEveryCommandAndFlagRemains(t *testing.T) {
	t.Parallel()
	today := commands(t, testserver.PicketBinary(t))
	eachRelease(t, "commands.txt", func(t *testing.T, file string) { wantAll(t, file, today) })
}

// wantAll returns a file's lines, which today must all have. A request may require less than it did.
func wantAll(t *testing.T, file string, today []string) []string {
	released := strings.Split(strings.TrimSpace(string(read(t, file))), "\n")
	for _, fact := range released {
		if !slices.Contains(today, fact) && !strings.Contains(fact, " requires ") {
			t.Errorf("gone or changed: %s", fact)
		}
	}
	return released
}

type schema struct {
	Ref        string `json:"$ref"`
	Type       any
	Items      *schema
	AnyOf      []schema
	Properties map[string]schema
	Required   []string
}

// String names the type, without saying whether it can be null.
func (s schema) String() string {
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case s.Items != nil:
		return "[]" + s.Items.String()
	case s.AnyOf != nil:
		return s.AnyOf[0].String()
	case s.Type == nil:
		return "any"
	}
	if types, ok := s.Type.([]any); ok {
		return fmt.Sprint(types[0])
	}
	return fmt.Sprint(s.Type)
}

// routes returns the facts in a server's OpenAPI document, one to a line.
func routes(t *testing.T, c *picket.Client) (facts []string) {
	type body struct {
		Content map[string]struct{ Schema schema }
	}
	type document struct {
		Paths map[string]map[string]struct {
			Parameters []struct {
				In, Name string
				Schema   schema
			}
			RequestBody body
			Responses   map[string]body
		}
		Components struct{ Schemas map[string]schema }
	}
	var text bytes.Buffer
	testserver.Check(t, c.OpenAPI(t.Context(), &text))
	api := decode[document](t, text.Bytes())
	add := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	requests := map[string]bool{}
	for url, methods := range api.Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + url
			for _, p := range operation.Parameters {
				add("%s %s %s %s", route, p.In, p.Name, p.Schema)
			}
			for media, request := range operation.RequestBody.Content {
				add("%s takes %s %s", route, media, request.Schema)
				requests[request.Schema.String()] = true
			}
			for media, reply := range operation.Responses["200"].Content {
				add("%s returns %s %s", route, media, reply.Schema)
			}
		}
	}
	for name, object := range api.Components.Schemas {
		add("%s", name)
		for field, value := range object.Properties {
			add("%s.%s %s", name, field, value)
		}
		for _, field := range object.Required {
			if requests[name] {
				add("%s requires %s", name, field)
			} else {
				add("%s always has %s", name, field)
			}
		}
	}
	slices.Sort(facts)
	return facts
}

var (
	helpFlag    = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)( \S)?`)
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
)

// commands returns the commands and flags that a binary's help shows, one to a line.
func commands(t *testing.T, binary string, command ...string) []string {
	help := string(must(exec.Command(binary, append(slices.Clip(command), "--help")...).Output())(t))
	_, help, _ = strings.Cut(help, "\nUsage:\n")
	help, _, _ = strings.Cut(help, "\nGlobal Flags:\n")
	listing, flags, _ := strings.Cut(help, "\nFlags:\n")
	name := strings.Join(append([]string{"picket"}, command...), " ")
	facts := []string{name}
	for _, m := range helpFlag.FindAllStringSubmatch(flags, -1) {
		for _, flag := range m[1:3] {
			if flag == "" || m[2] == "--help" {
				continue
			}
			if m[3] != "" {
				flag += " VALUE"
			}
			facts = append(facts, name+" "+flag)
		}
	}
	if strings.Contains(listing, name+" [command]") {
		for _, m := range helpCommand.FindAllStringSubmatch(listing, -1) {
			facts = append(facts, commands(t, binary, append(slices.Clip(command), m[1])...)...)
		}
	}
	return facts
}
