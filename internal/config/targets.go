package config

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// target plans a target, its protections and its retention.
func (p *planner) target(ctx context.Context, name string, c wire.TargetConfig) error {
	path := []string{"targets", name}
	old, exists := p.have.Targets[name]
	step, err := p.connection(name, c, old, exists)
	if p.mistake(err, path...) {
		return nil
	}
	step.Path = path
	p.step(exists, step)
	reach := wire.TargetRequest{Name: name}
	if !exists || len(step.Details) > 0 {
		reach = *step.AddTarget
	} else if old.State != wire.Ready && old.State != wire.Pending {
		p.plan.Warnings = append(p.plan.Warnings, wire.Finding{
			Severity: wire.Note, Check: old.State, Resource: name, Fix: "picket target show " + name,
			Detail: "The file is compared with the ledger, and the target may not enforce that now: " + old.Detail,
		})
	}
	var wanted []placed
	err = p.host.Look(ctx, reach, func(ctx context.Context, t target.Target) (err error) {
		wanted, err = p.resolve(ctx, t, name, c.Protections, old)
		return err
	})
	if unknown(err) {
		return fence.Errorf(fence.Unavailable, "Nothing was compared or changed, because the target %s could not be asked: %s", name, fence.DetailOf(err))
	} else if p.mistake(err, path...) {
		return nil
	}
	p.protections(old, name, wanted)
	p.retention(name, c, old)
	return nil
}

// unknown reports whether an error is a failure to find out, and not a mistake in the file.
func unknown(err error) bool {
	code := fence.CodeOf(err)
	return err != nil && (code == "" || code == fence.Unavailable)
}

// connection returns the step that gives a target the file's URLs.
func (p *planner) connection(name string, c wire.TargetConfig, old authority.TargetSetup, exists bool) (step wire.ConfigStep, _ error) {
	request := wire.TargetRequest{
		Name: name, TargetSource: wire.TargetSource{URL: c.URL, URLFile: c.URLFile, URLEnv: c.URLEnv},
		Apply: wire.TargetSource{URL: c.ApplyURL, URLFile: c.ApplyURLFile, URLEnv: c.ApplyURLEnv},
	}
	step = wire.ConfigStep{Kind: wire.ConfigTarget, Name: name, AddTarget: &request}
	gone := old.State == wire.Retired || old.State == wire.Missing
	if err := authority.ValidTargetName(name); err != nil {
		return step, err
	}
	if request.TargetSource == noSource {
		if !exists || gone || request.Apply != noSource && request.Apply != old.Apply {
			return step, invalid("to add this target or change its apply URL, give url, url_file or url_env too")
		}
		return step, nil
	}
	kind, url, address, err := p.source("url", request.TargetSource)
	applyAddress := old.ApplyAddress
	if err == nil && request.Apply != noSource {
		_, _, applyAddress, err = p.source("apply_url", request.Apply)
	}
	if err != nil {
		return step, err
	}
	if other := p.targetAt[url]; other != "" && !strings.HasSuffix(url, "://") { // a bare scheme, as every gate has, names no system
		return step, invalid("it has the same URL as %s, and a system can be only one target", other)
	}
	p.targetAt[url] = name
	if exists && kind != old.Kind {
		return step, invalid("%s is a %s target. Choose another name for a %s one", name, old.Kind, kind)
	}
	step.Details = details(exists, sourceSetting("url", old.Source, old.Address, request.TargetSource, address),
		sourceSetting("apply_url", old.Apply, old.ApplyAddress, cmp.Or(request.Apply, old.Apply), applyAddress))
	if gone {
		step.Details = append(step.Details, "it is "+old.State+", and is connected again")
	} else if exists && old.Source != request.TargetSource && old.Address != address {
		step.Weakens = []string{fmt.Sprintf("holds go to %s, and no longer reach %s unless that is the same system", address, old.Address)}
	}
	return step, nil
}

// source checks one of a target's URLs, and returns it with its kind and its address without secrets.
func (p *planner) source(field string, s wire.TargetSource) (kind, url, address string, _ error) {
	if err := relative(field+"_file", s.URLFile); err != nil {
		return "", "", "", err
	}
	driver, url, err := p.host.Resolve(s)
	switch {
	case err != nil && field != "url":
		return "", "", "", invalid("%s: %s", field, fence.DetailOf(err))
	case err != nil:
		return "", "", "", err
	case s.URL != "" && targetSecret(driver, url):
		return "", "", "", invalid("%s holds a secret. Give %[1]s_file or %[1]s_env instead, which the server reads", field)
	case s.URL != "" && driver.Absolute != nil:
		if absolute, err := driver.Absolute(url); err != nil || len(unescaped(absolute)) > len(unescaped(url)) {
			return "", "", "", invalid("%s must name files by their absolute paths, since the server reads them on its own machine", field)
		}
	}
	return driver.Kind, url, driver.Redact(url), nil
}

func (p *planner) retention(name string, c wire.TargetConfig, old authority.TargetSetup) {
	path := []string{"targets", name, "retain"}
	if !records(c) {
		if c.Retain != "" {
			p.mistake(invalid("retain says how long a record is kept, and no protection here has record: true"), path...)
		}
		return
	}
	have, want := wire.DefaultRecordRetention, wire.DefaultRecordRetention
	if old.Record != nil {
		have = time.Duration(old.Record.RetainMs) * time.Millisecond
	}
	if c.Retain != "" {
		var err error
		if want, err = clock.ParseDuration(c.Retain); p.mistake(cmp.Or(err, authority.ValidRetention(want)), path...) {
			return
		}
	}
	step := wire.ConfigStep{
		Kind: wire.ConfigRetention, Name: name, Path: path, Details: details(true, setting{"retain", days(have), days(want)}),
		Retain: &wire.RetainRequest{RetainMs: want.Milliseconds(), Reason: "as the configuration file says"},
	}
	if want < have && old.Record != nil {
		step.Weakens = []string{"changes older than " + days(want) + " are deleted, and can no longer be undone"}
	}
	p.step(true, step)
}

func records(c wire.TargetConfig) bool {
	return slices.ContainsFunc(sortedKeys(c.Protections), func(resource string) bool { return c.Protections[resource].Record })
}

func days(d time.Duration) string {
	if d%clock.Day == 0 {
		return fmt.Sprintf("%dd", d/clock.Day)
	}
	return d.Truncate(time.Millisecond).String()
}
