package notify

import (
	"fmt"
	"strings"

	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

// Slack refuses a message with more than 50 blocks, or 3,000 characters in one.
const (
	slackEventsPerKind = 3
	slackEvents        = 20
	slackSection       = 2900
	// slackField keeps one long value from crowding out the others.
	slackField = 600
)

type slackMessage struct {
	// Text is for push notifications, and for services that ignore blocks and read it as Markdown. So it has Picket's own words alone.
	Text        string       `json:"text"`
	Blocks      []slackBlock `json:"blocks"`
	UnfurlLinks bool         `json:"unfurl_links"`
}

type slackBlock struct {
	Type string         `json:"type"`
	Text map[string]any `json:"text"`
}

var slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace

// forSlack puts users' text into plain-text blocks, where it can be no mention, link or formatting.
func forSlack(m wire.Message) slackMessage {
	headline := "Picket: " + m.Data.Summary + "."
	if m.Data.Link != "" {
		headline += " <" + slackEscape(m.Data.Link) + "|Open the console>"
	}
	s := slackMessage{Text: headline, Blocks: []slackBlock{{"section", map[string]any{"type": "mrkdwn", "text": headline, "verbatim": true}}}}
	shown := map[string]int{}
	for _, e := range m.Data.Events {
		if shown[e.Kind]++; shown[e.Kind] <= slackEventsPerKind && len(s.Blocks) <= slackEvents {
			s.Blocks = append(s.Blocks, slackBlock{"section", map[string]any{"type": "plain_text", "text": describe(e), "emoji": false}})
		}
	}
	return s
}

// describe has a line for each field. A line feed within a value is escaped, so that it cannot pass for another field.
func describe(e wire.Event) string {
	lines := []string{fmt.Sprintf("Event %d, %s, at %s", e.Seq, e.Kind, e.Time.UTC().Format("2006-01-02 15:04:05 UTC"))}
	executor := e.Executor
	if executor == e.Actor {
		executor = ""
	}
	for _, field := range [][2]string{
		{"Scope", string(e.Scope)}, {"By", e.Actor}, {"Worker", executor}, {"Target", e.Target}, {"About", e.Subject}, {"Key", e.Key},
		{"State", e.State}, {"Code", string(e.Code)}, {"Reason", e.Reason}, {"Detail", e.Detail}, {"Outstanding", strings.Join(e.Outstanding, "; ")},
	} {
		if field[1] != "" {
			lines = append(lines, field[0]+": "+shorten(slackEscape(terminal.Line(field[1])), slackField))
		}
	}
	return shorten(strings.Join(lines, "\n"), slackSection)
}

// shorten cuts escaped text to about limit bytes, never within a character or an escape.
func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	text = strings.ToValidUTF8(text[:limit], "")
	if i := strings.LastIndexByte(text, '&'); i > strings.LastIndexByte(text, ';') {
		text = text[:i]
	}
	return text + "…"
}
