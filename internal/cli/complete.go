package cli

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

// names looks up the words that may complete prefix.
type names func(ctx context.Context, c *picket.Client, prefix string) []string

// complete asks the server for the first argument, briefly, and leaves the others to the shell.
func (a *app) complete(lookUp names) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return a.completeAny(lookUp)(cmd, args, prefix)
	}
}

// completeScopesBeforeDashes leaves the command of picket run to the shell. Cobra does not
// tell a completion whether -- was typed, so it is looked for in the command line.
func (a *app) completeScopesBeforeDashes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if slices.Contains(os.Args, "--") {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return a.completeAny(scopeNames)(cmd, args, prefix)
}

func (a *app) completeAny(lookUp names) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
		a.retryFor = -1
		c, err := a.client(asOperator)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		// Workers choose these words, and shells expand what a completion script hands them.
		return slices.DeleteFunc(lookUp(ctx, c, prefix), func(name string) bool {
			return !strings.HasPrefix(name, prefix) || terminal.Quote(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func pluck[T any](items []T, name func(T) string) (words []string) {
	for _, item := range items {
		words = append(words, name(item))
	}
	return words
}

func scopeNames(ctx context.Context, c *picket.Client, prefix string) []string {
	page, _ := c.Scopes(ctx, wire.ListQuery{Search: prefix, Limit: wire.MaxPage})
	return pluck(page.Scopes, func(s wire.ScopeSummary) string { return string(s.Scope) })
}

func heldNames(ctx context.Context, c *picket.Client, prefix string) []string {
	page, _ := c.Holds(ctx, wire.ListQuery{Search: prefix, Limit: wire.MaxPage})
	return pluck(page.Holds, func(h wire.Hold) string { return string(h.Scope) })
}

func documentNames(ctx context.Context, c *picket.Client, prefix string) []string {
	page, _ := c.Documents(ctx, wire.ListQuery{Search: prefix, Limit: wire.MaxPage})
	return pluck(page.Documents, func(d wire.Revision) string { return string(d.Path) })
}

func tokenNames(ctx context.Context, c *picket.Client, _ string) []string {
	page, _ := c.Tokens(ctx)
	return pluck(page.Tokens, func(t wire.Token) string { return t.Name })
}

func targetNames(ctx context.Context, c *picket.Client, _ string) []string {
	page, _ := c.Targets(ctx)
	return pluck(page.Targets, func(t wire.Target) string { return t.Name })
}

func policyNames(ctx context.Context, c *picket.Client, _ string) []string {
	page, _ := c.Policies(ctx)
	return pluck(page.Policies, func(p wire.Policy) string { return string(p.Prefix) })
}

func actionNames(ctx context.Context, c *picket.Client, _ string) []string {
	page, _ := c.Approvals(ctx, wire.ListQuery{Limit: wire.MaxPage})
	waiting, _ := c.Approvals(ctx, wire.ListQuery{State: wire.Proposed, Limit: wire.MaxPage})
	return pluck(append(page.Approvals, waiting.Approvals...), func(a wire.Approval) string { return a.Action })
}

func effectNames(ctx context.Context, c *picket.Client, _ string) []string {
	page, _ := c.Effects(ctx, wire.ListQuery{Limit: wire.MaxPage})
	return pluck(page.Effects, func(e wire.Effect) string { return e.ID })
}
