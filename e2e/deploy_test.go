//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func matches(t *testing.T, file, pattern string) []string {
	return testserver.Matches(t, "../deploy/"+file, "(?m)"+pattern)
}

// No systemd or container is involved: this runs their commands and variables under a scratch root, on loopback.
func TestTheCommandsOfTheUnitAndOfCompose(t *testing.T) {
	slow(t)
	for name, d := range map[string]struct {
		env, folders []string
		command      string
	}{
		"systemd": {
			env:     matches(t, "picket.service", `^Environment=(.*)`),
			folders: strings.Fields(strings.ReplaceAll(" "+matches(t, "picket.service", `^StateDirectory=(.*)`)[0], " ", " /var/lib/")),
			command: matches(t, "picket.service", `^ExecStart=\S+ (.*) \$PICKET_FLAGS`)[0],
		},
		"compose": {
			env:     matches(t, "Dockerfile", `^ENV (.*)`),
			folders: matches(t, "compose.yaml", `"(?:data|witness):(/\w+)"`),
			command: strings.NewReplacer(",", "", `"`, "").Replace(matches(t, "compose.yaml", `command: \[(.*)\]`)[0]),
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := testserver.NewPicket(t, "")
			for _, folder := range d.folders {
				testserver.Check(t, os.MkdirAll(server.Dir+folder, 0o700))
			}
			command := func(line string) *exec.Cmd {
				cmd := server.Command(strings.Fields(line)...)
				cmd.Env = []string{} // not even a home
				for _, v := range d.env {
					cmd.Env = append(cmd.Env, strings.Replace(v, "=", "="+server.Dir, 1))
				}
				return cmd
			}
			serve := d.command + " --listen " + server.Addr
			if out, err := command(serve).CombinedOutput(); err == nil {
				t.Fatalf("it served without a ledger: %s", out)
			}
			out, err := command("init --no-save --json").Output()
			testserver.Check(t, err)
			server.Token = regexp.MustCompile(`"token": ?"(.*?)"`).FindStringSubmatch(string(out))[1]
			server.StartCommand(t, command(serve))
			testserver.Eventually(t, "the server", server.Ready)
			s := siteAt(t, server, createToken(t, server, "agent-a", "worker").Token)
			data := server.Dir + d.folders[0]
			old := s.acquire("drafts/17")
			s.Stop(t)
			backup := copyOf(t, data)

			s.StartCommand(t, command(serve))
			testserver.Eventually(t, "the server", server.Ready)
			s.hold(old)
			s.Stop(t)
			replaceDir(t, data, backup)
			s.StartCommand(t, command(serve))
			testserver.Eventually(t, "the seal", func() bool { return s.status().Seal != nil })
			s.sealed(wire.SealWitnessAhead, old)
		})
	}
}
