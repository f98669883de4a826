package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const (
	directTimeout = 2 * time.Minute
)

// sourceFlags adds --url-file and --url-env, and returns what chooses between them and a URL.
func sourceFlags(cmd *cobra.Command) func(url string) (wire.TargetSource, error) {
	file := cmd.Flags().String("url-file", "", "read the target's URL from this `FILE`")
	variable := cmd.Flags().String("url-env", "", "read the target's URL from this environment `VARIABLE`")
	return func(url string) (wire.TargetSource, error) {
		if len(slices.DeleteFunc([]string{url, *file, *variable}, func(s string) bool { return s == "" })) != 1 {
			return wire.TargetSource{}, usagef("give exactly one of URL, --url-file and --url-env")
		}
		return absoluteSource(wire.TargetSource{URL: url, URLFile: *file, URLEnv: *variable})
	}
}

// applyFlags adds the three ways to give an apply URL.
func applyFlags(cmd *cobra.Command, source *wire.TargetSource) {
	cmd.Flags().StringVar(&source.URL, "apply-url", "", "the `URL` of an ordinary login to the same database, as which picket undo writes")
	cmd.Flags().StringVar(&source.URLFile, "apply-url-file", "", "read the apply URL from this `FILE`")
	cmd.Flags().StringVar(&source.URLEnv, "apply-url-env", "", "read the apply URL from this environment `VARIABLE`")
	cmd.MarkFlagsMutuallyExclusive("apply-url", "apply-url-file", "apply-url-env")
}

func absoluteSource(source wire.TargetSource) (_ wire.TargetSource, err error) {
	if source.URLFile != "" {
		source.URLFile, err = target.AbsolutePath(source.URLFile)
	} else if source.URL != "" {
		source.URL, err = absoluteURL(source.URL)
	}
	return source, err
}

// absoluteURL makes the file names in a URL absolute, since the server works in another folder.
func absoluteURL(url string) (string, error) {
	if driver, _ := target.DriverFor(backends.Drivers(), url); driver.Absolute != nil {
		return driver.Absolute(url)
	}
	return url, nil
}

// driverFor reads a source on this machine, and returns its URL and driver.
func (a *app) driverFor(ctx context.Context, source wire.TargetSource) (driver target.Driver, url string, err error) {
	switch url = source.URL; {
	case source.URLFile != "":
		text, err := a.readText(ctx, source.URLFile, target.MaxURLBytes)
		if err != nil {
			return driver, "", err
		}
		if url = string(text); strings.TrimSpace(url) == "" {
			return driver, "", fmt.Errorf("%s is empty; it should hold the target's URL", source.URLFile)
		}
	case source.URLEnv != "":
		if url = os.Getenv(source.URLEnv); url == "" {
			return driver, "", fmt.Errorf("the variable that --url-env names is not set")
		}
	}
	if url, err = absoluteURL(strings.TrimSpace(url)); err != nil {
		return driver, "", err
	}
	driver, schemes := target.DriverFor(backends.Drivers(), url)
	if driver.Open == nil {
		return driver, "", fmt.Errorf("this takes the target's URL, not its name; a URL begins with one of: %s", join(schemes))
	}
	return driver, url, nil
}

func (a *app) printSetup(ctx context.Context, source wire.TargetSource) error {
	driver, url, err := a.driverFor(ctx, source)
	if err != nil {
		return err
	}
	if driver.SetupScript == nil {
		return fmt.Errorf("a %s target has no script to print; add it without the flag", driver.Kind)
	}
	script, err := driver.SetupScript(url)
	if err != nil {
		return err
	}
	return a.emit(map[string]string{"kind": driver.Kind, "script": script}, func(p *printer) { p.script(script) })
}

// direct makes cmd change a target with no server, and report it as state.
func (a *app) direct(cmd *cobra.Command, state, report string, change func(context.Context, target.Target) error) *cobra.Command {
	source := sourceFlags(cmd)
	cmd.Args = positional
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		from, err := source(optional(args, 0))
		if err != nil {
			return err
		}
		driver, url, err := a.driverFor(cmd.Context(), from)
		if err != nil {
			return err
		}
		t, err := driver.Open(url)
		if err != nil {
			return err
		}
		defer t.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), directTimeout)
		defer cancel()
		address := driver.Redact(url)
		if err := change(ctx, t); err != nil {
			return fmt.Errorf("%s may not be %s: %w", address, state, err)
		}
		return a.emit(map[string]string{"kind": driver.Kind, "address": address, "state": state}, func(p *printer) { p.line(report, address) })
	}
	return cmd
}

func newTargetSeal(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "seal [URL]", Short: "Close a target to every grant, with no server"}
	reason := cmd.Flags().String("reason", "Sealed with picket target seal", "why, as `TEXT` that the target keeps")
	return a.direct(cmd, wire.Sealed, "Sealed %s. It accepts no fenced write until: picket admit --target NAME --reason TEXT",
		func(ctx context.Context, t target.Target) error { return t.Seal(ctx, *reason) })
}

func newTargetUninstall(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "uninstall [URL]", Short: "Take the fence and all its protections out of a target, with no server"}
	return a.direct(cmd, "uninstalled", "Uninstalled the fence from %s; nothing there is fenced now.\nIf a server still lists it: picket target retire NAME --reason TEXT",
		func(ctx context.Context, t target.Target) error { return t.Uninstall(ctx) })
}
