// Package targettest is the one suite that every target driver must pass.
//
// It plays the authority against a real system and judges each step by what a
// worker can then write and read back. Every test of a rejection also shows a
// permitted write. What a driver cannot do is skipped by name, never passed.
package targettest

import (
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Initial is the value of a resource that nobody has written to.
const Initial = "initial"

// Harness is one fresh system with no fence in it. The suite asks for a new one
// for each test. A nil function or false trait skips the tests that need it.
type Harness struct {
	Driver target.Driver
	URL    string

	// Create makes a table or object that holds one value, [Initial], and returns
	// a protection (not yet planned) under which that value has exactly this
	// scope. Name is a short lower-case word, different for each call.
	Create func(t *testing.T, name string, scope fence.Scope) wire.Protection
	// Write stores a value as a worker would. A rejection carries its
	// [fence.Code]. It returns false if a receipt made it skip the write.
	Write func(t *testing.T, w Write) (applied bool, err error)
	// Read returns the resource's value.
	Read func(t *testing.T, r Resource) string

	// Restart makes the target seal itself, with its state intact.
	Restart func(t *testing.T)
	// Backup copies the system, and returns a function that puts the copy back
	// in a way that the target can tell.
	Backup func(t *testing.T) (restore func())
	// Break removes or disables a protection behind the driver's back.
	Break func(t *testing.T, r Resource)
	// Pause starts a write and stops it after the check, before the commit.
	// Finish tries to commit it.
	Pause func(t *testing.T, w Write) (finish func() error)
	// Request returns an approvable request that changes the resource from
	// [Initial] to value. Write is then given it to send.
	Request func(t *testing.T, r Resource, value string) fence.Request

	// Logins, if set, are two identities that may write to every resource. Write
	// uses the first unless told otherwise.
	Logins [2]string
	// Secrets is true if the target checks a grant's secret.
	Secrets bool
	// Clock is true if the target checks a grant's lifetime.
	Clock bool
	// Receipts is true if Write honours a key.
	Receipts bool
	// Observe is true if the target has an observe mode.
	Observe bool
	// Rejections is true if the target reports the writes that it refused.
	Rejections bool
	// Codes lists, for a code that the target cannot always tell, the codes that
	// it may give in its place.
	Codes map[fence.Code][]fence.Code
}

// Resource is a table or object made by [Harness.Create].
type Resource struct {
	Name  string
	Scope fence.Scope
	// Protection is as Plan returned it.
	Protection wire.Protection
}

// Write is one attempt by a worker.
type Write struct {
	Resource Resource
	Value    string
	// Grant is empty for a write by someone who may write there and has no grant.
	Grant fence.Grant
	// Credential is set where the target is a [target.Issuer]. It was issued
	// while the grant was open.
	Credential *wire.Credential
	Login      string
	Key        string
	// Request, if set, is sent in place of Value.
	Request *fence.Request
}

// Run runs the suite. Fresh registers its own clean-up with the test.
func Run(t *testing.T, fresh func(t *testing.T) Harness) {
	for _, test := range []struct {
		name string
		run  func(*world)
	}{
		{"Setup", testSetup},
		{"AnotherOwner", testAnotherOwner},
		{"Handover", testHandover},
		{"CompareAndSwap", testCompareAndSwap},
		{"RacingInstalls", testRacingInstalls},
		{"LateAndRepeatedInstalls", testLateInstalls},
		{"Reset", testReset},
		{"Holds", testHolds},
		{"Seal", testSeal},
		{"Restart", testRestart},
		{"Restore", testRestore},
		{"Scopes", testScopes},
		{"SeveralScopes", testSeveralScopes},
		{"Secrets", testSecrets},
		{"Lifetime", testLifetime},
		{"Logins", testLogins},
		{"PausedWrite", testPausedWrite},
		{"Receipts", testReceipts},
		{"ReceiptsUnderEachScope", testReceiptsUnderEachScope},
		{"ApprovedRequest", testApprovedRequest},
		{"Protect", testProtect},
		{"ObserveMode", testObserveMode},
		{"Obstacles", testObstacles},
		{"Rejections", testRejections},
		{"Uninstall", testUninstall},
		{"SecondScopeSecrets", inSecondScope(testSecrets)},
		{"SecondScopeLifetime", inSecondScope(testLifetime)},
		{"SecondScopeLogins", inSecondScope(testLogins)},
		{"SecondScopePausedWrite", inSecondScope(testPausedWrite)},
		{"SecondScopeRestart", inSecondScope(testRestart)},
		{"SecondScopeRestore", inSecondScope(testRestore)},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newWorld(t, fresh(t))) })
	}
}
