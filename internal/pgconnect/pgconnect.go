// Package pgconnect is what the ledger, the witness and the target share in talking to PostgreSQL.
package pgconnect

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Unambiguous reports whether text is a PostgreSQL URL in which no piece of the password
// could be taken for the host or the database, whose names errors do show.
func Unambiguous(text string) bool {
	scheme, rest, _ := strings.Cut(text, "://")
	at := strings.LastIndexByte(rest, '@')
	return (scheme == "postgres" || scheme == "postgresql") && (at < 0 || !strings.ContainsAny(rest[:at], "@/?#"))
}

// State returns an error's SQLSTATE, or "" if the server did not send it.
func State(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return ""
}
