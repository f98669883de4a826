package postgres

import (
	"encoding/json"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// rehearsalMark comes before each scope of a rehearsal's grant: see sql/rehearsals.sql.
const rehearsalMark = "\x02"

func rehearses(e fence.Entry) bool {
	return e.Request != nil && e.Request.Method == target.MethodRehearse
}

// staysClosed reports whether a grant is for one approved request, to which no trigger can hold it.
func staysClosed(e fence.Entry) bool {
	return e.Request != nil && !rehearses(e) && e.Request.Method != target.MethodApply
}

// storedScopes returns the lines of a grant's column scope.
func storedScopes(e fence.Entry) (lines []string) {
	for _, scope := range e.Scopes() {
		if rehearses(e) {
			scope = rehearsalMark + scope
		}
		lines = append(lines, string(scope))
	}
	return lines
}

// splitScopes reads the column scope of a grant, which has one on each line.
func splitScopes(column string) (scopes []fence.Scope) {
	for scope := range strings.SplitSeq(column, "\n") {
		scopes = append(scopes, fence.Scope(strings.TrimPrefix(scope, rehearsalMark)))
	}
	return scopes
}

// encodeEntries returns the JSON that the template "open" takes.
func encodeEntries(entries []fence.Entry) (string, error) {
	type stored struct {
		fence.Entry
		Scope string `json:"scope"`
		// Also sends a grant down the guards' longer path even when it is empty, unless it is nil.
		Also []string `json:"also,omitzero"`
	}
	all := make([]stored, len(entries))
	for i, e := range entries {
		lines := storedScopes(e)
		if all[i] = (stored{Entry: e, Scope: lines[0]}); len(lines) > 1 || rehearses(e) {
			all[i].Also = lines[1:]
		}
	}
	encoded, err := json.Marshal(all)
	return string(encoded), err
}
