package mcpwrap

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
)

const (
	callTool = "tools/call"
	maxHints = 10_000
)

// tools knows which tools are read-only, and how to describe a call.
type tools struct {
	config Config
	mu     sync.Mutex
	hinted map[string]bool
}

func newTools(config Config) *tools { return &tools{config: config, hinted: map[string]bool{}} }

// inspect reads the parameters of a call. One that it cannot read is not read-only.
func (t *tools) inspect(params json.RawMessage) (description string, readOnly bool) {
	var call struct {
		Name      string                     `json:"name"`
		Arguments map[string]json.RawMessage `json:"arguments"`
	}
	err := json.Unmarshal(params, &call)
	description = callTool + " " + call.Name
	for _, name := range t.config.Describe {
		if value, ok := call.Arguments[name]; ok {
			description += fmt.Sprintf(" %s=%.200s", name, value)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return description, err == nil && (slices.Contains(t.config.ReadOnly, call.Name) || t.hinted[call.Name]) && namedOnce(params)
}

// namedOnce reports whether params has one name. With two, the server might read the other one.
func namedOnce(params json.RawMessage) bool {
	decoder, names := json.NewDecoder(bytes.NewReader(params)), 0
	_, err := decoder.Token() // the opening brace
	for err == nil && decoder.More() {
		token, _ := decoder.Token() // after an error, Decode fails too
		if key, _ := token.(string); strings.EqualFold(key, "name") {
			names++
		}
		err = decoder.Decode(new(json.RawMessage))
	}
	return err == nil && names == 1
}

// noteHints reads a page of the server's list of tools.
func (t *tools) noteHints(result json.RawMessage) {
	var list struct {
		Tools []struct {
			Name        string
			Annotations struct{ ReadOnlyHint bool }
		}
	}
	if !t.config.TrustHints || json.Unmarshal(result, &list) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, tool := range list.Tools {
		if delete(t.hinted, tool.Name); tool.Annotations.ReadOnlyHint && len(t.hinted) < maxHints {
			t.hinted[tool.Name] = true
		}
	}
}

func (t *tools) forgetHints() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.hinted)
}
