package wire

import (
	"time"

	"github.com/picket/picket/fence"
)

// The formats of a notification's messages.
const (
	// FormatWebhook is a [Message], signed as Standard Webhooks specifies.
	FormatWebhook = "webhook"
	// FormatSlack is what Slack's incoming webhooks take.
	FormatSlack = "slack"
)

// A notification's kinds are kinds of event, and these two, which pick some events of several kinds.
const (
	// NotifyUnknown picks an effect, an action or a permit whose outcome has become unknown.
	NotifyUnknown = "unknown"
	// NotifyOverBudget picks a write that was rejected because its grant's budget is spent.
	NotifyOverBudget = "over_budget"
)

// The types of message that are not a notification's kinds.
const (
	MessageFolded = "folded"
	MessageTest   = "test"
)

// Failing is the state of a notification whose last message did not arrive. Otherwise it is [Ready].
const Failing = "failing"

// NotificationRequest is POST /v1/notifications. For a name that exists it replaces
// the settings, and keeps the URL and the secret unless it gives others.
type NotificationRequest struct {
	Name string `json:"name"`
	TargetSource
	Format     string   `json:"format,omitempty" doc:"webhook (default) or slack"`
	Kinds      []string `json:"kinds,omitempty" doc:"Default: whatever needs a person"`
	Scopes     []string `json:"scopes,omitempty" doc:"Only events that overlap one of these, and those with no scope"`
	Console    string   `json:"console,omitempty" doc:"The server's URL as people reach it, for links"`
	SecretFile string   `json:"secret_file,omitempty" doc:"The server reads the signing secret from this file"`
	SecretEnv  string   `json:"secret_env,omitempty" doc:"The server reads the signing secret from this variable"`
	NewSecret  bool     `json:"new_secret,omitempty" doc:"Make a signing secret although there is one"`
}

// Notification describes an endpoint that is told of events. DELETE /v1/notifications/{name} removes one.
type Notification struct {
	Name    string        `json:"name"`
	Format  string        `json:"format" enum:"webhook,slack"`
	Address string        `json:"address" doc:"Its URL's scheme and host. The rest may be a secret"`
	Kinds   []string      `json:"kinds"`
	Scopes  []fence.Scope `json:"scopes,omitempty"`
	Console string        `json:"console,omitempty"`
	State   string        `json:"state" enum:"ready,failing"`
	Pending int64         `json:"pending" doc:"Events that it has yet to receive"`
	// These three are forgotten when the server restarts.
	Detail       string    `json:"detail,omitempty" doc:"Why the last attempt failed"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	DeliveredAt  time.Time `json:"delivered_at,omitzero"`
	Secret       string    `json:"secret,omitempty" doc:"A signing secret that the server has just made. It is returned once"`
}

// NotificationList answers GET /v1/notifications.
type NotificationList struct {
	Notifications []Notification `json:"notifications"`
}

// Message is the body that a webhook receives.
type Message struct {
	// Type is the notification's kind that the event matched, [MessageFolded] or [MessageTest].
	Type      string      `json:"type"`
	Timestamp time.Time   `json:"timestamp"`
	Data      MessageData `json:"data"`
}

// MessageData says what happened.
type MessageData struct {
	Ledger string `json:"ledger"`
	// Summary is a sentence for people. It holds no text that a worker chose.
	Summary string `json:"summary"`
	Link    string `json:"link,omitempty"`
	// Events has one event, or in a folded message the first ones of each kind, in order.
	Events []Event `json:"events"`
	// Counts says how many events of each kind the message stands for, listed or not.
	Counts map[string]int64 `json:"counts"`
}
