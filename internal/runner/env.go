package runner

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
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

// The variables that describe a grant, besides those that package picket reads.
const (
	// EnvScopes has all the scopes, one a line: a scope may contain a space or a comma.
	EnvScopes  = "PICKET_SCOPES"
	EnvParent  = "PICKET_PARENT"
	EnvRetryOf = "PICKET_RETRY_OF"
	// EnvSupervisor marks a supervising grant. Its value is the grant's epoch, so
	// that it says nothing of another grant that is put in the environment later.
	EnvSupervisor = "PICKET_SUPERVISOR"
)

// Variable is one variable of an environment. It is unset if its value is empty.
type Variable struct{ Name, Value string }

// Variables returns every variable that describes a grant.
func Variables(grant wire.Lease) []Variable {
	epoch := func(e fence.Epoch) string {
		if e == 0 {
			return ""
		}
		return fmt.Sprint(e)
	}
	scopes := string(grant.Scope)
	for _, scope := range grant.Also.All() {
		scopes += "\n" + string(scope)
	}
	supervisor := ""
	if grant.Supervise {
		supervisor = epoch(grant.Epoch)
	}
	return []Variable{
		{picket.EnvScope, string(grant.Scope)}, {picket.EnvEpoch, epoch(grant.Epoch)}, {picket.EnvGrant, string(grant.Grant)},
		{EnvScopes, scopes}, {EnvParent, epoch(grant.Parent)}, {EnvRetryOf, epoch(grant.RetryOf)}, {EnvSupervisor, supervisor},
	}
}

// WithGrant puts a grant and the identity that has it into env, in place of any inherited ones.
func WithGrant(env []string, config picket.Config, grant wire.Lease) []string {
	if config.Token != "" {
		config.TokenFile = ""
	}
	for _, v := range append(Variables(grant), []Variable{
		{picket.EnvKeep, ""}, // the command never keeps the grant itself
		{picket.EnvURL, strings.Join(config.URLs, ",")}, {picket.EnvToken, config.Token}, {picket.EnvTokenFile, Anchored(config.TokenFile)},
		{picket.EnvCAFile, Anchored(config.CAFile)}, {picket.EnvCertFile, Anchored(config.CertFile)}, {picket.EnvKeyFile, Anchored(config.KeyFile)},
	}...) {
		env = Setenv(env, v.Name, v.Value)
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
