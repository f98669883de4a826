// Package e2e tests the picket program from outside, as real processes on real servers.
package e2e
