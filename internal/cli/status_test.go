package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

func printed(draw func(*printer)) string {
	var out strings.Builder
	draw(&printer{w: &out})
	return out.String()
}

func TestALargeFamilyIsFoldedAndAnOrphanStandsAlone(t *testing.T) {
	state := wire.Scope{Scope: "fleet", Holder: &wire.Holder{Scope: "fleet", Epoch: 2, Supervise: true}, Truncated: true}
	state.Beneath = []wire.Holder{{Scope: "fleet/\x1b[2J", Epoch: 3, Parent: 1, Also: fence.ScopesOf("a\u202e", "b", "c", "d", "e")}}
	for i := range wire.MaxListed - 1 {
		state.Beneath = append(state.Beneath, wire.Holder{Scope: fence.Scope(fmt.Sprint("fleet/", i)), Epoch: fence.Epoch(10 + i), Parent: 2})
	}
	text := printed(func(p *printer) { printGrants(p, state) })
	for _, want := range []string{
		"\n├─ fleet/19 ", "\n└─ (at least 179 more)\n", "picket status fleet --list --state open",
		"\nfleet/\\x1b[2J ", `child of epoch 1; also a\u202e, b, c and 2 more`,
	} {
		if !strings.Contains(text, want) || strings.Count(text, "\n") > 30 {
			t.Fatalf("want %q within 30 lines:\n%s", want, text)
		}
	}
}

func TestATargetSaysHowToUpgradeItsFence(t *testing.T) {
	target := wire.Target{Name: "shop"}
	if text := printed(func(p *printer) { printTarget(p, target) }); strings.Contains(text, "older fence") {
		t.Error(text)
	}
	target.Upgrade = "apply the SQL"
	if text := printed(func(p *printer) { printTarget(p, target) }); !strings.Contains(text, "a budget: apply the SQL") {
		t.Error(text)
	}
}
