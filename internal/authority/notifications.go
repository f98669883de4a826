package authority

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/wire"
)

const (
	maxNotifications = 16
	// maxNotifiedScopes bounds the comparisons that each event costs.
	maxNotifiedScopes = 64
)

// DefaultKinds are what a notification is told of unless it says otherwise: whatever needs a person.
var DefaultKinds = sortedSet([]string{
	wire.EventHeld, wire.EventPartial, wire.EventSealed, wire.EventProposed, wire.EventWaiting, wire.NotifyUnknown, wire.NotifyOverBudget,
})

// NotifiedKinds are the kinds that a notification can ask for. They leave out
// what happens for every grant or write, which is for following the evidence.
var NotifiedKinds = sortedSet(append([]string{
	wire.EventContained, wire.EventResumed, wire.EventActivated, wire.EventExpired, wire.EventUndone, wire.EventRejected, wire.EventWouldReject,
	wire.EventApproved, wire.EventActionChanged, wire.EventLateReport, wire.EventAdmitted, wire.EventStarted, wire.EventPruned, wire.EventBackedUp,
	wire.EventTokenCreated, wire.EventTokenRotated, wire.EventTokenRevoked,
	wire.EventPolicyChanged, wire.EventTargetChanged, wire.EventProtectionChanged, wire.EventNotifyChanged,
}, DefaultKinds...))

// Notification is an endpoint that is told of events. Its slices are never changed.
type Notification struct {
	Name    string            `json:"name"`
	Format  string            `json:"format"`
	Address string            `json:"address"`
	Source  wire.TargetSource `json:"source"`
	// Secret is the signing secret, or says where the server finds it, as Source does for the URL.
	Secret  wire.TargetSource `json:"secret,omitzero"`
	Kinds   []string          `json:"kinds"`
	Scopes  []fence.Scope     `json:"scopes,omitempty"`
	Console string            `json:"console,omitempty"`
	// Changed is the epoch at which these settings were made.
	Changed fence.Epoch `json:"changed"`
}

// ValidNotification checks a request's settings, and returns them in canonical form.
func ValidNotification(req wire.NotificationRequest) (Notification, error) {
	n := Notification{
		Name: req.Name, Format: cmp.Or(req.Format, wire.FormatWebhook), Source: req.TargetSource, Kinds: sortedSet(req.Kinds),
		Secret: wire.TargetSource{URLFile: req.SecretFile, URLEnv: req.SecretEnv}, Console: strings.TrimRight(req.Console, "/"),
	}
	if len(n.Kinds) == 0 {
		n.Kinds = DefaultKinds
	}
	err := cmp.Or(ValidName("name", n.Name), oneOf("format", n.Format, wire.FormatWebhook, wire.FormatSlack), validConsole(n.Console))
	for _, kind := range n.Kinds {
		err = cmp.Or(err, oneOf("kind", kind, NotifiedKinds...))
	}
	for _, text := range req.Scopes {
		scope, bad := fence.ParseScope(text)
		n.Scopes, err = append(n.Scopes, scope), cmp.Or(err, bad)
	}
	slices.Sort(n.Scopes)
	n.Scopes = slices.Compact(n.Scopes)
	switch referred := n.Secret != (wire.TargetSource{}); {
	case err != nil:
	case len(n.Scopes) > maxNotifiedScopes:
		err = fence.Errorf(fence.Invalid, "scopes has %d; the limit is %d. Name a scope above some of them", len(n.Scopes), maxNotifiedScopes)
	case req.SecretFile != "" && req.SecretEnv != "", referred && req.NewSecret:
		err = fence.Errorf(fence.Invalid, "give at most one of secret_file, secret_env and new_secret")
	case n.Format == wire.FormatSlack && (referred || req.NewSecret):
		err = fence.Errorf(fence.Invalid, "the format slack is not signed, so it takes no secret; its URL is the secret")
	}
	return n, err
}

func validConsole(text string) error {
	if text == "" {
		return nil
	}
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || len(text) > maxKey || strings.ContainsAny(text, "@?#<>| ") {
		return fence.Errorf(fence.Invalid, "console must be the server's URL as people reach it, such as https://picket.example.com, with no user or query")
	}
	return nil
}

// Notification authorises an admin's work on a notification, and returns it if there is one.
func (a *Authority) Notification(id auth.Identity, operation, name string) (_ Notification, found bool, err error) {
	c := a.call(id, operation)
	defer c.done(&err)
	if err := cmp.Or(c.installation(wire.Admin), ValidName("name", name)); err != nil {
		return Notification{}, false, err
	}
	if o := a.outboxes.get(name); o != nil {
		return o.Notification, true, nil
	}
	return Notification{}, false, nil
}

// SetNotification adds a notification or replaces its settings. Events that wait for it still do.
func (a *Authority) SetNotification(id auth.Identity, n Notification) error {
	_, found, err := a.Notification(id, "notify add", n.Name)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return err
	}
	if !found && len(a.outboxes.all) >= maxNotifications {
		return fence.Errorf(fence.TooLarge, "There are %d notifications, which is the limit. Remove one first.", maxNotifications)
	}
	a.head.Version = max(a.head.Version, proposalsFormat)
	detail := fmt.Sprintf("%s at %s, kinds %v, scopes %v", n.Format, n.Address, n.Kinds, n.Scopes)
	n.Changed = a.change(wire.Event{Kind: wire.EventNotifyChanged, Actor: id.Name, Subject: n.Name, State: "set", Detail: detail})
	a.outboxes.set(&n)
	a.put(kindNotification, n.Name, n)
	return nil
}

// RemoveNotification forgets a notification, and the events that wait for it.
func (a *Authority) RemoveNotification(id auth.Identity, name string) (Outbox, error) {
	_, found, err := a.Notification(id, "notify remove", name)
	if err = cmp.Or(err, a.Ready()); err != nil {
		return Outbox{}, err
	}
	if !found {
		return Outbox{}, NoNotification(name)
	}
	removed := a.outboxes.remove(name)
	a.remove(kindNotification, name)
	a.remove(kindBacklog, name)
	a.change(wire.Event{Kind: wire.EventNotifyChanged, Actor: id.Name, Subject: name, State: "removed", Count: removed.Len()})
	return removed, nil
}

// NoNotification is the refusal of an unknown name.
func NoNotification(name string) error {
	return fence.Errorf(fence.NotFound, "No notification is named %s. See them all: picket notify list", name)
}

// Notifications lists the notifications for someone who sees the whole installation.
func (a *Authority) Notifications(id auth.Identity) (_ []Outbox, err error) {
	c := a.call(id, "notify list")
	defer c.done(&err)
	if err := c.installation(Staff...); err != nil {
		return nil, err
	}
	return a.Outboxes(), nil
}
