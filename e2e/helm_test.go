//go:build unix

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

const chart = "../deploy/helm/picket"

// container is the part of a pod that stands in for a kubelet's work.
type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		ValueFrom   struct{ SecretKeyRef struct{ Key string } }
	}
	VolumeMounts                                []struct{ MountPath string }
	StartupProbe, ReadinessProbe, LivenessProbe struct{ HTTPGet struct{ Path, Scheme string } }
}

// pod runs a container's command and variables under a scratch root, on loopback.
type pod struct {
	*testserver.PicketServer
	container
	secret map[string]string
	https  http.RoundTripper
}

func newPod(t *testing.T, c container, secret map[string]string, ca *daemontest.Certificate) *pod {
	p := &pod{testserver.NewPicket(t, ""), c, secret, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}, DisableKeepAlives: true}}
	p.URL = "https://" + p.Addr
	for _, mount := range c.VolumeMounts {
		testserver.Check(t, os.MkdirAll(p.Dir+mount.MountPath, 0o700))
	}
	issued := ca.IssueServer(t)
	testserver.Check(t, os.Rename(issued.CertFile, p.Dir+"/etc/picket/tls/tls.crt"))
	testserver.Check(t, os.Rename(issued.KeyFile, p.Dir+"/etc/picket/tls/tls.key"))
	return p
}

func (p *pod) start(t *testing.T, flags ...string) {
	cmd := p.Command(append(strings.Fields(strings.NewReplacer("=/", "="+p.Dir+"/", ":7411", p.Addr).Replace(strings.Join(p.Args, " "))), flags...)...)
	cmd.Env = nil
	for _, v := range matches(t, "Dockerfile", `^ENV (.*)`) {
		cmd.Env = append(cmd.Env, strings.Replace(v, "=", "="+p.Dir, 1))
	}
	for _, v := range p.container.Env {
		cmd.Env = append(cmd.Env, v.Name+"="+v.Value+p.secret[v.ValueFrom.SecretKeyRef.Key])
	}
	p.Process = testserver.Run(t, cmd)
}

func (p *pod) awaitProbes(t *testing.T) {
	for _, probe := range []struct{ Path, Scheme string }{p.StartupProbe.HTTPGet, p.ReadinessProbe.HTTPGet, p.LivenessProbe.HTTPGet} {
		testserver.Check(t, p.Process.Await(func() bool {
			status, _, _ := testserver.Fetch(p.https, "GET", strings.ToLower(probe.Scheme)+"://"+p.Addr+probe.Path, nil, nil)
			return status == http.StatusOK
		}))
	}
}

// The API server has no kubelet, so the test runs the pods' commands itself.
func TestTheHelmChart(t *testing.T) {
	slow(t)
	cluster, db, ca := testserver.Kubernetes(t), testserver.SharedPostgres(t), daemontest.NewCA(t)
	helm := func(args ...string) *exec.Cmd {
		cmd := exec.Command(testserver.Program(t, "helm"), args...)
		cmd.Env = []string{"KUBECONFIG=" + cluster.Kubeconfig, "HOME=" + t.TempDir()}
		return cmd
	}
	for values, phrase := range map[string]string{
		"image=p,tlsSecret=t": "secret is missing", "image=p,secret=s": "give either tlsSecret", "image=p,secret=s,tlsSecret=t,replicas=3": "replicas",
	} {
		out, _ := helm("template", chart, "--set", values).CombinedOutput()
		testserver.Contains(t, string(out), phrase)
	}
	for ledger, services := range map[string][]string{"volume": {"picket"}, "postgres": {"picket-0", "picket-1"}} {
		t.Run(ledger, func(t *testing.T) {
			cluster.Admin(t, "POST", "/api/v1/namespaces", fmt.Sprintf(`{"metadata":{"name":%q,"labels":{"pod-security.kubernetes.io/warn":"restricted"}}}`, ledger))
			values := filepath.Join(t.TempDir(), "values.yaml")
			testserver.Check(t, os.WriteFile(values, []byte(testserver.Blocks(t, "../docs/helm.md", "yaml")[0]), 0o600))
			notes, err := helm("install", "picket", chart, "--namespace", ledger, "--values", values, "--set", "ledger="+ledger).CombinedOutput()
			if err != nil || strings.Contains(string(notes), "PodSecurity") {
				t.Fatalf("helm install: %v\n%s", err, notes)
			}
			var set struct {
				Spec struct {
					Replicas int
					Template struct {
						Spec struct{ Containers []container }
					}
				}
			}
			testserver.Check(t, json.Unmarshal([]byte(cluster.Admin(t, "GET", "/apis/apps/v1/namespaces/"+ledger+"/statefulsets/picket", "")), &set))
			testserver.Equal(t, "the servers", set.Spec.Replicas, len(services))

			secret := map[string]string{
				// A value that kubectl takes from a file keeps its line end.
				"witness-url": db.URL("postgres", db.NewDatabase(t)) + "\n", "ledger-url": db.URL("postgres", db.NewDatabase(t)) + "\r\n", "first-token": strings.Repeat("0f", 32),
			}
			var pods []*pod
			var urls []string
			for i, service := range services {
				testserver.Contains(t, string(notes), "https://"+service+"."+ledger+".svc:7411")
				testserver.Contains(t, cluster.Admin(t, "GET", "/api/v1/namespaces/"+ledger+"/services/"+service, ""), fmt.Sprintf(`pod-name":"picket-%d"`, i))
				p := newPod(t, set.Spec.Template.Spec.Containers[0], secret, ca)
				p.start(t, "--admit", "manual")
				pods, urls = append(pods, p), append(urls, p.URL)
			}
			// The ledger is sealed and one server may stand by. Each still passes its probes, so an operator can reach it.
			for _, p := range pods {
				p.awaitProbes(t)
			}
			admin := connect(t, picket.Config{URLs: urls, Token: secret["first-token"], CAFile: ca.CertFile, RetryFor: testserver.Patience})
			testserver.Eventually(t, "the admission", func() bool {
				_, err := admin.Admit(t.Context(), wire.AdmitRequest{Reason: "checked"})
				return err == nil
			})
			for _, p := range pods {
				p.Stop(t)
				testserver.Omits(t, p.Process.Output(), secret["first-token"])
			}
		})
	}
}

func TestTheAlerts(t *testing.T) {
	slow(t)
	promtool := testserver.Program(t, "promtool")
	testserver.Output(t, exec.Command(promtool, "check", "rules", "--lint-fatal", "../deploy/alerts.yml"))
	testserver.Output(t, exec.Command(promtool, "test", "rules", "testdata/alerts.yml"))

	var metrics strings.Builder
	testserver.Check(t, newSite(t, "").admin.Metrics(t.Context(), &metrics))
	for _, name := range matches(t, "alerts.yml", `\b(picket_\w+)`) {
		testserver.Contains(t, metrics.String(), "\n"+name+" ")
	}
}
