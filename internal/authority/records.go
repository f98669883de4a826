package authority

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// The format covers every record's JSON. Exported fields of the record types are
// stored, so renaming one needs a new format and a migration. A ledger keeps the
// first format until it stores something that an older server would misread.
const (
	firstFormat = 1
	// familiesFormat has grants with several scopes, and supervising ones.
	familiesFormat = 2
	// undoFormat has budgets, the grants of undos, and protections with a record or marked logins, and changes to several protections.
	undoFormat = 3
	// proposalsFormat has proposals, effects with a fingerprint, gates with their permits, and notifications.
	proposalsFormat = 4
	newestFormat    = proposalsFormat
)

// The kinds of record that are loaded into memory.
const (
	kindHead   = "head"
	kindMark   = "scope"
	kindPolicy = "policy"
	kindToken  = "token"
	kindGrant  = "grant"
	kindHold   = "hold"
	kindEffect = "effect"
	kindAction = "action"
	kindTarget = "target"
	kindPool   = "pool"
	kindRate   = "rate"

	kindPermit       = "permit"
	kindGrantCalls   = "grant_calls"
	kindProposal     = "proposal"
	kindNotification = "notification"
	kindBacklog      = "backlog"
)

// The kinds of record that are only looked up.
const (
	kindHistory     = "history"
	kindEndedGrant  = "ended_grant"
	kindRequest     = "request"
	kindAttempt     = "attempt"
	kindLastAttempt = "last_attempt"
	kindHoldRequest = "hold_request"
	kindEndedEffect = "ended_effect"
	kindEndedAction = "ended_action"
	kindEndedPermit = "ended_permit"
	kindLateReport  = "late_report"
	kindRevoked     = "revoked"
)

// Record is one piece of durable state.
type Record struct {
	Kind  string
	Key   string
	Value []byte    // nil deletes it
	Ended time.Time // if set, it may be pruned once it is old
}

type recordID struct{ kind, key string }

// head is the one record that describes the installation.
type head struct {
	Version   int            `json:"version"`
	Ledger    string         `json:"ledger"`
	GrantKey  []byte         `json:"grant_key"`
	SignerKey string         `json:"signer_key"`
	PublicKey string         `json:"public_key"`
	Position  fence.Position `json:"position"`
	Seal      *wire.Seal     `json:"seal,omitempty"`
	// SealedAt is how far the ledger had come then. Tokens draw epochs under a seal too.
	SealedAt fence.Epoch `json:"sealed_at,omitempty"`
	// Known is the highest epoch that anything outside has shown.
	Known fence.Epoch `json:"known,omitempty"`
	// Forgotten is the epoch of the last admit or prune. The ledger may know
	// nothing of an earlier one, so meeting one proves no restore.
	Forgotten fence.Epoch `json:"forgotten,omitempty"`
	// Floor stands in for the epochs of scopes that were pruned or lost.
	Floor fence.Epoch `json:"floor,omitempty"`
	// WideEndings end grants whose own records still say that they are open.
	WideEndings []wideEnding `json:"cuts,omitempty"`
}

func epochKey(e fence.Epoch) string { return fmt.Sprintf("%014x", int64(e)) }

func (a *Authority) put(kind, key string, value any) {
	a.write(Record{Kind: kind, Key: key, Value: encode(value)})
}

func (a *Authority) archive(kind, key string, value any) {
	a.write(Record{Kind: kind, Key: key, Value: encode(value), Ended: a.now.Wall})
}

func (a *Authority) remove(kind, key string) { a.write(Record{Kind: kind, Key: key}) }

func (a *Authority) write(r Record) {
	a.writtenBytes += len(r.Value)
	id := recordID{r.Kind, r.Key}
	if i, ok := a.written[id]; ok {
		a.out.Records[i] = r
		return
	}
	a.written[id] = len(a.out.Records)
	a.out.Records = append(a.out.Records, r)
}

// Unreadable is the panic that aborts a step when a record cannot be read. Taking
// the record for absent could repeat a request, or seal a ledger that is current.
type Unreadable struct{ Err error }

// lookup reads a record that is not kept in memory, and reports whether there is one.
func (a *Authority) lookup(kind, key string, into any) bool {
	var value []byte
	if i, ok := a.written[recordID{kind, key}]; ok {
		value = a.out.Records[i].Value
	} else if value, _ = a.past.Get(kind, key); a.past.Err() != nil {
		panic(Unreadable{a.past.Err()})
	}
	if value == nil {
		return false
	}
	if err := json.Unmarshal(value, into); err != nil {
		panic(Unreadable{fmt.Errorf("the %s record %q is damaged: %w", kind, key, err)})
	}
	return true
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err) // inputs are validated before they reach a record
	}
	return data
}
