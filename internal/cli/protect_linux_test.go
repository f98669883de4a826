package cli

import (
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestProtectAsksAtATerminalBeforeItRemovesASetting(t *testing.T) {
	needProcesses(t)
	db, server := testserver.Postgres(t), testserver.Picket(t, "")
	database, app := db.NewDatabase(t), db.NewRole(t)
	db.SQL(t, database, "CREATE TABLE drafts (id int PRIMARY KEY)")
	server.Expect(t, 0, "target", "add", "shop", db.URL("postgres", database))
	exempt := func() { server.Expect(t, 0, "protect", "shop", "drafts", "--scope", "drafts/{id}", "--exempt", app) }
	shown := func() string {
		out, _ := server.Expect(t, 0, "target", "show", "shop")
		return out
	}
	s := openSession(t, "PICKET_URL="+server.URL, "PICKET_TOKEN="+server.Token)
	const again = "picket protect shop drafts --scope 'drafts/{id}'"

	exempt()
	s.enter(again+"\n", "the exemption of "+app)
	s.enter("", "[y/N]")
	s.enter("\n", "nothing was changed")
	s.enter("picket protect shop drafts\n", "Protects:")
	testserver.Contains(t, shown(), app)
	s.enter(again+"\n", "[y/N]")
	s.enter("y\n", "This removed:")
	testserver.Omits(t, shown(), app)

	for _, unasked := range []string{" --yes", " </dev/null"} {
		exempt()
		s.enter(again+unasked+"\n", "This removed:")
	}
}
