package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/wire"
)

// withPostgres hands the grant to every connection that reads PGOPTIONS.
func withPostgres(g runGrant) runner.Extra {
	return func(command *runner.Command) (func(), error) {
		if slices.Contains(g.kinds, wire.Postgres) {
			options := withGrantOption(runner.Getenv(command.Env, "PGOPTIONS"), g.lease.Grant())
			command.Env = runner.Setenv(command.Env, "PGOPTIONS", options)
		}
		return nil, nil
	}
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
