// Package backends lists the kinds of target, and the ledgers and witnesses that
// are not a local file. Only the command imports it, so that pickettest and most
// tests link neither the Kubernetes nor the etcd client.
package backends

import (
	"github.com/picket/picket/internal/daemon"
	pgledger "github.com/picket/picket/internal/ledger/postgres"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/internal/witness/etcd"
	pgwitness "github.com/picket/picket/internal/witness/postgres"
)

// All returns everything that the picket command supports.
func All() daemon.Backends {
	shared := daemon.LedgerBackend{Create: pgledger.Create, Open: pgledger.Open, Exists: pgledger.Exists, Remove: pgledger.Remove}
	return daemon.Backends{
		Ledgers: map[string]daemon.LedgerBackend{"postgres": shared, "postgresql": shared},
		Witnesses: map[string]func(string) (witness.Witness, error){
			"etcd":       etcd.Open,
			"postgres":   pgwitness.Open,
			"postgresql": pgwitness.Open,
		},
		Drivers: Drivers(),
	}
}
