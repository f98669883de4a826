package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

func init() {
	register(groupSetUp, func(a *app) *cobra.Command {
		return group("notify", "Tell a webhook or a Slack channel what needs a person", newNotifyAdd(a), newNotifyList(a), newNotifyTest(a), newNotifyRemove(a))
	})
}

func newNotifyAdd(a *app) *cobra.Command {
	var request wire.NotificationRequest
	cmd := &cobra.Command{
		Use: "add NAME [URL]", Short: "Add a notification, or change its settings", Args: positional,
		Long: `Add a notification, or change its settings. One that exists keeps whatever you
do not give; --scope / makes it hear of every scope again.

Without --kind a new one is told of: ` + join(authority.DefaultKinds) + `.`,
		Example: `  picket notify add pager https://alerts.example.com/picket
  picket notify add merchants --format slack --url-env SLACK_URL --kind proposed --scope drafts`,
	}
	flags := cmd.Flags()
	flags.StringVar(&request.URLFile, "url-file", "", "the server reads the URL from this `FILE`")
	flags.StringVar(&request.URLEnv, "url-env", "", "the server reads the URL from this environment `VARIABLE`")
	choiceFlag(cmd, &request.Format, "format", "signed JSON, the default, or a message for Slack", wire.FormatWebhook, wire.FormatSlack)
	flags.StringSliceVar(&request.Kinds, "kind", nil, "a `KIND` of event to send; repeatable (default: whatever needs a person)")
	_ = cmd.RegisterFlagCompletionFunc("kind", cobra.FixedCompletions(authority.NotifiedKinds, cobra.ShellCompDirectiveNoFileComp))
	flags.StringArrayVar(&request.Scopes, "scope", nil, "only events that overlap `SCOPE`, and those with no scope; repeatable")
	flags.StringVar(&request.Console, "console", "", "the server's `URL` as people reach it, for links (default: the one that this command uses)")
	flags.StringVar(&request.SecretFile, "secret-file", "", "the server reads the signing secret from this `FILE` (default: it makes one)")
	flags.StringVar(&request.SecretEnv, "secret-env", "", "the server reads the signing secret from this environment `VARIABLE`")
	flags.BoolVar(&request.NewSecret, "new-secret", false, "replace the signing secret with a new one")
	cmd.RunE = a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) (err error) {
		request.Name, request.URL = args[0], optional(args, 1)
		for _, file := range []*string{&request.URLFile, &request.SecretFile} {
			if *file == "" {
				continue
			}
			if *file, err = target.AbsolutePath(*file); err != nil {
				return err
			}
		}
		existing, err := c.Notifications(ctx)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(existing.Notifications, func(n wire.Notification) bool { return n.Name == request.Name }); i >= 0 {
			keepSettings(&request, existing.Notifications[i])
		} else if request.Console == "" {
			request.Console = c.URLs()[0]
		}
		n, err := c.SetNotification(ctx, request)
		if err != nil {
			return err
		}
		return a.emit(n, func(p *printer) {
			p.fields("Notification", n.Name, "Format", n.Format, "Address", n.Address, "Kinds", join(n.Kinds), "Scopes", join(n.Scopes), "Links to", n.Console, "Secret", n.Secret)
			if n.Secret != "" {
				p.line("Keep the secret: it cannot be shown again. The endpoint checks each message's signature with it.")
			}
			p.line("\nTry it: picket notify test %s", terminal.Quote(n.Name))
		})
	})
	return cmd
}

// keepSettings fills in what a request leaves out. Otherwise a new secret alone would send one team's endpoint the events of all.
func keepSettings(request *wire.NotificationRequest, old wire.Notification) {
	request.Format, request.Console = cmp.Or(request.Format, old.Format), cmp.Or(request.Console, old.Console)
	if len(request.Kinds) == 0 {
		request.Kinds = old.Kinds
	}
	if len(request.Scopes) == 0 {
		for _, scope := range old.Scopes {
			request.Scopes = append(request.Scopes, string(scope))
		}
	}
}

func newNotifyList(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the notifications, and whether their messages arrive", Args: positional,
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, _ []string) error {
			page, err := c.Notifications(ctx)
			if err != nil {
				return err
			}
			return a.emit(page, func(p *printer) {
				list(p, page.Notifications, "No notifications.", "NAME FORMAT ADDRESS STATE PENDING DELIVERED KINDS SCOPES", func(n wire.Notification) row {
					kinds, state := join(n.Kinds), n.State
					if slices.Equal(n.Kinds, authority.DefaultKinds) {
						kinds = "the default ones"
					}
					if state == wire.Failing {
						state = "FAILING"
					}
					return row{n.Name, n.Format, n.Address, state, n.Pending, n.DeliveredAt, kinds, join(n.Scopes)}
				})
				for _, n := range page.Notifications {
					if n.State == wire.Failing {
						p.line("\n%s has been failing since %s: %s", n.Name, stamp(n.FailingSince), n.Detail)
					}
				}
			})
		}),
	}
}

func newNotifyTest(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "test NAME", Short: "Have the server send a test message", Args: positional,
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			n, err := c.TestNotification(ctx, args[0])
			if err != nil {
				return err
			}
			if n.State == wire.Failing {
				return fmt.Errorf("the test message did not arrive: %s", n.Detail)
			}
			return a.emit(n, func(p *printer) { p.line("%s took the test message.", n.Address) })
		}),
	}
}

func newNotifyRemove(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Short: "Remove a notification", Args: positional,
		RunE: a.call(asOperator, func(ctx context.Context, c *picket.Client, args []string) error {
			n, err := c.RemoveNotification(ctx, args[0])
			if err != nil {
				return err
			}
			return a.emit(n, func(p *printer) {
				if p.line("Removed notification %s.", n.Name); n.Pending > 0 {
					p.line("It had yet to receive %s, and never will.", plural(n.Pending, "event"))
				}
			})
		}),
	}
}
