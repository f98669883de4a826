package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/server"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupSetUp, func(a *app) *cobra.Command {
		return group("token", "Create, list, rotate and revoke tokens", newTokenCreate(a), newTokenList(a), newTokenRotate(a), newTokenRevoke(a))
	})
}

// tokenAdmin is a running server, or a stopped one's ledger.
type tokenAdmin interface {
	Status(context.Context) (wire.Status, error)
	CreateToken(context.Context, wire.TokenRequest) (wire.Token, error)
	RotateToken(context.Context, string, wire.RotateRequest) (wire.Token, error)
	RevokeToken(context.Context, string) (wire.Token, error)
	Tokens(context.Context) (wire.TokenList, error)
}

type offline struct{ server *server.Server }

func (o offline) Status(ctx context.Context) (wire.Status, error) {
	return o.server.Status(ctx, auth.Local)
}

func (o offline) CreateToken(ctx context.Context, r wire.TokenRequest) (wire.Token, error) {
	return o.server.CreateToken(ctx, auth.Local, r)
}

func (o offline) RotateToken(ctx context.Context, name string, r wire.RotateRequest) (wire.Token, error) {
	return o.server.RotateToken(ctx, auth.Local, name, r)
}

func (o offline) RevokeToken(ctx context.Context, name string) (wire.Token, error) {
	return o.server.RevokeToken(ctx, auth.Local, name)
}

func (o offline) Tokens(ctx context.Context) (wire.TokenList, error) {
	return o.server.Tokens(ctx, auth.Local)
}

// tokenCommand makes cmd call the server, or with --data or --ledger work offline.
func (a *app) tokenCommand(cmd *cobra.Command, run func(ctx context.Context, admin tokenAdmin, args []string) error) *cobra.Command {
	store := storeFlags(cmd)
	flags := cmd.Flags()
	flags.Lookup("data").Usage = "work offline on this data `DIR`, whose server is stopped"
	flags.Lookup("ledger").Usage = "work offline on the ledger at this `URL`, whose servers are stopped"
	cmd.Args = positional
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.Changed("data") || flags.Changed("ledger") {
			return daemon.Offline(cmd.Context(), store(), func(s *server.Server) error { return run(cmd.Context(), offline{s}, args) })
		}
		if flags.Changed("witness") {
			return usagef("--witness goes with --data or --ledger")
		}
		return a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error { return run(ctx, c, args) })(cmd, args)
	}
	return cmd
}

func newTokenCreate(a *app) *cobra.Command {
	var (
		roles, scopes, logins []string
		ttl                   time.Duration
		save                  bool
	)
	cmd := &cobra.Command{
		Use: "create NAME", Short: "Create a token and print it, once",
		Example: "  picket token create agent-a --role worker --scope drafts\n  picket token create rescue --role admin,recovery --data /var/lib/picket",
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&roles, "role", nil, "a `ROLE`: worker alone, gate alone, or any of admin, operator, approver, recovery, auditor (required)")
	flags.StringArrayVar(&scopes, "scope", nil, "limit it to this `PREFIX`; repeatable (default /)")
	flags.StringArrayVar(&logins, "as", nil, "as `TARGET=LOGIN`, the only login that may use its grants there; repeatable")
	durationFlag(flags, &ttl, "ttl", 0, "how long it lasts (default for ever)")
	flags.BoolVar(&save, "save", false, "use it from now on for this server, in place of the saved token of its kind")
	_ = cmd.MarkFlagRequired("role")
	_ = cmd.RegisterFlagCompletionFunc("role", cobra.FixedCompletions(
		[]string{"worker", "gate", "admin", "operator", "approver", "recovery", "auditor"}, cobra.ShellCompDirectiveNoFileComp))

	return a.tokenCommand(cmd, func(ctx context.Context, admin tokenAdmin, args []string) error {
		request := wire.TokenRequest{Name: args[0], Scopes: scopes, TTLMs: ttl.Milliseconds(), Logins: map[string]string{}}
		for _, role := range roles {
			request.Roles = append(request.Roles, wire.Role(strings.TrimSpace(role)))
		}
		if save && slices.Contains(request.Roles, wire.GateRole) {
			return usagef("a gate's token is never saved, since it would replace your own; leave out --save, and give the token to the gate")
		}
		for _, pair := range logins {
			target, login, _ := strings.Cut(pair, "=")
			if target == "" || login == "" || request.Logins[target] != "" {
				return usagef("--as takes TARGET=LOGIN, once for each target, not %q", pair)
			}
			request.Logins[target] = login
		}
		token, err := admin.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		if err := a.emitSecret("Created", token); err != nil || !save {
			return err
		}
		return a.saveToken(ctx, admin, token)
	})
}

func newTokenList(a *app) *cobra.Command {
	return a.tokenCommand(&cobra.Command{Use: "list", Short: "List the tokens"}, func(ctx context.Context, admin tokenAdmin, _ []string) error {
		page, err := admin.Tokens(ctx)
		if err != nil {
			return err
		}
		return a.emit(page, func(p *printer) {
			list(p, page.Tokens, "No tokens.", "NAME ROLES SCOPES LOGINS CREATED BY EXPIRES", func(t wire.Token) row {
				return row{t.Name, join(t.Roles), join(t.Scopes), loginsOf(t.Identity), t.CreatedAt, t.CreatedBy, t.ExpiresAt}
			})
		})
	})
}

func newTokenRotate(a *app) *cobra.Command {
	var grace, ttl time.Duration
	cmd := &cobra.Command{
		Use: "rotate NAME", Short: "Give a token a new secret, keeping its grants", ValidArgsFunction: a.complete(tokenNames),
		Long: "Give a token a new secret, keeping its grants. If it is one of your saved tokens, that is updated.",
	}
	durationFlag(cmd.Flags(), &grace, "grace", 0, "how long the old secret keeps working")
	durationFlag(cmd.Flags(), &ttl, "ttl", 0, "how long the new one lasts (default as long as the first)")
	return a.tokenCommand(cmd, func(ctx context.Context, admin tokenAdmin, args []string) error {
		status, err := admin.Status(ctx) // first, since the caller's own secret may be about to end
		if err != nil {
			return err
		}
		token, err := admin.RotateToken(ctx, args[0], wire.RotateRequest{GraceMs: grace.Milliseconds(), TTLMs: ttl.Milliseconds()})
		if err != nil {
			return err
		}
		if err := a.emitSecret("Rotated", token); err != nil {
			return err
		}
		if err := a.updateSaved(status.Ledger, token); err != nil || len(token.Outstanding) == 0 {
			return err
		}
		a.note("The new secret works, but %s. To be sure of that end, rotate it again.", token.Outstanding[0].Detail)
		return withExit(exitPartial, nil)
	})
}

func newTokenRevoke(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "revoke NAME", Short: "End a token and its grants", ValidArgsFunction: a.complete(tokenNames)}
	return a.tokenCommand(cmd, func(ctx context.Context, admin tokenAdmin, args []string) error {
		token, err := admin.RevokeToken(ctx, args[0])
		if err != nil {
			return err
		}
		if len(token.Outstanding) == 0 {
			return a.emit(token, func(p *printer) { p.line("Revoked token %s and ended its grants.", token.Name) })
		}
		return withExit(exitPartial, a.emit(token, func(p *printer) {
			p.line("Revoked token %s. Containment: PARTIAL", token.Name)
			section(p, token.Outstanding, "Its grants may still work at:", "TARGET STATE DETAIL", func(o wire.Outstanding) row { return row{o.ID, o.State, o.Detail} })
			p.line("\nA server that runs and is not sealed keeps trying. To close a target now: picket target seal URL")
		}))
	})
}

func (a *app) emitSecret(verb string, t wire.Token) error {
	return a.emit(t, func(p *printer) {
		p.line("%s token %s. It cannot be shown again.", verb, t.Name)
		p.fields("Token", t.Token, "Roles", join(t.Roles), "Scopes", join(t.Scopes), "Logins", loginsOf(t.Identity), "Expires", t.ExpiresAt)
	})
}

func loginsOf(id wire.Identity) string {
	return join(pluck(slices.Sorted(maps.Keys(id.Logins)), func(target string) string { return target + "=" + id.Logins[target] }))
}

func (a *app) saveToken(ctx context.Context, admin tokenAdmin, token wire.Token) error {
	status, err := admin.Status(ctx)
	if err != nil {
		return err
	}
	urls, named, err := a.urls()
	if err != nil {
		return err
	}
	keys, err := openKeyring()
	if err != nil {
		return err
	}
	if _, isOffline := admin.(offline); !isOffline { // this ledger has just answered there
		for _, url := range urls {
			if err := keys.vacate(url, status.Ledger); err != nil {
				return err
			}
		}
		named = true
	}
	entry, _ := keys.forLedger(status.Ledger)
	a.bind(keys, &entry, urls, named)
	slot := &entry.Operator
	if slices.Contains(token.Roles, wire.Worker) {
		slot = &entry.Worker
	}
	if slot.Token != "" && slot.Name != token.Name {
		entry.Replaced = append(entry.Replaced, *slot) // it may be the only copy of an admin's token
	}
	*slot = savedToken{Name: token.Name, Token: token.Token}
	if err := keys.save(entry); err != nil {
		return fmt.Errorf("the token was created but not saved: %w", err)
	}
	a.note("Saved in %s", keys.path(entry))
	return nil
}

// updateSaved keeps a rotation from locking its own caller out.
func (a *app) updateSaved(ledger string, token wire.Token) error {
	keys, err := openKeyring()
	if err != nil {
		return nil // then no saved token is in use
	}
	entry, _ := keys.forLedger(ledger)
	for _, slot := range []*savedToken{&entry.Operator, &entry.Worker} {
		if slot.Name == token.Name {
			slot.Token = token.Token
			if err := keys.save(entry); err != nil {
				return fmt.Errorf("the token was rotated but not saved: %w", err)
			}
			a.note("Updated %s", keys.path(entry))
		}
	}
	return nil
}
