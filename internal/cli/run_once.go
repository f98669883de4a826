package cli

import (
	"context"
	"encoding/json"

	"github.com/picket/picket"
	"github.com/picket/picket/wire"
)

// onceResult is the result of the effect that --once records.
type onceResult struct {
	ExitCode int `json:"exit_code"`
}

// runOnce records the command as an effect with the given key. If that effect
// is done it does not call run, and returns the exit code that was recorded.
func (a *app) runOnce(ctx context.Context, client *picket.Client, g runGrant, key string, run func() (int, error)) (int, error) {
	effect, err := client.BeginEffect(ctx, wire.EffectRequest{Scope: string(g.terms.Scope), Grant: g.lease.Grant(), Key: key, Description: "The command of picket run --once"})
	if err != nil {
		return 0, err
	}
	if effect.State != wire.Open {
		var earlier onceResult
		_ = json.Unmarshal(effect.Result, &earlier) // an operator may have resolved it with any result, or none
		if earlier.ExitCode != 0 && uint8(earlier.ExitCode) == 0 {
			earlier.ExitCode = exitError // Unix keeps the low byte, which would pass for success
		}
		a.note("picket: %s already ran %s for %s, at %s, with exit code %d", effect.Executor, g.terms.Scope, key, stamp(effect.BeganAt), earlier.ExitCode)
		return earlier.ExitCode, nil
	}

	code, runErr := run()
	report := wire.FinishRequest{Grant: g.lease.Grant(), Outcome: wire.Unknown}
	switch {
	case runErr == nil && g.lease.Err() == nil:
		report.Outcome = wire.Done
		report.Result, _ = json.Marshal(onceResult{code})
	case runErr != nil && !effect.Carried: // it never started, and no earlier run may have
		report.Outcome = wire.Failed
	}
	// An effect that is not reported becomes unknown when the grant ends.
	if _, err := client.FinishEffect(ctx, effect.ID, report); err != nil && report.Outcome == wire.Done {
		a.note("picket: the command exited with %d, but that may not be recorded; see: picket effect show %s", code, effect.ID)
		return code, err
	}
	return code, runErr
}
