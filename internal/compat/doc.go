// Package compat tests the two promises made for each release: a program written
// against it keeps working, and what it stored opens whole.
//
// Each folder in testdata is one release, or a commit that wrote a format that no
// release does. TestRecord wrote it from that commit's source and by running its
// binary, and it is never edited afterwards:
//
//	api/            the exported declarations of each public Go package
//	routes.txt      each route, parameter and field in the OpenAPI document
//	commands.txt    each command and flag
//	folder/         a SQLite ledger whose server was killed, a file witness, a SQLite target
//	shared/         a PostgreSQL ledger, an etcd witness, a PostgreSQL target
//	cluster/        a SQLite ledger, a PostgreSQL witness, a Kubernetes target
//	repository/     a SQLite ledger, a file witness, a Git target with its hook
//
// The tokens, grants and keys in those files belong to scratch installations,
// which ended with the recording.
package compat
