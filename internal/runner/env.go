package runner

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

func hasName(entry, name string) bool {
	key, _, _ := strings.Cut(entry, "=")
	return key == name || (runtime.GOOS == "windows" && strings.EqualFold(key, name))
}

// Getenv returns a variable from a list of NAME=VALUE.
func Getenv(env []string, name string) string {
	for _, entry := range env {
		if hasName(entry, name) {
			return entry[len(name)+1:]
		}
	}
	return ""
}

// Setenv replaces a variable in a list of NAME=VALUE, or removes it if value is empty.
func Setenv(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(entry string) bool { return hasName(entry, name) })
	if value == "" {
		return env
	}
	return append(env, name+"="+value)
}

// WithGrant puts a grant and the identity that has it into env, in place of any inherited ones.
func WithGrant(env []string, config picket.Config, scope fence.Scope, grant fence.Grant) []string {
	if config.Token != "" {
		config.TokenFile = ""
	}
	for _, pair := range [][2]string{
		{picket.EnvScope, string(scope)}, {picket.EnvEpoch, fmt.Sprint(grant.Epoch())}, {picket.EnvGrant, string(grant)},
		{picket.EnvURL, strings.Join(config.URLs, ",")}, {picket.EnvToken, config.Token}, {picket.EnvTokenFile, Anchored(config.TokenFile)},
		{picket.EnvCAFile, Anchored(config.CAFile)}, {picket.EnvCertFile, Anchored(config.CertFile)}, {picket.EnvKeyFile, Anchored(config.KeyFile)},
	} {
		env = Setenv(env, pair[0], pair[1])
	}
	return env
}

// Anchored makes a path absolute, so that it stays good for a command that changes its folder.
func Anchored(path string) string {
	if absolute, err := filepath.Abs(path); path != "" && err == nil {
		return absolute
	}
	return path
}
