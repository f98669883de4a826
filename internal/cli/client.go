package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
)

// identity says which saved token a command uses when it is given none.
type identity int

const (
	asOperator identity = iota
	asWorker
)

// client returns a client for the flags, the environment and the saved tokens, in that order.
func (a *app) client(as identity) (*picket.Client, error) {
	config, err := a.config(as)
	if err != nil {
		return nil, err
	}
	return picket.New(config)
}

// call makes a RunE of a function that needs a client.
func (a *app) call(as identity, run func(ctx context.Context, c *picket.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.client(as)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), c, args)
	}
}

// urls returns the servers' URLs in canonical form, and whether the user named them.
func (a *app) urls() (urls []string, named bool, err error) {
	given := picket.ConfigFromEnv().URLs
	if a.url != "" {
		given = strings.Split(a.url, ",")
	}
	c, err := picket.New(picket.Config{URLs: given})
	if err != nil {
		return nil, false, err
	}
	return c.URLs(), len(given) > 0, nil
}

func (a *app) config(as identity) (config picket.Config, err error) {
	config = picket.ConfigFromEnv()
	if config.URLs, _, err = a.urls(); err != nil {
		return config, err
	}
	config.CAFile = cmp.Or(a.caFile, config.CAFile)
	config.CertFile = cmp.Or(a.certFile, config.CertFile)
	config.KeyFile = cmp.Or(a.keyFile, config.KeyFile)
	if a.tokenFile != "" {
		config.Token, config.TokenFile = "", a.tokenFile
	}
	underGrant := os.Getenv(picket.EnvGrant) != ""
	config.RetryFor = a.retryFor
	if a.retryFor == 0 && len(config.URLs) == 1 && !underGrant {
		config.RetryFor = 2 * time.Second // a person is waiting to hear that the server is not running
	}
	a.advice = advice{as: as, urls: config.URLs, underGrant: underGrant}

	// A variable that is set but empty is a token that went missing, not a wish for the saved one.
	_, tokenSet := os.LookupEnv(picket.EnvToken)
	if tokenSet || config.TokenFile != "" || config.CertFile != "" {
		a.advice.anonymous = config.Token == "" && config.TokenFile == "" && config.CertFile == ""
		return config, nil
	}
	keys, err := openKeyring()
	if err != nil {
		return config, err
	}
	entry, _ := keys.forURLs(config.URLs)
	switch {
	case underGrant:
		config.Token = entry.Worker.Token
	case as == asWorker:
		config.Token = cmp.Or(entry.Worker.Token, entry.Operator.Token) // the latter earns a clear refusal
	default:
		config.Token = cmp.Or(entry.Operator.Token, entry.Worker.Token)
	}
	if a.advice.anonymous = config.Token == ""; !a.advice.anonymous {
		a.advice.savedIn = keys.path(entry)
	}
	return config, nil
}

// advice is what the command knows about a failure that the server does not.
type advice struct {
	as         identity
	urls       []string
	savedIn    string
	anonymous  bool
	underGrant bool
}

const makeWorker = "picket token create NAME --role worker"

func (a advice) hint(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, noConnection := errors.AsType[*net.OpError](err)
	switch code := fence.CodeOf(err); {
	case untrusted:
		return "To trust a private certificate authority, give --ca-file or PICKET_CA_FILE."
	case noConnection && slices.Equal(a.urls, []string{picket.DefaultURL}):
		return "Start a server with: picket serve --init. To use another one, set PICKET_URL."
	case code == fence.Unauthenticated && a.anonymous:
		return "No token was sent to " + join(a.urls) + ". Set PICKET_TOKEN, or give --token-file."
	case code == fence.Unauthenticated && a.savedIn != "":
		return "The token came from " + a.savedIn + ". To use another, set PICKET_TOKEN."
	case code == fence.Forbidden && strings.HasPrefix(fence.DetailOf(err), "The policy on "): // no other token would help
		return ""
	case code == fence.Forbidden && a.as == asOperator && a.savedIn != "" && a.underGrant:
		return "While PICKET_GRANT is set, only the worker's saved token is used."
	case code == fence.Forbidden && a.as == asWorker && a.savedIn != "":
		return "This needs a worker's token that covers the scope. To make one and use it from now on: " + makeWorker + " --save"
	case code == fence.Forbidden && a.as == asWorker && !a.underGrant:
		return "This needs a worker's token that covers the scope. Make one with: " + makeWorker + "; then set PICKET_TOKEN to it."
	default:
		return ""
	}
}
