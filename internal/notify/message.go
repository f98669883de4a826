// Package notify turns events into messages, and sends them to a webhook or to Slack.
//
// What is to be sent, and how far an endpoint has come, is the authority's to know.
// No error of this package holds a URL, since that may be a secret.
package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/wire"
)

// maxListedBytes keeps a message under the 100 kB at which common web frameworks refuse a body.
// One that is refused for its size would be sent again for ever, and hold up all later ones.
const maxListedBytes = 64 << 10

var summaries = map[string]string{
	wire.EventHeld:        "A hold was placed",
	wire.EventPartial:     "A hold is still partial, so a stopped worker may be writing",
	wire.EventContained:   "A hold that was partial is now full",
	wire.EventResumed:     "A hold was lifted",
	wire.EventSealed:      "The ledger or a target is sealed, and waits to be admitted",
	wire.EventProposed:    "A worker proposes a change",
	wire.EventWaiting:     "A request waits for a person",
	wire.NotifyUnknown:    "An outcome is unknown, and waits for an operator",
	wire.NotifyOverBudget: "A grant has spent its budget",
	wire.MessageTest:      "This is a test",
}

// Compose returns the message for some events. Counts says how many of each kind it stands for, and console is the server's URL or empty.
func Compose(ledger, console string, counts map[string]int64, events []wire.Event) wire.Message {
	m := wire.Message{Timestamp: time.Now().UTC(), Data: wire.MessageData{Ledger: ledger, Counts: counts, Events: thoseThatFit(events)}}
	var total int64
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		m.Type, total, parts = kind, total+counts[kind], append(parts, fmt.Sprintf("%d %s", counts[kind], kind))
	}
	page := ""
	switch {
	case total > 1:
		m.Type, m.Data.Summary = wire.MessageFolded, fmt.Sprintf("%d events at once: %s", total, strings.Join(parts, ", "))
	case len(events) == 1:
		page = pageOf(m.Type, events[0])
		fallthrough
	default:
		m.Data.Summary = cmp.Or(summaries[m.Type], "An event of the kind "+m.Type)
	}
	if len(events) > 0 {
		m.Timestamp = events[len(events)-1].Time
	} else if m.Type != wire.MessageTest {
		m.Type = wire.MessageFolded // a message whose type is a kind always lists its event
	}
	if console != "" {
		m.Data.Link = console + "/console/#/" + page
	}
	return m
}

// thoseThatFit returns the events that a message has room for, in order, and at least one.
// The kinds take turns, so that one kind's long events crowd out no other.
func thoseThatFit(events []wire.Event) []wire.Event {
	turns, seen := map[int64]int{}, map[string]int{}
	for _, e := range events {
		turns[e.Seq] = seen[e.Kind]
		seen[e.Kind]++
	}
	fitting, room := []wire.Event{}, maxListedBytes
	for _, e := range slices.SortedStableFunc(slices.Values(events), func(a, b wire.Event) int { return turns[a.Seq] - turns[b.Seq] }) {
		text, _ := json.Marshal(e) // it was read from JSON
		if len(text) <= room || len(fitting) == 0 {
			fitting, room = append(fitting, e), room-len(text)
		}
	}
	slices.SortFunc(fitting, func(a, b wire.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	return fitting
}

// pageOf returns the console's page on which a person acts on an event.
func pageOf(kind string, e wire.Event) string {
	page := func(name, parameter, value string) string {
		return name + "?" + url.Values{parameter: {value}}.Encode()
	}
	hold := e.Kind == wire.EventHeld || e.Kind == wire.EventPartial || e.Kind == wire.EventContained
	switch {
	case e.Kind == wire.EventProposed, e.Kind == wire.EventApproved, e.Kind == wire.EventActionChanged:
		return page("action", "name", e.Subject)
	case e.Kind == wire.EventEffectChanged:
		return page("effect", "id", e.Subject)
	case kind == wire.NotifyUnknown:
		return page("permit", "id", e.Subject)
	case hold && e.Scope != "":
		return page("hold", "scope", string(e.Scope))
	case hold:
		return page("hold", "executor", e.Executor)
	case e.Scope != "":
		return page("scope", "scope", string(e.Scope))
	case e.Target != "":
		return "targets"
	}
	return ""
}
