//go:build unix

package kubernetes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// shortLived returns the URL of a proxy for Picket, which says that every token
// expires in a few seconds. Kubernetes issues none for less than ten minutes.
func (sh *shell) shortLived() string {
	upstream, _ := url.Parse(sh.picket.URL)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.ModifyResponse = func(r *http.Response) error {
		if r.Request.URL.Path != "/v1/credentials" || r.StatusCode != http.StatusOK {
			return nil
		}
		defer r.Body.Close()
		var reply wire.Credentials
		if err := json.NewDecoder(r.Body).Decode(&reply); err != nil {
			return err
		}
		for i := range reply.Credentials {
			reply.Credentials[i].ExpiresAt = time.Now().Add(6 * time.Second)
		}
		body, err := json.Marshal(reply)
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Del("Content-Length")
		return err
	}
	server := httptest.NewServer(proxy)
	sh.t.Cleanup(server.Close)
	return server.URL
}

// Each client is made once. It learns from the API server which token it sent,
// so a client that kept its first token would wait until the grant ran out.
func TestEveryOfficialClientPicksUpARenewedToken(t *testing.T) {
	sh := newShell(t)
	python := testserver.Program(t, "python3")
	if exec.Command(python, "-c", "import importlib.util as u; assert u.find_spec('kubernetes')").Run() != nil {
		testserver.Check(t, fmt.Errorf("python-kubernetes is %w; run `make tools`", testserver.ErrNotInstalled))
	}
	sh.env = append(sh.env, "PYTHON="+python, "NODE="+testserver.Program(t, "node"))
	sh.must(os.Symlink(testserver.KubernetesNodeModules(t), filepath.Join(sh.picket.Dir, "node_modules")))
	sh.must(os.CopyFS(sh.picket.Dir, os.DirFS("testdata")))
	sh.configMap("limits")
	sh.run(protectLimits)

	worker, stdin := sh.start(`PICKET_URL=` + sh.shortLived() + ` PICKET_TOKEN=$AGENT exec picket run infra --ttl 1m --lifetime 90s -- sh -ec '
		echo "kubeconfig $KUBECONFIG is ready"
		$NODE worker.mjs & node=$!
		$PYTHON worker.py
		wait $node
		kubectl patch configmap limits -p "{\"data\":{\"kubectl\":\"renewed\"}}"
		read done || true'`)
	sh.await(worker, " is ready")
	_, path, _ := strings.Cut(worker.Output(), "kubeconfig ")
	path, _, _ = strings.Cut(path, " is ready")

	clientGo := sh.connect(sh.url(path))
	tokenID := func() string {
		var review struct {
			Status struct {
				UserInfo struct {
					Extra map[string][]string `json:"extra"`
				} `json:"userInfo"`
			} `json:"status"`
		}
		if err := clientGo.post(t.Context(), "/apis/authentication.k8s.io/v1/selfsubjectreviews", tree{}, &review); err != nil {
			t.Fatalf("%v; the worker said: %s", err, worker.Output())
		}
		return review.Status.UserInfo.Extra["authentication.kubernetes.io/credential-id"][0]
	}
	first := tokenID()
	testserver.Eventually(t, "client-go to send another token", func() bool { return tokenID() != first })
	sh.must(clientGo.do(t.Context(), call{method: http.MethodPatch, path: sh.path("configmaps", "limits"), contentType: mergePatch,
		body: tree{"data": tree{"client-go": "renewed"}}}))

	sh.must(stdin.Close())
	if code := worker.ExitCode(); code != 0 {
		t.Fatalf("picket run exited with %d: %s", code, worker.Output())
	}
	var stored configMap
	sh.must(json.Unmarshal([]byte(sh.Admin(t, "GET", sh.path("configmaps", "limits"), "")), &stored))
	for _, client := range []string{"node", "python", "kubectl", "client-go"} {
		if stored.Data[client] != "renewed" {
			t.Errorf("%s wrote %q", client, stored.Data[client])
		}
	}
}
