package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/wire"
)

// positional checks the number of arguments against the command's Use line, in
// which [X] is optional and X... may be repeated, and names what is missing. An empty
// one is refused, so that an unset shell variable never widens a command.
func positional(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	for repeats := strings.HasSuffix(cmd.Use, "..."); repeats && len(names) < len(args); {
		names = append(names, names[len(names)-1])
	}
	if len(args) > len(names) {
		return fmt.Errorf("%s takes at most %s, not %d", cmd.CommandPath(), plural(len(names), "argument"), len(args))
	}
	for i, name := range names {
		if i >= len(args) && !strings.HasPrefix(name, "[") {
			return fmt.Errorf("%s is missing", strings.TrimRight(name, "."))
		}
		if i < len(args) && args[i] == "" {
			return fmt.Errorf("%s is empty", strings.Trim(name, "[]."))
		}
	}
	return nil
}

// optional returns args[i], or "" if it was left out.
func optional(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

func unknownSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	return fmt.Errorf("%s has no command %q; it has %s", cmd.CommandPath(), args[0], join(names))
}

// checkText refuses bytes that JSON would silently replace, and the empty
// values that an unset shell variable leaves where empty would mean the default.
func checkText(cmd *cobra.Command, args []string) (err error) {
	if cmd.Name() == "run" || cmd.Name() == "wrap" {
		args = args[:cmd.ArgsLenAtDash()] // the rest is the child's
	}
	for _, arg := range args {
		if !utf8.ValidString(arg) {
			return errors.New("an argument is not valid UTF-8")
		}
	}
	cmd.Flags().Visit(func(f *pflag.Flag) {
		values := []string{f.Value.String()}
		if slice, ok := f.Value.(pflag.SliceValue); ok {
			values = slice.GetSlice()
		}
		for _, value := range values {
			if !utf8.ValidString(value) {
				err = fmt.Errorf("--%s is not valid UTF-8", f.Name)
			} else if value == "" {
				err = fmt.Errorf("--%s is empty", f.Name)
			}
		}
	})
	return err
}

const day = clock.Day

type durationValue time.Duration

func (d *durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *durationValue) Set(text string) error {
	parsed, err := clock.ParseDuration(text)
	if parsed > 0 {
		parsed = max(parsed, time.Millisecond) // less would be sent as 0, which means "no limit"
	}
	*d = durationValue(parsed)
	return err
}

func durationFlag(flags *pflag.FlagSet, d *time.Duration, name string, value time.Duration, usage string) {
	*d = value
	flags.Var((*durationValue)(d), name, usage)
}

// instantFlag takes a time in RFC 3339, a date in UTC, or how long ago.
func instantFlag(flags *pflag.FlagSet, t *time.Time, name, usage string) {
	flags.Func(name, usage+" `TIME`: 2031-05-04T03:00:00Z, 2031-05-04 (UTC), or 15m for that long ago", func(text string) (err error) {
		if ago, err := clock.ParseDuration(text); err == nil {
			*t = time.Now().Add(-ago)
			return nil
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if *t, err = time.Parse(layout, text); err == nil {
				return nil
			}
		}
		return errors.New("give a time such as 2031-05-04T03:00:00Z, a date, or a duration such as 15m")
	})
	flags.Lookup(name).Value = shownValue{flags.Lookup(name).Value, func() string { return stamp(*t) }}
}

// numberFlag leaves *n nil unless the flag is given. It reads decimal only, so 010 is ten.
func numberFlag[N fence.Epoch | int64](flags *pflag.FlagSet, n **N, name, usage string) {
	text := ""
	flags.Func(name, usage, func(given string) error {
		parsed, err := strconv.ParseUint(given, 10, 63)
		if err != nil {
			return errors.New("give a whole number that is not negative")
		}
		*n, text = new(N(parsed)), given
		return nil
	})
	flags.Lookup(name).Value = shownValue{flags.Lookup(name).Value, func() string { return text }}
}

// shownValue gives a function flag a value that can be read back.
type shownValue struct {
	pflag.Value
	show func() string
}

func (v shownValue) String() string { return v.show() }

func reasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why, as `TEXT` for the evidence (required)")
	_ = cmd.MarkFlagRequired("reason")
}

// choiceFlag completes its values; the server checks them.
func choiceFlag(cmd *cobra.Command, value *string, name, usage string, choices ...string) {
	cmd.Flags().StringVar(value, name, "", usage+" (`"+strings.Join(choices, "|")+"`)")
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func listFlags(cmd *cobra.Command, query *wire.ListQuery, states ...string) {
	flags := cmd.Flags()
	flags.StringVar(&query.Search, "search", "", "only those whose scope or executor contains `TEXT`")
	flags.StringVar(&query.After, "after", "", "go on from the `CURSOR` that the last page printed")
	flags.IntVar(&query.Limit, "limit", wire.DefaultPage, "the size of a page, up to 1000")
	if len(states) > 0 {
		choiceFlag(cmd, &query.State, "state", "only those in this state", states...)
	}
}
