package scenarios

import (
	"database/sql"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/sqlitefence"
	"github.com/picket/picket/wire"
)

// manual returns the blocks in one language of some pages in docs.
func manual(t *testing.T, language string, pages ...string) (code []string) {
	for _, page := range pages {
		code = append(code, blocks(t, inRepository(t, "docs/"+page), language)...)
	}
	return code
}

// runOperatorExample has the example undo what the manual's first example wrote.
func (r *rig) runOperatorExample(t *testing.T, cmd *exec.Cmd) {
	cmd.Env = append(cmd.Env, "PICKET_TOKEN="+r.tokens["admin"])
	printed := succeed(t, cmd)
	got, err := getDocument(t.Context(), r.admin, "drafts/17")
	must(t, err)
	state, err := r.admin.Scope(t.Context(), "drafts")
	must(t, err)
	if !strings.Contains(printed, "a insert drafts/17") || got["found"] != false || state.State != wire.Vacant {
		t.Fatalf("the example left drafts %s with %v, and printed:\n%s", state.State, got, printed)
	}
}

// runSQLiteExample runs Python's example twice, and then makes the same change from Go. Only the first applies it.
func (r *rig) runSQLiteExample(t *testing.T, cmd *exec.Cmd) {
	ctx, path := t.Context(), filepath.Join(cmd.Dir, "shop.db")
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)")
	must(t, err)
	defer db.Close()
	_, err = db.ExecContext(ctx, "CREATE TABLE drafts (id INTEGER PRIMARY KEY, n INTEGER); INSERT INTO drafts VALUES (17, 30)")
	must(t, err)
	r.protect(t, "file", "sqlite:"+path, wire.ProtectRequest{Resource: "drafts", Scope: "drafts/{id}"})
	for range 2 {
		succeed(t, command(cmd.Dir, cmd.Env, cmd.Path, cmd.Args[1:]...))
	}

	worker, err := picket.New(picket.Config{URLs: []string{r.url}, Token: r.tokens["b"]})
	must(t, err)
	defer worker.Close()
	granted, err := worker.AcquireGrant(ctx, wire.AcquireRequest{Scope: "drafts/17", TTLMs: 600000, WaitMs: 60000})
	must(t, err)
	change := sqlitefence.Write{Grant: granted.Grant, Scope: "drafts/17", Key: "restock-week-12", Payload: "+10"}
	applied, err := sqlitefence.Do(ctx, db, change, func(*sql.Tx) error { return nil })
	must(t, err)
	var n int
	must(t, db.QueryRowContext(ctx, "SELECT n FROM drafts").Scan(&n))
	if applied || n != 40 {
		t.Fatalf("n is %d, and Go applied the change again: %v", n, applied)
	}
}

func (r *rig) protect(t *testing.T, name, url string, protection wire.ProtectRequest) {
	_, err := r.admin.AddTarget(t.Context(), wire.TargetRequest{Name: name, TargetSource: wire.TargetSource{URL: url}})
	must(t, err)
	_, err = r.admin.Protect(t.Context(), name, protection)
	must(t, err)
}

// After its example, each language writes as the cluster's administrator, who has no grant.
const (
	deniedInPython = `
assert credential.token.reveal() not in repr(credential)
import os
admin = credential.kubeconfig() | {"users": [{"name": "prod", "user": {"token": os.environ["ADMIN_TOKEN"]}}]}
try:
    client.CoreV1Api(config.new_client_from_config_dict(admin)).delete_namespaced_config_map("limits", "shop")
except client.ApiException as error:
    print(picket.stop_reason(error).code)
`
	deniedInNode = `
import { stopReason } from "picket-client";
const admin = new KubeConfig();
admin.loadFromDefault();
const denied = admin.makeApiClient(CoreV1Api).deleteNamespacedConfigMap({ name: "limits", namespace: "shop" });
console.log(stopReason(await denied.catch((error) => error)).code);
`
)

func TestKubernetesExamples(t *testing.T) {
	t.Parallel()
	python, node, dir := sdkProgram(t, "python3"), sdkProgram(t, "node"), t.TempDir()
	r, cluster := startRig(t), testserver.Kubernetes(t)
	const configMaps = "/api/v1/namespaces/shop/configmaps"
	cluster.Admin(t, http.MethodPost, "/api/v1/namespaces", `{metadata: {name: shop}}`)
	cluster.Admin(t, http.MethodPost, configMaps, `{metadata: {name: limits}, data: {retention: "30"}}`)
	r.protect(t, "prod", "kubernetes://?kubeconfig="+cluster.Kubeconfig, wire.ProtectRequest{Resource: "configmap/shop/limits", Scope: "infra/retention"})

	modules := filepath.Join(dir, "node_modules")
	must(t, os.Mkdir(modules, 0o700))
	must(t, os.Symlink(filepath.Join(testserver.KubernetesNodeModules(t), "@kubernetes"), filepath.Join(modules, "@kubernetes")))
	must(t, os.Symlink(inRepository(t, "sdk/typescript"), filepath.Join(modules, "picket-client")))
	env := append(r.env(), pythonPath(t), "KUBECONFIG="+cluster.Kubeconfig, "ADMIN_TOKEN="+cluster.AdminToken)
	for retention, cmd := range map[string]*exec.Cmd{
		"40": command(dir, env, python, write(t, dir, "example.py", manual(t, "python", "kubernetes.md")[0]+deniedInPython)),
		"45": command(dir, env, node, write(t, dir, "example.mjs", manual(t, "ts", "kubernetes.md")[0]+deniedInNode)),
	} {
		printed := succeed(t, cmd)
		stored := compact([]byte(cluster.Admin(t, http.MethodGet, configMaps+"/limits", "")))
		if printed != "grant_required\n" || !strings.Contains(stored, `"retention":"`+retention+`"`) {
			t.Errorf("%s printed %q, and left %s", cmd, printed, stored)
		}
	}
}
