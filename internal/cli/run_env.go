package cli

import (
	"os"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/runner"
)

// environment is a list of NAME=VALUE.
type environment []string

func (e environment) set(name, value string) environment { return runner.Setenv(e, name, value) }

func anchored(path string) string { return runner.Anchored(path) }

// childEnvironment gives the command the identity that has the grant, and no way into a server's own data.
func childEnvironment(config picket.Config, g runGrant) environment {
	env := environment(runner.WithGrant(os.Environ(), config, g.scope, g.lease.Grant()))
	return env.set(envData, "").set(envLedger, "").set(envWitness, "")
}

// extras returns what each kind of target adds to the command.
func (a *app) extras(client *picket.Client, g runGrant) []runner.Extra {
	kubernetes := func(command *runner.Command) (cleanUp func(), err error) {
		command.Env, command.Stderr, cleanUp, err = a.withKubernetes(client, g.lease, command.Env)
		return cleanUp, err
	}
	return []runner.Extra{withPostgres(g), kubernetes}
}
