//go:build unix

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// page is the commands of a page of the manual that have not been run yet.
type page struct {
	*site
	commands []string
}

// follow fails the test if it ends before the page does.
func (s *site) follow(name string) *page {
	p := &page{site: s}
	for line := range strings.Lines(strings.Join(testserver.Blocks(s.t, "../docs/"+name, "sh"), "")) {
		p.commands = append(p.commands, strings.TrimSpace(line))
	}
	s.t.Cleanup(func() {
		if len(p.commands) > 0 && !s.t.Failed() {
			s.t.Errorf("%s has commands that were not run: %q", name, p.commands)
		}
	})
	return p
}

// next returns the page's next command, which must start with prefix.
func (p *page) next(prefix string) *exec.Cmd {
	p.t.Helper()
	if len(p.commands) == 0 || !strings.HasPrefix(p.commands[0], prefix) {
		p.t.Fatalf("want %q next; the page has %q", prefix, p.commands)
	}
	cmd := exec.Command("sh", "-uc", "exec "+p.commands[0])
	p.commands = p.commands[1:]
	cmd.Dir, cmd.Env = p.Dir, append(p.Env(), "DATA="+p.Data, "WITNESS="+p.Witness, "LISTEN="+p.Addr)
	return cmd
}

// run runs the next commands, one for each prefix, and returns what the last one printed.
func (p *page) run(prefixes ...string) (out string) {
	p.t.Helper()
	for _, prefix := range prefixes {
		out = testserver.Output(p.t, p.next(prefix))
	}
	return out
}

func TestTheRestoreRunbook(t *testing.T) {
	slow(t)
	for kind, start := range witnesses {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			followRunbook(newSite(t, start(t).location))
		})
	}
}

func followRunbook(s *site) {
	t, p := s.t, s.follow("recovery.md")
	former := createToken(t, s.PicketServer, "former-agent", "worker")
	old, other := s.acquire("drafts/17"), s.acquire("drafts/18")
	s.whileWriting(other, func() { p.run("picket backup") })

	s.want("a write after the backup", s.write(old), nil)
	s.Expect(t, 0, "token", "revoke", "former-agent")
	s.hold(other)
	issued := s.hold(old).Epoch

	s.Stop(t)
	p.run("mv", "mkdir", "cp")
	s.StartCommand(t, p.next("picket serve"))
	s.sealed(wire.SealWitnessAhead, old)
	testserver.Contains(t, p.run("picket status"), wire.SealWitnessAhead)
	if d, err := s.worker.Document(t.Context(), "drafts/17", 0); err != nil || d.Revision != 1 {
		t.Errorf("the backup has revision %d, %v", d.Revision, err)
	}
	testserver.Contains(t, p.run("picket admit"), "Lost:", "former-agent")
	s.want("writing after the admit", s.write(old), fence.ReceiverHeld)
	p.run("picket token revoke", "picket hold", "picket resume")
	s.reopened(old, issued)
	s.want("writing under the repeated hold", s.write(other), fence.ReceiverHeld)
	_, err := s.client(former.Token).Whoami(t.Context())
	s.want("the revoked token", err, fence.Unauthenticated)
	s.exportAndVerify()

	s.Stop(t)
	testserver.Contains(t, p.run("picket token create"), "rescue")
}

// whileWriting runs fn beside a stream of writes, all of which must succeed.
func (s *site) whileWriting(lease wire.Lease, fn func()) {
	ctx, stop := context.WithCancel(s.t.Context())
	done := make(chan error)
	go func() {
		err := s.write(lease)
		for err == nil && ctx.Err() == nil {
			err = s.write(lease)
		}
		done <- err
	}()
	defer func() { s.want("writing meanwhile", <-done, nil) }()
	defer stop()
	fn()
}

func TestTheEvidencePage(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	p := s.follow("evidence.md")
	s.acquire("drafts/18")
	s.hold(s.acquire("drafts/17"))
	s.witnessed()
	testserver.Contains(t, p.run("picket evidence key", "picket evidence checkpoint", "picket evidence export", "picket evidence verify"),
		"events 1 to", "The witness saw")
	s.acquire("orders/1")
	s.witnessed()
	testserver.Contains(t, p.run("picket evidence verify"), "later event")
	testserver.Contains(t, p.run("picket evidence export", "picket evidence verify"), "cannot show", "drafts/17", "agent-a")
	testserver.Contains(t, p.run("picket prune", "picket evidence export", "picket evidence verify"), "were pruned", "The witness saw")
}

// The README's commands run as they stand, with the tokens that init saved, but for the database's address and logins.
func TestTheReadme(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	testserver.Check(t, s.Process.AwaitOutput("is serving"))
	db := testserver.SharedPostgres(t)
	owner, worker, app := db.NewRole(t, "IN ROLE pg_signal_backend"), db.NewRole(t), db.NewRole(t)
	database := db.NewDatabase(t, "OWNER "+owner)
	db.SQL(t, database, "SET ROLE "+owner+"; CREATE TABLE drafts (id int PRIMARY KEY, quantity int); "+
		"INSERT INTO drafts VALUES (17, 0); GRANT SELECT, UPDATE ON drafts TO "+worker)
	script := strings.Join(testserver.Blocks(t, "../README.md", "sh")[1:], "") // the first runs the demo and these tests
	cmd := exec.Command("sh", "-euc", "unset PICKET_TOKEN\n"+strings.NewReplacer("postgres://owner@localhost/shop", "'"+db.URL(owner, database)+"'",
		"webapp", app, "psql shop", testserver.Program(t, "psql")+" '"+db.URL(worker, database)+"'").Replace(script))
	cmd.Dir, cmd.Env = s.Dir, s.Env()
	testserver.Contains(t, testserver.Output(t, cmd), "applied: drafts/17", "Orders look wrong", "UPDATE 1")
}

// The tutorial's commands run in one shell, as they stand but for the ports. They
// must print the lines of its text blocks, in order; there … stands for anything.
func TestTheTutorial(t *testing.T) {
	slow(t)
	const tutorial = "../docs/tutorial.md"
	address := fmt.Sprint("127.0.0.1:", testserver.FreePort(t))
	script := strings.NewReplacer("5544", fmt.Sprint(testserver.FreePort(t)), "picket serve", "picket serve --listen "+address).
		Replace(strings.Join(testserver.Blocks(t, tutorial, "sh")[1:], "")) // the first installs picket

	// PostgreSQL refuses to run as root, so the shell borrows the shared server's account and folder.
	db := testserver.SharedPostgres(t)
	program, err := os.ReadFile(testserver.PicketBinary(t))
	testserver.Check(t, err)
	testserver.Check(t, os.WriteFile(filepath.Join(db.Dir, "picket"), program, 0o755))
	t.Cleanup(func() { _ = db.Command("pg_ctl", "-D", "picket-tutorial/pg", "stop").Run() })
	out, err := db.Command("sh", "-euc", "export PATH=$PWD:$PATH PICKET_URL=http://"+address+"; trap 'kill $! || :' EXIT\n"+script).CombinedOutput()

	want := regexp.QuoteMeta(strings.TrimSpace(strings.Join(testserver.Blocks(t, tutorial, "text"), "")))
	want = strings.NewReplacer("…", ".*", "\n", "$(?s:.*)^").Replace(want)
	if err != nil || !regexp.MustCompile("(?m)^"+want+"$").Match(out) {
		t.Fatalf("the tutorial failed (%v), or does not show what it prints:\n%s", err, out)
	}
}
