package config

import (
	"slices"
	"time"

	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Export returns the configuration that a set-up matches. It leaves out each secret that is stored in the ledger, and says so.
func Export(have authority.Setup, drivers []target.Driver) wire.ConfigExport {
	e := wire.ConfigExport{Config: wire.Config{
		Version: wire.ConfigVersion, Targets: map[string]wire.TargetConfig{}, Policies: map[string]wire.PolicyConfig{}, Notifications: map[string]wire.NotificationConfig{},
	}}
	// direct returns a value that was given directly, unless it is a secret.
	direct := func(section, name, field, value string, secret bool) string {
		if value == "" || !secret {
			return value
		}
		e.Omitted = append(e.Omitted, wire.ConfigRemark{
			Path:   []string{section, name},
			Detail: "Its " + field + " is kept in the ledger, and is left out as a secret. Another installation needs " + field + "_file or " + field + "_env here.",
		})
		return ""
	}
	for _, name := range sortedKeys(have.Targets) {
		t := have.Targets[name]
		if t.State == wire.Retired {
			continue
		}
		url := func(field, value string) string {
			driver, _ := target.DriverFor(drivers, value)
			return direct("targets", name, field, value, driver.Redact == nil || targetSecret(driver, value))
		}
		c := wire.TargetConfig{
			URL: url("url", t.Source.URL), URLFile: t.Source.URLFile, URLEnv: t.Source.URLEnv,
			ApplyURL: url("apply_url", t.Apply.URL), ApplyURLFile: t.Apply.URLFile, ApplyURLEnv: t.Apply.URLEnv, Protections: map[string]wire.ProtectionConfig{},
		}
		for _, p := range t.Protections {
			c.Protections[p.Resource] = configOf(p)
		}
		if records(c) && t.Record != nil && t.Record.RetainMs != wire.DefaultRecordRetention.Milliseconds() {
			c.Retain = days(time.Duration(t.Record.RetainMs) * time.Millisecond)
		}
		e.Config.Targets[name] = c
	}
	for prefix, p := range have.Policies {
		wider := policies(have.Policies).above(prefix)
		e.Config.Policies[string(prefix)] = wire.PolicyConfig{
			Takeover: unless(p.Takeover, wider.Takeover), Effects: unless(p.Effects, wider.Effects), Rule: unless(p.Rule, wider.Rule),
			RequireApproval: differing(p.RequireApproval, wider.RequireApproval),
			MaxRows:         differing(p.MaxRows, wider.MaxRows), MaxRowsHourly: differing(p.MaxRowsHourly, wider.MaxRowsHourly),
		}
	}
	for _, name := range sortedKeys(have.Notifications) {
		n := have.Notifications[name]
		c := wire.NotificationConfig{
			Format: unless(n.Format, wire.FormatWebhook), URL: direct("notifications", name, "url", n.Source.URL, endpointSecret(n.Format, n.Source.URL)),
			URLFile: n.Source.URLFile, URLEnv: n.Source.URLEnv, SecretFile: n.Secret.URLFile, SecretEnv: n.Secret.URLEnv, Scopes: texts(n.Scopes), Console: n.Console,
		}
		direct("notifications", name, "secret", n.Secret.URL, true)
		if !slices.Equal(n.Kinds, authority.DefaultKinds) {
			c.Kinds = n.Kinds
		}
		e.Config.Notifications[name] = c
	}
	return e
}

func unless(value, implied string) string {
	if value == implied {
		return ""
	}
	return value
}

func differing[T comparable](value, implied T) *T {
	if value == implied {
		return nil
	}
	return &value
}
