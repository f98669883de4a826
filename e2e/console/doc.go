// Package console tests the web console in Chromium, against real picket processes.
//
// With PICKET_SCREENSHOTS set to a folder, the tests save what they see there.
package console
