package git

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/git/gittest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

var (
	oldest     = flag.Bool("oldest", false, "use Debian's git, the oldest that is supported, in place of a current one")
	everywhere = flag.Bool("everywhere", false, "run each test over every transport, with and without the hook")
)

var (
	site    *gittest.Site
	siteErr error
)

func TestMain(m *testing.M) {
	// The scripts and the hook call this binary as they would picket.
	if len(os.Args) > 1 && Driver.Programs[os.Args[1]] != nil {
		os.Exit(Driver.Programs[os.Args[1]](os.Args[2:]))
	}
	flag.Parse()
	git := "/usr/bin/git"
	if !*oldest {
		git, siteErr = testserver.Find("git")
	}
	if siteErr == nil {
		site, siteErr = gittest.NewSite(git)
	}
	if siteErr == nil {
		for _, v := range site.Env { // the driver's git has this process's environment
			name, value, _ := strings.Cut(v, "=")
			_ = os.Setenv(name, value)
		}
		defer site.Close()
	}
	m.Run()
}

var must = testserver.Check

func ok[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		must(t, err)
		return value
	}
}

// way is a transport, and with "+hook" says that the hook is installed.
type way string

func (w way) transport() string { return strings.TrimSuffix(string(w), "+hook") }
func (w way) hooked() bool      { return strings.HasSuffix(string(w), "+hook") }

var (
	withoutHook = []way{"file", "http", "ssh"}
	withHook    = []way{"file+hook", "http+hook", "ssh+hook"}
	allWays     = append(withoutHook[:3:3], withHook...)
)

// over runs a test in some ways, or with -everywhere in all that it can be run in.
func over(t *testing.T, all []way, usual string, test func(*testing.T, way)) {
	t.Parallel()
	for _, w := range all {
		if *everywhere || strings.Contains(" "+usual+" ", " "+string(w)+" ") {
			t.Run(string(w), func(t *testing.T) {
				t.Parallel()
				test(t, w)
			})
		}
	}
}

func newRepo(t *testing.T, w way, options ...string) *gittest.Repo {
	t.Helper()
	must(t, siteErr)
	r := site.Repo(t, w.transport(), options...)
	if w.hooked() {
		r.Enforce(t, ok(hookScript(nil))(t))
	}
	return r
}

// tip returns a ref's id in the repository, or nothing.
func tip(t *testing.T, r *gittest.Repo, ref string) string {
	t.Helper()
	return r.Git(t, "for-each-ref", "--format=%(objectname)", ref)
}

// clone is a worker's repository, with the remote origin.
type clone struct {
	t   *testing.T
	dir string
	env []string
}

func newClone(t *testing.T, r *gittest.Repo, options ...string) clone {
	c := clone{t, t.TempDir(), os.Environ()}
	c.sh(`git init -q --template= ` + strings.Join(options, " ") + ` && git remote add origin ` + quote(r.URL("alice")))
	return c
}

// under returns the clone as a command under a grant has it.
func (c clone) under(grant fence.Grant, credentials ...wire.Credential) clone {
	c.t.Helper()
	var s setting
	s.add(credentials...)
	env, _, err := withHelper(c.t.Context(), runner.Setenv(os.Environ(), picket.EnvGrant, string(grant)), s)
	must(c.t, err)
	c.env = env
	return c
}

func (c clone) command(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = c.dir, c.env
	return cmd
}

func (c clone) sh(script string) string {
	c.t.Helper()
	return strings.TrimSpace(testserver.Output(c.t, c.command(script)))
}

// try returns a rejection with its code.
func (c clone) try(script string) error {
	out, err := c.command(script).CombinedOutput()
	return outcome(string(out), err)
}

func outcome(out string, err error) error {
	if err == nil {
		return nil
	}
	if _, rest, found := strings.Cut(out, "[remote rejected]"); found {
		_, rest, _ = strings.Cut(rest, "(")
		if code, _, _ := strings.Cut(rest, ")"); !strings.Contains(code, " ") {
			return fence.Errorf(fence.Code(code), "%s", out)
		}
	}
	return fmt.Errorf("%w: %s", err, out)
}

// commit adds a commit, and returns its id.
func (c clone) commit() string {
	c.t.Helper()
	return c.sh(`git commit -q --allow-empty -m ` + rand.Text() + ` && git rev-parse HEAD`)
}

// stage is a real server with a repository as its target repo, in which agent/* has the scopes app/{branch}.
type stage struct {
	*gittest.Repo
	t      *testing.T
	server *daemontest.Server
	admin  *picket.Client
	clone  clone
}

func newStage(t *testing.T, w way, options ...string) *stage {
	s := &stage{Repo: newRepo(t, w, options...), t: t, server: daemontest.Start(t, daemontest.Options{Drivers: []target.Driver{Driver}})}
	s.admin, s.clone = s.server.Client(), newClone(t, s.Repo, options...)
	s.add("1h")
	ok(s.admin.Protect(t.Context(), "repo", wire.ProtectRequest{Resource: "refs/heads/agent/*", Scope: "app/{branch}"}))(t)
	return s
}

func (s *stage) add(poll string) {
	s.t.Helper()
	ok(s.admin.AddTarget(s.t.Context(), wire.TargetRequest{Name: "repo", TargetSource: wire.TargetSource{URL: s.Target() + "?poll=" + poll}}))(s.t)
}

// agent is a clone under a grant.
type agent struct {
	clone
	wire.Lease
	client *picket.Client
}

func (s *stage) acquire(name, scope string) agent {
	s.t.Helper()
	a := agent{client: s.server.Worker(name)}
	a.Lease = ok(a.client.AcquireGrant(s.t.Context(), wire.AcquireRequest{Scope: scope, TTLMs: 3_600_000, WaitMs: 60_000}))(s.t)
	issued := ok(a.client.Credentials(s.t.Context(), wire.GrantRequest{Scope: scope, Grant: a.Grant}))(s.t)
	a.clone = s.clone.under(a.Grant, issued.Credentials...)
	return a
}

func (a agent) release() {
	a.t.Helper()
	ok(a.client.Release(a.t.Context(), wire.GrantRequest{Scope: string(a.Scope), Grant: a.Grant}))(a.t)
}

// hold returns once the hold is full.
func (s *stage) hold(scope string) wire.Hold {
	s.t.Helper()
	hold := ok(s.admin.Hold(s.t.Context(), wire.HoldRequest{Scope: scope, Reason: "test", WaitMs: new(int64(60_000))}))(s.t)
	testserver.Equal(s.t, "the containment", hold.Containment, wire.Full)
	return hold
}

func (s *stage) resume(scope string) {
	s.t.Helper()
	epoch := ok(s.admin.Scope(s.t.Context(), scope))(s.t).Epoch
	ok(s.admin.Resume(s.t.Context(), wire.ResumeRequest{Scope: scope, ExpectEpoch: &epoch, Reason: "test"}))(s.t)
}

func (s *stage) tip(branch string) string { return tip(s.t, s.Repo, branchRefs+branch) }

// The places at which a gate stops a push.
const (
	inUpload   = "upload"
	inHook     = "pre-receive"
	refsLocked = "reference-transaction"
)

// gate stops one push at the host.
type gate struct {
	t    *testing.T
	dir  string
	repo *gittest.Repo
}

func newGate(t *testing.T, r *gittest.Repo) gate {
	g := gate{t, t.TempDir(), r}
	testserver.Output(t, exec.Command("mkfifo", filepath.Join(g.dir, "go")))
	// The file named after a place has text that the push must contain.
	stop := func(place, input string) string {
		return fmt.Sprintf(`if [ -e %[1]s/%[2]s ] && read -r want <%[1]s/%[2]s && case %[3]s in *"$want"*) true ;; *) false ;; esac && rm %[1]s/%[2]s; then
	: >%[1]s/arrived; read -r _ <%[1]s/go
fi
`, quote(g.dir), place, input)
	}
	const readAll = "all=; while read -r line; do all=\"$all $line\"; done\n"
	r.Hook(t, inHook, "#!/bin/sh\n"+readAll+stop(inHook, "$all")+"exit 0\n")
	r.Hook(t, refsLocked, "#!/bin/sh\n"+readAll+"[ $1 = prepared ] || exit 0\n"+stop(refsLocked, "$all")+"exit 0\n")
	r.Hook(t, "slow-receive-pack", "#!/bin/sh\n{ dd bs=1 count=200 2>/dev/null\n"+stop(inUpload, branchRefs)+"cat; } | git receive-pack \"$@\"\n")
	r.DuringUpload(func(start string) {
		if exists(filepath.Join(g.dir, inUpload)) && strings.Contains(start, branchRefs) {
			_ = exec.Command("sh", "-c", stop(inUpload, branchRefs)).Run()
		}
	})
	return g
}

// arm makes the next push that names some text stop at a place.
func (g gate) arm(place, text string) {
	must(g.t, os.WriteFile(filepath.Join(g.dir, place), []byte(text+"\n"), 0o600))
}

func (g gate) arrived() bool { return os.Remove(filepath.Join(g.dir, "arrived")) == nil }

func (g gate) open() { must(g.t, os.WriteFile(filepath.Join(g.dir, "go"), []byte("\n"), 0o600)) }

// pause starts git push with some arguments, and returns once that has stopped at a place.
func (g gate) pause(c clone, place, args string) (finish func() error) {
	g.t.Helper()
	if place == inUpload && g.repo.Transport != gittest.HTTP {
		args = "--receive-pack=" + quote(filepath.Join(g.repo.Dir, "hooks", "slow-receive-pack")) + " " + args
	}
	g.arm(place, branchRefs)
	p := testserver.Run(g.t, c.command("git push "+args))
	must(g.t, p.Await(g.arrived))
	finish = sync.OnceValue(func() error {
		if g.open(); p.ExitCode() == 0 {
			return nil
		}
		return outcome(p.Output(), fmt.Errorf("exit code %d", p.ExitCode()))
	})
	g.t.Cleanup(func() { _ = finish() })
	return finish
}

// keyed is the driver as a server has it.
var keyed = func() target.Driver {
	d := Driver
	d.Open = func(url string) (target.Target, error) {
		r, err := open(url)
		if err == nil {
			r.UseKey("the server's key")
		}
		return r, err
	}
	return d
}()

// driven is a repository that the test drives itself, in the authority's place.
type driven struct {
	*gittest.Repo
	target.Target
	t     *testing.T
	last  target.Report
	clone clone
}

func newDriven(t *testing.T, w way, options ...string) *driven {
	d := &driven{Repo: newRepo(t, w, options...), t: t}
	d.Target, d.clone = ok(keyed.Open(d.Repo.Target()))(t), newClone(t, d.Repo, options...)
	must(t, d.Setup(t.Context(), target.Owner{Ledger: "0123456789abcdef", Name: "repo"}))
	must(t, d.Protect(t.Context(), ok(d.Plan(t.Context(), wire.Protection{Resource: "agent/*", Scope: "app/{branch}"}))(t)))
	d.observe()
	must(t, d.install(target.Batch{Unseal: true, Reset: true}))
	return d
}

func (d *driven) observe() target.Report {
	d.t.Helper()
	d.last = ok(d.Observe(d.t.Context(), target.Watch{}))(d.t)
	return d.last
}

func (d *driven) install(b target.Batch) error {
	b.From, b.Boot, b.To = d.last.Position, d.last.Boot, fence.Position{Epoch: d.last.Position.Epoch + 1, Hash: rand.Text()}
	report, err := d.Install(d.t.Context(), b)
	if err == nil {
		d.last = report
	}
	return err
}

func mint(epoch fence.Epoch, scope fence.Scope) (fence.Grant, fence.Entry) {
	grant := fence.NewGrant(epoch, rand.Text())
	return grant, fence.Entry{Epoch: epoch, SecretHash: grant.SecretHash(), Scope: scope, Executor: "agent"}
}

func (d *driven) open(epoch fence.Epoch, scope fence.Scope) clone {
	d.t.Helper()
	grant, entry := mint(epoch, scope)
	must(d.t, d.install(target.Batch{Open: []fence.Entry{entry}}))
	return d.clone.under(grant, ok(d.Target.(target.Issuer).Credential(d.t.Context(), entry))(d.t))
}

func (d *driven) close(epoch fence.Epoch) error {
	return d.install(target.Batch{Close: []fence.Epoch{epoch}})
}
