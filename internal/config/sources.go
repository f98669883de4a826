package config

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

var noSource wire.TargetSource

// shownSource says where a value comes from. A value that is given directly is shown as its address, which holds no secret.
func shownSource(s wire.TargetSource, address string) string {
	switch {
	case s.URLFile != "":
		return "the file " + s.URLFile
	case s.URLEnv != "":
		return "the variable " + s.URLEnv
	case s.URL != "":
		return address
	}
	return ""
}

// sourceSetting compares two sources. They may differ in a part that is not shown.
func sourceSetting(name string, old wire.TargetSource, oldAddress string, want wire.TargetSource, address string) setting {
	s := setting{name, shownSource(old, oldAddress), shownSource(want, address)}
	if old == want {
		s.want = s.old
	} else if s.old == s.want {
		s.want = "another one at the same address"
	}
	return s
}

// relative refuses a file's name that depends on the folder in which the server happens to work.
func relative(field, path string) error {
	if absolute, err := target.AbsolutePath(path); path != "" && (err != nil || absolute != path) {
		return invalid("%s must be an absolute path, since the server reads it on its own machine", field)
	}
	return nil
}

var (
	userPart        = regexp.MustCompile(`^[^/]*//([^/?]*)@`)
	secretParameter = regexp.MustCompile(`(?i)[?&][^=&]*(password|secret|token)[^=&]*=`)
)

// targetSecret reports whether a target's URL holds a secret: a parameter named like one, or a user part that its driver hides.
func targetSecret(driver target.Driver, address string) bool {
	user := func(text string) string {
		if match := userPart.FindStringSubmatch(text); match != nil {
			return unescaped(match[1])
		}
		return ""
	}
	return secretParameter.MatchString(unescaped(address)) || user(address) != user(driver.Redact(address))
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// endpointSecret reports whether a notification's URL may hold a secret. Slack's always does, since it is all that a sender needs.
func endpointSecret(format, address string) bool {
	return address != "" && (format == wire.FormatSlack || strings.ContainsAny(address, "@?"))
}
