package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() { register(groupServer, newInit) }

// The variables behind --data, --witness and --ledger, which keep passwords out of the process list.
const (
	envData    = "PICKET_DATA"
	envWitness = "PICKET_WITNESS"
	envLedger  = "PICKET_LEDGER"
)

// envFirstToken gives init the first token, where a secret store makes it and no log may show it.
const envFirstToken = "PICKET_FIRST_TOKEN"

var firstToken = regexp.MustCompile(`^[A-Za-z0-9_-]{32,200}$`)

// localWorker names the token that init saves for picket run.
const localWorker = "local-worker"

// storeFlags adds --data, --witness and --ledger, and returns what reads them once they are parsed.
func storeFlags(cmd *cobra.Command) func() daemon.Store {
	var s daemon.Store
	flags := cmd.Flags()
	flags.StringVar(&s.Data, "data", "", "the data `DIR` (PICKET_DATA; default "+daemon.DefaultData+")")
	flags.StringVar(&s.Witness, "witness", "", "the witness: a `FILE` or an etcd or PostgreSQL URL (PICKET_WITNESS; default DIR.witness)")
	flags.StringVar(&s.Ledger, "ledger", "", "the PostgreSQL `URL` of a shared ledger, instead of --data (PICKET_LEDGER)")
	cmd.MarkFlagsMutuallyExclusive("data", "ledger")
	_ = cmd.MarkFlagDirname("data")
	return func() daemon.Store {
		store := s
		if s.Data == "" && s.Ledger == "" {
			store.Data, store.Ledger = os.Getenv(envData), lineFromEnv(envLedger)
		}
		store.Witness = cmp.Or(s.Witness, lineFromEnv(envWitness))
		store.Backends = backends.All()
		return store
	}
}

// lineFromEnv leaves out the line end that a variable has when a secret store fills it from a file.
func lineFromEnv(name string) string { return strings.TrimRight(os.Getenv(name), "\r\n") }

type initResult struct {
	daemon.Initialised
	// SavedIn is the file that holds the tokens, and Worker the name of the second one.
	SavedIn string `json:"saved_in,omitempty"`
	Worker  string `json:"worker,omitempty"`
}

func newInit(a *app) *cobra.Command {
	var noSave bool
	cmd := &cobra.Command{
		Use: "init", Short: "Create a ledger, its witness and the first token", Args: positional,
		Long: `Create a ledger, its witness and the first token, which has every role but worker.

The token is saved in your configuration folder, with a second one, ` + localWorker + `,
for "picket run". They are sent only to --url, or to where you serve this ledger.`,
	}
	store := storeFlags(cmd)
	cmd.Flags().BoolVar(&noSave, "no-save", false, "only print the first token; save nothing and make no worker's token")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := a.initialise(cmd.Context(), store(), !noSave)
		if err != nil {
			return err
		}
		return a.emit(result, func(p *printer) {
			result.print(p, true)
			next := "picket serve"
			if data := store().Data; store().Ledger != "" {
				next += " --ledger URL --witness URL"
			} else if data != "" {
				next += " --data " + terminal.Quote(data)
			}
			p.line("\nNext: %s", next)
		})
	}
	return cmd
}

func (r initResult) print(p *printer, showToken bool) {
	p.line("Created a new ledger.")
	token := r.Token
	if !showToken {
		token = ""
	}
	p.fields("Ledger", r.Ledger, "Witness", r.Witness, "First token", token, "Tokens saved in", r.SavedIn)
	if r.Token == "" {
		p.line("The first token is the one in %s.", envFirstToken)
	} else if r.SavedIn == "" {
		p.line("Keep the token: it cannot be shown again. Commands read it from PICKET_TOKEN.")
	}
}

// initialise creates the installation. Failing to save is only a warning, since the token must still be shown.
func (a *app) initialise(ctx context.Context, store daemon.Store, save bool) (result initResult, err error) {
	urls, named, err := a.urls()
	if err != nil {
		return result, err
	}
	if store.FirstToken = strings.TrimSpace(os.Getenv(envFirstToken)); store.FirstToken != "" && !firstToken.MatchString(store.FirstToken) {
		return result, fmt.Errorf("%s must be 32 to 200 random letters, digits, _ or -. Make one with: openssl rand -hex 32", envFirstToken)
	}
	result.Initialised, err = daemon.Init(ctx, store)
	token := result.Token
	if store.FirstToken != "" { // its owner has it, and a server's output ends up in logs
		result.Token = ""
	}
	if err != nil || !save {
		return result, err
	}
	err = daemon.Offline(ctx, store, func(s *server.Server) error {
		status, err := s.Status(ctx, auth.Local)
		if err != nil {
			return err
		}
		first, err := s.Authenticate(token)
		if err != nil {
			return err
		}
		keys, err := openKeyring()
		if err != nil {
			return err
		}
		entry := saved{Ledger: status.Ledger, Operator: savedToken{Name: first.Name, Token: token}}
		a.bind(keys, &entry, urls, named)
		if err := keys.save(entry); err != nil {
			return err
		}
		result.SavedIn = keys.path(entry)
		worker, err := s.CreateToken(ctx, auth.Local, wire.TokenRequest{Name: localWorker, Roles: []wire.Role{wire.Worker}})
		if err != nil {
			return err
		}
		entry.Worker, result.Worker = savedToken{Name: worker.Name, Token: worker.Token}, worker.Name
		return keys.save(entry)
	})
	if err != nil {
		a.note("warning: the tokens were not all saved: %v", err)
	}
	return result, nil
}

// bind ties an entry to those of urls that no other ledger has: that ledger's server may be running there.
func (a *app) bind(keys *keyring, entry *saved, urls []string, named bool) {
	for _, url := range urls {
		other, taken := keys.forURLs([]string{url})
		switch {
		case taken && other.Ledger != entry.Ledger:
			a.note("note: until you serve this ledger at %s, commands for that URL use the tokens in %s", url, keys.path(other))
		case taken:
		case named:
			entry.URLs = append(entry.URLs, url)
		case entry.ServedAt == "":
			entry.ServedAt = url
		}
	}
}
