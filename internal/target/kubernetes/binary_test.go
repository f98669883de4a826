//go:build unix

package kubernetes

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// shell is a user at a terminal, with the picket program, a running server and kubectl.
type shell struct {
	*site
	picket *testserver.PicketServer
	env    []string
}

func newShell(t *testing.T) *shell {
	if testing.Short() {
		t.Skip("runs the picket program")
	}
	t.Parallel()
	sh := &shell{site: newSite(t), picket: testserver.Picket(t, "")}
	var token wire.Token
	sh.picket.JSON(t, &token, "token", "create", "worker", "--role", "worker")
	sh.env = append(sh.picket.Env(), "KUBECONFIG="+sh.Kubeconfig, "AGENT="+token.Token, "TOOLS="+filepath.Dir(testserver.Program(t, "kubectl")))
	return sh
}

// command prepares a script, in which shop and picket's namespace stand for this test's own.
func (sh *shell) command(script string) *exec.Cmd {
	script = strings.NewReplacer("/shop/", "/"+sh.ns+"/", "-n shop", "-n "+sh.ns, `KUBECONFIG"`, `KUBECONFIG&namespace=`+sh.own+`"`).Replace(script)
	cmd := exec.Command("sh", "-ec", `PATH="$PATH:$TOOLS"; `+script)
	cmd.Dir, cmd.Env = sh.picket.Dir, sh.env
	return cmd
}

func (sh *shell) run(script string) string {
	sh.t.Helper()
	out, err := sh.command(script).CombinedOutput()
	sh.t.Logf("$ %s\n%s", script, out)
	sh.must(err)
	return string(out)
}

// start runs a script that the test feeds and reads.
func (sh *shell) start(script string) (*testserver.Process, io.WriteCloser) {
	cmd := sh.command(script)
	stdin, feed, err := os.Pipe()
	sh.must(err)
	cmd.Stdin = stdin
	process := testserver.Run(sh.t, cmd)
	sh.t.Cleanup(func() { _, _ = feed.Close(), stdin.Close() })
	return process, feed
}

func (sh *shell) await(p *testserver.Process, text string) {
	sh.t.Helper()
	testserver.Eventually(sh.t, text, func() bool { return p.Exited() || strings.Contains(p.Output(), text) })
	if !strings.Contains(p.Output(), text) {
		sh.t.Fatalf("the output lacks %q: %s", text, p.Output())
	}
}

func (sh *shell) wantReported(code fence.Code) {
	sh.t.Helper()
	for _, e := range sh.events() {
		if e.Kind == wire.EventRejected && e.Reported && e.Code == code && e.Target == "prod" && e.Actor == "worker" {
			return
		}
	}
	sh.t.Fatalf("no reported %s in %+v", code, sh.events())
}

func (sh *shell) events() []wire.Event {
	request, err := http.NewRequestWithContext(sh.t.Context(), "GET", sh.picket.URL+"/v1/events?kind=rejected", nil)
	sh.must(err)
	request.Header.Set("Authorization", "Bearer "+sh.picket.Token)
	response, err := http.DefaultClient.Do(request)
	sh.must(err)
	defer response.Body.Close()
	var list wire.EventList
	sh.must(json.NewDecoder(response.Body).Decode(&list))
	return list.Events
}

const protectLimits = `picket target add prod "kubernetes://?kubeconfig=$KUBECONFIG"
picket protect prod configmap/shop/limits --scope infra/retention
`

func TestTheDocumentedCommands(t *testing.T) {
	sh := newShell(t)
	sh.configMap("limits")
	sh.deployment("web")
	if out := sh.run(documented(t, "agent.token")); sh.retention("limits") != "35" || !strings.Contains(out, "configmap/"+sh.ns+"/limits") {
		t.Fatalf("the retention is %s after: %s", sh.retention("limits"), out)
	}
	sh.rejects(sh.AdminToken, "limits", fence.ReceiverHeld)
	sh.run("picket resume infra --reason test\n" + documented(t, "--exempt"))

	sh.run(`PICKET_TOKEN=$AGENT picket run infra -- sh -ec '
		echo "$KUBECONFIG " > used
		kubectl create configmap limits --from-literal retention=30 --dry-run=client -o yaml | kubectl apply -f -
		kubectl label configmap limits a=b
		kubectl set image deployment/web app=app:2
		kubectl rollout restart deployment/web
		kubectl scale deployment/web --replicas 1 && exit 1
		kubectl delete deployment web'
		test ! -e "$(dirname $(cat used))"`)
	sh.wantReported(fence.OutOfScope)

	sh.run(documented(t, "picket approve"))
	var claim wire.Claim
	sh.must(json.Unmarshal([]byte(sh.run("PICKET_TOKEN=$AGENT picket claim longer-retention --json")), &claim))
	worker, _ := sh.start(`PICKET_TOKEN=$AGENT exec picket run infra/retention --wait 5m --claim ` + claim.Claim + ` -- sh -ec '
		kubectl patch configmap limits -p "{\"data\":{\"retention\":\"46\"}}" && exit 1
		kubectl patch configmap limits --type json --patch-file longer.json
		kubectl patch configmap limits -p "{\"data\":{\"retention\":\"45\"}}" && exit 1
		true'`)
	var scope wire.Scope
	testserver.Eventually(t, "the worker to wait", func() bool {
		sh.picket.JSON(t, &scope, "status", "infra/retention")
		return worker.Exited() || len(scope.Waiters) > 0
	})
	sh.run("picket activate infra/retention --reason test")
	if worker.ExitCode() != 0 || sh.retention("limits") != "45" || strings.Count(worker.Output(), "request_mismatch") != 2 {
		t.Fatalf("the retention is %s after: %s", sh.retention("limits"), worker.Output())
	}
	testserver.Eventually(t, "the action to be applied", func() bool {
		var action wire.Approval
		sh.picket.JSON(t, &action, "action", "show", "longer-retention")
		return action.State == wire.Applied
	})
}

func TestGitOpsAndTheDrillWithTheLeastRights(t *testing.T) {
	sh := newShell(t)
	sh.configMap("limits")
	sh.env = append(sh.env, "SERVER_KUBECONFIG="+sh.KubeconfigFor(t, sh.leastAccount()))
	install, remove, _ := strings.Cut(documented(t, "--print-yaml | kubectl apply"), "\n\n")
	sh.run(install)
	sh.rejects(sh.AdminToken, "limits", fence.GrantRequired)

	out := sh.run(`picket drill prod --target-url "kubernetes://?kubeconfig=$KUBECONFIG" --json 2>/dev/null`)
	var report struct {
		Passed    int
		NotRun    int `json:"not_run"`
		Leftovers []string
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil || report.Passed != 6 || report.NotRun != 1 || len(report.Leftovers) > 0 {
		t.Fatalf("%v: %s", err, out)
	}
	if left := sh.kubectl("", "get", "configmaps,roles", "-n", "default", "-o", "name"); strings.Contains(left, "picket") {
		t.Errorf("the drill left %s", left)
	}

	sh.run(remove + "picket target remove prod")
	testserver.Eventually(t, "the object to be free", func() bool { return sh.set(sh.AdminToken, "limits", "1") == nil })
}

func TestOneHoldContainsDocumentsPostgresAndKubernetes(t *testing.T) {
	sh := newShell(t)
	sh.configMap("limits")
	pg := testserver.SharedPostgres(t)
	database, login := pg.NewDatabase(t), pg.NewRole(t)
	pg.SQL(t, database, "CREATE TABLE plans (id int PRIMARY KEY, step int); INSERT INTO plans VALUES (1, 0); GRANT SELECT, UPDATE ON plans TO "+login)
	sh.env = append(sh.env, "OWNER="+pg.URL("postgres", database), "DATABASE="+pg.URL(login, database), "PSQL="+testserver.Program(t, "psql"))
	sh.run(protectLimits + `picket target add db "$OWNER"; picket protect db public.plans --scope 'infra/plans/{id}'`)

	worker, steps := sh.start(`PICKET_TOKEN=$AGENT exec picket run infra --ttl 1h -- sh -c 'while read step; do
		echo $step | picket doc put infra/notes
		$PSQL -Xq "$DATABASE" -c "UPDATE plans SET step = $step"
		kubectl patch configmap limits -p "{\"data\":{\"retention\":\"$step\"}}"
		echo "tried $step"
	done'`)
	step := func(n string) {
		_, err := io.WriteString(steps, n+"\n")
		sh.must(err)
		sh.await(worker, "tried "+n)
		got := strings.TrimSpace(sh.run("picket doc get infra/notes")) + pg.SQL(t, database, "SELECT step FROM plans") + sh.retention("limits")
		if got != "111" {
			t.Fatalf("after step %s the three receivers have %s: %s", n, got, worker.Output())
		}
	}
	step("1")
	sh.must(worker.Signal(syscall.SIGSTOP)) // picket run cannot stop its command, which goes on
	var hold wire.Hold
	sh.picket.JSON(t, &hold, "hold", "infra", "--reason", "test", "--wait", "1m")
	if hold.Containment != wire.Full || len(hold.Targets) != 3 {
		t.Fatalf("the hold is %+v", hold)
	}
	step("2")
	sh.must(steps.Close())
	sh.must(worker.Signal(syscall.SIGCONT))
	// The three receivers name the hold, and then picket run does.
	if code := worker.ExitCode(); code != 77 || strings.Count(worker.Output(), string(fence.ReceiverHeld)) < 4 {
		t.Fatalf("picket run exited with %d: %s", code, worker.Output())
	}
	sh.wantReported(fence.ReceiverHeld)
}

func TestTheExampleStopsAtAHold(t *testing.T) {
	sh := newShell(t)
	sh.configMap("limits")
	sh.run(protectLimits)
	example := filepath.Join(t.TempDir(), "example")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", example, "../../../examples/kubernetes").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	worker, values := sh.start("PICKET_TOKEN=$AGENT exec " + example + " infra/retention limits retention")
	_, _ = io.WriteString(values, "32\n")
	sh.await(worker, "set retention to 32")
	sh.run("picket hold infra --reason test --wait 1m")
	_, _ = io.WriteString(values, "33\n")
	sh.await(worker, "picket: receiver_held")
	if worker.ExitCode() != 1 || sh.retention("limits") != "32" {
		t.Fatalf("the retention is %s after: %s", sh.retention("limits"), worker.Output())
	}
	sh.wantReported(fence.ReceiverHeld)
}
