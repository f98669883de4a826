// Package mutants shows that the tests notice when a decisive check is broken.
//
// Each mutant in testdata/*.mutants is a small edit and the tests that must fail
// with it. The edits reach the compiler through "go test -overlay" only, so no
// switch exists in the source or in any built server. The package has only tests.
//
//	= what the mutant breaks
//	in FILE [FUNCTION]
//	EDIT…
//	test PACKAGE TEST[/SUBTEST…]
//	says TEXT THAT THE FAILURE MUST CONTAIN
//
// An edit is "never CONDITION", "always CONDITION", "skip STATEMENT", or lines of
// "- OLD" followed by lines of "+ NEW". Its text must occur exactly once in the
// function, or without one in the file. The tests in slow.mutants
// run only with -all.
package mutants
