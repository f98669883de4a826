package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// Version is set for a release with
//
//	-ldflags "-X github.com/picket/picket/internal/cli.Version=v1.2.3"
//
// and otherwise comes from the module's build information.
var Version string

func init() { register("", newVersion) }

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildInfo() build {
	b := build{Version: Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok {
		b.Version = cmp.Or(b.Version, info.Main.Version)
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.modified":
				b.Modified = setting.Value == "true"
			}
		}
	}
	b.Version = cmp.Or(b.Version, "(devel)")
	return b
}

func newVersion(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: positional,
		RunE: func(*cobra.Command, []string) error {
			b := buildInfo()
			return a.emit(b, func(p *printer) {
				p.line("picket %s", b.Version)
				p.fields("Commit", b.Commit, "Modified", unlessZero(b.Modified), "Go", b.Go, "Platform", b.Platform)
			})
		},
	}
}
