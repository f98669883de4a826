package notify_test

import (
	"testing"

	"github.com/picket/picket/internal/notify"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// The last event of a storm may be only counted, and a receiver reads the event of any message that has a kind for its type.
func TestAMessageThatOnlyCountsItsEventIsFolded(t *testing.T) {
	typeOf := func(kind string, events ...wire.Event) string {
		return notify.Compose("ledger", "", map[string]int64{kind: 1}, events).Type
	}
	testserver.Equal(t, "an event that is counted", typeOf(wire.EventProposed), wire.MessageFolded)
	testserver.Equal(t, "one that is listed", typeOf(wire.EventProposed, wire.Event{Kind: wire.EventProposed}), wire.EventProposed)
	testserver.Equal(t, "a test", typeOf(wire.MessageTest), wire.MessageTest)
}
