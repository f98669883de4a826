package config

import (
	"cmp"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

func (p *planner) notifications(file map[string]wire.NotificationConfig) {
	for _, name := range sortedKeys(file) {
		c, path := file[name], []string{"notifications", name}
		request := wire.NotificationRequest{
			Name: name, TargetSource: wire.TargetSource{URL: c.URL, URLFile: c.URLFile, URLEnv: c.URLEnv},
			Format: c.Format, Kinds: c.Kinds, Scopes: c.Scopes, Console: c.Console, SecretFile: c.SecretFile, SecretEnv: c.SecretEnv,
		}
		old, exists := p.have.Notifications[name]
		if p.mistake(checkReferences(request, old), path...) {
			continue
		}
		n, err := p.host.Notification(request, old)
		if p.mistake(err, path...) {
			continue
		}
		p.step(exists, wire.ConfigStep{Kind: wire.ConfigNotification, Name: name, Path: path, Notification: &request, Details: details(exists,
			setting{"format", old.Format, n.Format}, sourceSetting("url", old.Source, old.Address, n.Source, n.Address),
			sourceSetting("secret", old.Secret, "one in the ledger", n.Secret, "one in the ledger"),
			setting{"kinds", old.Kinds, n.Kinds}, setting{"scopes", texts(old.Scopes), texts(n.Scopes)}, setting{"console", old.Console, n.Console}),
		})
	}
	for _, name := range sortedKeys(p.have.Notifications) {
		if _, wanted := file[name]; !wanted {
			p.removals = append(p.removals, wire.ConfigStep{Op: wire.StepRemove, Kind: wire.ConfigNotification, Name: name})
		}
	}
}

// checkReferences keeps secrets out of the file, and keeps an apply from making one that nobody would see.
func checkReferences(r wire.NotificationRequest, old authority.Notification) error {
	switch {
	case endpointSecret(r.Format, r.URL):
		return invalid("Slack's URL is a secret, and so may be one with a user or a query. Give url_file or url_env instead of url")
	case r.TargetSource == noSource && old.Source == noSource:
		return invalid("the server does not have this notification, so it needs url, url_file or url_env")
	case cmp.Or(r.Format, wire.FormatWebhook) == wire.FormatWebhook && r.SecretFile+r.SecretEnv == "" && old.Secret == noSource:
		return invalid("the server has no signing secret for this webhook, so it needs secret_file or secret_env. Make one with: openssl rand -base64 32")
	}
	return cmp.Or(relative("url_file", r.URLFile), relative("secret_file", r.SecretFile))
}

func texts(scopes []fence.Scope) (all []string) {
	for _, scope := range scopes {
		all = append(all, string(scope))
	}
	return all
}
