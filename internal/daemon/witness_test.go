package daemon_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/internal/witness/file"
)

// filling is a real witness that always has a warning.
type filling struct{ witness.Witness }

func (filling) Warning() string { return "nearly full" }

func TestTheWarningOfAWitnessIsLoggedOnce(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "w")
	s := daemontest.Start(t, daemontest.Options{Configure: func(c *daemon.Config) {
		c.Witness, c.Backends.Witnesses = "filling://w", map[string]func(string) (witness.Witness, error){
			"filling": func(string) (witness.Witness, error) {
				w, err := file.Open(path)
				return filling{w}, err
			},
		}
	}})
	// Each new token goes through the witness.
	s.Worker("a")
	s.Worker("b")
	testserver.Eventually(t, "the warning", func() bool { return strings.Contains(s.Log(), "nearly full") })
	if n := strings.Count(s.Log(), "nearly full"); n != 1 {
		t.Errorf("the warning was logged %d times", n)
	}
}
