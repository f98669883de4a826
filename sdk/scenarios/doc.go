// Package scenarios holds the stories that every client of Picket must pass, as
// YAML, and the tests that play them against the real binary.
//
// A step is played either by the driver (an operator's act, a fault in the proxy
// before the server) or by a runner, which makes one call with its language's
// client and reports the result. The driver does all the judging. It also starts
// the servers for the SDKs' own suites and for the examples.
//
// go test plays the stories in Go; make -C sdk test runs everything.
package scenarios
