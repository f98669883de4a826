package postgres

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/runner"
)

// PrepareWorker hands the grant to every connection of a command that reads PGOPTIONS.
func PrepareWorker(command *runner.Command) (cleanUp func(), err error) {
	options := withGrantOption(runner.Getenv(command.Env, "PGOPTIONS"), command.Lease.Grant())
	command.Env = runner.Setenv(command.Env, "PGOPTIONS", options)
	// Picket can tell by this name which session to end when it has only locked rows.
	if name := runner.Getenv(command.Env, "PGAPPNAME"); name == "" || strings.HasPrefix(name, "picket:") {
		command.Env = runner.Setenv(command.Env, "PGAPPNAME", fmt.Sprint("picket:", int64(command.Lease.Grant().Epoch())))
	}
	return nil, nil
}

var (
	// PostgreSQL splits options at white space, which a backslash escapes.
	optionWord  = regexp.MustCompile(`(?s)(?:\\.|[^\s\\])+`)
	grantOption = regexp.MustCompile(`^(-c|--)?(?i:picket\.(current[_-]grant|unfenced))=`)
)

// withGrantOption keeps the user's PGOPTIONS, less any inherited grant or mark of exemption, and adds this one.
func withGrantOption(options string, grant fence.Grant) string {
	return strings.Join(append(withoutGrantOption(options), "-c", "picket.current_grant="+string(grant)), " ")
}

func withoutGrantOption(options string) (kept []string) {
	for _, word := range optionWord.FindAllString(options, -1) {
		if !grantOption.MatchString(word) {
			kept = append(kept, word)
		} else if n := len(kept); n > 0 && kept[n-1] == "-c" {
			kept = kept[:n-1]
		}
	}
	return kept
}
