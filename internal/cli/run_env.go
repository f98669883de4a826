package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/runner"
)

func init() { register("", newPrintCredential) }

func newPrintCredential(a *app) *cobra.Command {
	return &cobra.Command{Use: runner.PrintCredential + " FILE", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		text, err := os.ReadFile(args[0])
		if err == nil {
			_, err = a.stdout.Write(text)
		}
		return err
	}}
}

// childEnvironment gives the command the identity that has the grant, and no way into a server's own data.
func childEnvironment(config picket.Config, g runGrant) []string {
	if g.dropCertificate {
		config.CertFile, config.KeyFile = "", ""
	}
	env := runner.WithGrant(os.Environ(), config, g.terms)
	for _, name := range []string{envData, envLedger, envWitness} {
		env = runner.Setenv(env, name, "")
	}
	return env
}
