package cli

import (
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// environment is a list of NAME=VALUE.
type environment []string

func hasName(entry, name string) bool {
	key, _, _ := strings.Cut(entry, "=")
	return key == name || (runtime.GOOS == "windows" && strings.EqualFold(key, name))
}

func (e environment) get(name string) string {
	for _, entry := range e {
		if hasName(entry, name) {
			return entry[len(name)+1:]
		}
	}
	return ""
}

// set replaces a variable, or removes it if value is empty.
func (e environment) set(name, value string) environment {
	e = slices.DeleteFunc(e, func(entry string) bool { return hasName(entry, name) })
	if value == "" {
		return e
	}
	return append(e, name+"="+value)
}

// childEnvironment gives the command the identity that has the grant, and no other.
func childEnvironment(env environment, config picket.Config, lease *picket.Lease) environment {
	if config.Token != "" {
		config.TokenFile = ""
	}
	for _, pair := range [][2]string{
		{picket.EnvScope, string(lease.Scope())}, {picket.EnvEpoch, fmt.Sprint(lease.Epoch())}, {picket.EnvGrant, string(lease.Grant())},
		{picket.EnvURL, strings.Join(config.URLs, ",")}, {picket.EnvToken, config.Token}, {picket.EnvTokenFile, anchored(config.TokenFile)},
		{picket.EnvCAFile, anchored(config.CAFile)}, {picket.EnvCertFile, anchored(config.CertFile)}, {picket.EnvKeyFile, anchored(config.KeyFile)},
		{envData, ""}, {envLedger, ""}, {envWitness, ""},
	} {
		env = env.set(pair[0], pair[1])
	}
	if slices.Contains(lease.TargetKinds(), wire.Postgres) {
		env = env.set("PGOPTIONS", withGrantOption(env.get("PGOPTIONS"), lease.Grant()))
	}
	return env
}

// anchored keeps a path good for a command that changes its folder.
func anchored(path string) string {
	if absolute, err := filepath.Abs(path); path != "" && err == nil {
		return absolute
	}
	return path
}

var (
	// PostgreSQL splits options at white space, which a backslash escapes.
	optionWord  = regexp.MustCompile(`(?s)(?:\\.|[^\s\\])+`)
	grantOption = regexp.MustCompile(`^(-c|--)?(?i:picket\.current[_-]grant)=`)
)

// withGrantOption keeps the user's PGOPTIONS, less any inherited grant, and adds this one.
func withGrantOption(options string, grant fence.Grant) string {
	var kept []string
	for _, word := range optionWord.FindAllString(options, -1) {
		if !grantOption.MatchString(word) {
			kept = append(kept, word)
		} else if n := len(kept); n > 0 && kept[n-1] == "-c" {
			kept = kept[:n-1]
		}
	}
	return strings.Join(append(kept, "-c", "picket.current_grant="+string(grant)), " ")
}
