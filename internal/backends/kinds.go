package backends

import (
	"slices"

	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/gate"
	"github.com/picket/picket/internal/target/git"
	"github.com/picket/picket/internal/target/kubernetes"
	"github.com/picket/picket/internal/target/postgres"
	"github.com/picket/picket/internal/target/sqlite"
)

// kinds is the only list of the kinds of target.
var kinds = []struct {
	driver target.Driver
	probe  drill.Opener
	worker runner.Extra // nil if picket run need add nothing for this kind
}{
	{sqlite.Driver, sqlite.OpenProbe, nil},
	{postgres.Driver, postgres.OpenProbe, postgres.PrepareWorker},
	{gate.Driver, gate.OpenProbe, nil},
	{git.Driver, git.OpenProbe, git.PrepareWorker},
	{kubernetes.Driver, kubernetes.OpenProbe, kubernetes.PrepareWorker},
}

// Drivers returns the driver of every kind of target.
func Drivers() (drivers []target.Driver) {
	for _, k := range kinds {
		drivers = append(drivers, k.driver)
	}
	return drivers
}

// Probes returns the drill's probe for every kind of target.
func Probes() map[string]drill.Opener {
	probes := map[string]drill.Opener{}
	for _, k := range kinds {
		probes[k.driver.Kind] = k.probe
	}
	return probes
}

// Extras returns what picket run adds to a command whose grant is open at targets of the named kinds.
func Extras(names []string) (extras []runner.Extra) {
	for _, k := range kinds {
		if k.worker != nil && slices.Contains(names, k.driver.Kind) {
			extras = append(extras, k.worker)
		}
	}
	return extras
}

// Program returns the hidden command with this name that a kind has, or nil.
func Program(name string) func(args []string) int {
	for _, k := range kinds {
		if program := k.driver.Programs[name]; program != nil {
			return program
		}
	}
	return nil
}
