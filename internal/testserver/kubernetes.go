package testserver

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"
)

// KubernetesServer is a kube-apiserver with RBAC, on its own etcd. No kubelet runs,
// and no controller unless a test starts one, so nothing acts on the objects.
type KubernetesServer struct {
	// URL is also the issuer of service-account tokens; anyone may read its OIDC discovery.
	URL string
	// CA is the certificate to trust, in PEM, and CAFile a file that holds it.
	CA     []byte
	CAFile string
	// Kubeconfig is a file with AdminToken, whose user is admin in system:masters.
	Kubeconfig, AdminToken string
	// Client trusts CA and sends no credential.
	Client *http.Client
	// EtcdURL is where the server keeps its objects.
	EtcdURL string

	dir               string
	etcdArgs, apiArgs []string
	etcd, api         *Process
}

// Kubernetes starts a cluster for one test, with any further kube-apiserver flags.
func Kubernetes(t testing.TB, flags ...string) *KubernetesServer {
	t.Helper()
	s, err := startKubernetes(flags)
	Check(t, err)
	t.Cleanup(s.Close)
	return s
}

// SharedKubernetes returns the package's one cluster, which the first call
// starts and [Main] stops. Work in namespaces of your own.
var SharedKubernetes = share(func() (*KubernetesServer, error) { return startKubernetes(nil) })

func startKubernetes(flags []string) (*KubernetesServer, error) {
	dir, err := os.MkdirTemp("", "picket-kubernetes")
	if err != nil {
		return nil, err
	}
	s := &KubernetesServer{dir: dir, AdminToken: rand.Text()}
	if err = s.configure(flags); err == nil {
		err = s.start()
	}
	if err == nil {
		_, err = s.send(s.AdminToken, "POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{
			"metadata": {"name": "public-oidc-discovery"},
			"roleRef": {"kind": "ClusterRole", "name": "system:service-account-issuer-discovery"},
			"subjects": [{"kind": "Group", "name": "system:unauthenticated"}]}`)
	}
	if err == nil {
		err = s.api.Await(func() bool { return s.answers("", "/.well-known/openid-configuration") })
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *KubernetesServer) configure(flags []string) error {
	var ports [3]int
	for i := range ports {
		var err error
		if ports[i], err = PickPort(); err != nil {
			return err
		}
	}
	s.URL, s.EtcdURL = fmt.Sprintf("https://127.0.0.1:%d", ports[0]), fmt.Sprintf("http://127.0.0.1:%d", ports[1])
	s.CAFile, s.Kubeconfig = s.file("ca.pem"), s.file("admin.kubeconfig")
	peer, key := fmt.Sprintf("http://127.0.0.1:%d", ports[2]), s.file("key.pem")
	s.etcdArgs = etcdArgs(s.file("etcd"), s.EtcdURL, peer)
	s.apiArgs = append([]string{"--etcd-servers=" + s.EtcdURL, "--secure-port=" + strconv.Itoa(ports[0]),
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=" + s.CAFile, "--tls-private-key-file=" + key, "--token-auth-file=" + s.file("tokens.csv"),
		"--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
		"--service-account-issuer=" + s.URL, "--service-account-jwks-uri=" + s.URL + "/openid/v1/jwks",
		"--service-account-key-file=" + key, "--service-account-signing-key-file=" + key,
		// With no controller to make default accounts, this plugin would refuse every pod.
		"--disable-admission-plugins=ServiceAccount", "--enable-priority-and-fairness=false"}, flags...)
	if err := s.writeKey(key); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(s.file("tokens.csv"), []byte(s.AdminToken+",admin,admin,system:masters\n"), 0o600),
		os.WriteFile(s.Kubeconfig, s.kubeconfig(s.AdminToken), 0o600))
}

// writeKey makes the one key that serves TLS and signs tokens.
func (s *KubernetesServer) writeKey(path string) error {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return err
	}
	template := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{{127, 0, 0, 1}},
		KeyUsage:  x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
	template.Subject.CommonName = "test cluster"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	s.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.CA)
	s.Client = &http.Client{Timeout: Patience,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return errors.Join(os.WriteFile(s.CAFile, s.CA, 0o644), os.WriteFile(path, private, 0o600))
}

func (s *KubernetesServer) file(name string) string { return filepath.Join(s.dir, name) }

func (s *KubernetesServer) kubeconfig(token string) []byte {
	return fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "test",
		"clusters": [{"name": "test", "cluster": {"server": %q, "certificate-authority": %q}}],
		"users": [{"name": "test", "user": {"token": %q}}],
		"contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}`, s.URL, s.CAFile, token)
}

func (s *KubernetesServer) start() (err error) {
	if s.etcd, err = spawnAlone("etcd", s.etcdArgs); err != nil {
		return err
	}
	if err := s.etcd.AwaitOutput(etcdReady); err != nil {
		return err
	}
	if s.api, err = spawnAlone("kube-apiserver", s.apiArgs); err != nil {
		return err
	}
	ready := func() bool {
		return s.answers(s.AdminToken, "/readyz") && s.answers(s.AdminToken, "/api/v1/namespaces/default")
	}
	// Starting takes seconds of CPU, which on a busy machine is more than one wait.
	poll(func() bool { return s.api.Exited() || ready() })
	return s.api.Await(ready)
}

// spawnAlone starts a program without our environment, which may describe the cluster that the tests run in.
func spawnAlone(name string, args []string) (*Process, error) {
	path, err := Find(name)
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(path, args...)
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH, "GOGC=" + os.Getenv("GOGC")} // CI raises GOGC to save time
	return Spawn(cmd)
}

// Stop kills the API server and etcd. What they acknowledged is on disk.
func (s *KubernetesServer) Stop() {
	for _, p := range []*Process{s.api, s.etcd} {
		if p != nil {
			p.Kill()
		}
	}
}

// Start starts a stopped cluster again, at the same URL.
func (s *KubernetesServer) Start(t testing.TB) {
	t.Helper()
	Check(t, s.start())
}

// Close ends the cluster and removes its files.
func (s *KubernetesServer) Close() {
	s.Stop()
	_ = os.RemoveAll(s.dir)
}

// Controllers runs the named controllers of kube-controller-manager until the test
// ends, each under its usual service account. They act on the whole cluster, so
// do not run them on the shared one.
func (s *KubernetesServer) Controllers(t testing.TB, names ...string) {
	t.Helper()
	manager, err := spawnAlone("kube-controller-manager", []string{"--kubeconfig=" + s.Kubeconfig, "--secure-port=0",
		"--leader-elect=false", "--use-service-account-credentials", "--controllers=" + strings.Join(names, ",")})
	Check(t, err)
	t.Cleanup(manager.Kill)
}

// KubernetesNodeModules returns the node_modules folder that has @kubernetes/client-node.
func KubernetesNodeModules(t testing.TB) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Check(t, err)
	dir := filepath.Join(cache, "picket", "node", "node_modules")
	if _, err := os.Stat(filepath.Join(dir, "@kubernetes", "client-node")); err != nil {
		Check(t, fmt.Errorf("@kubernetes/client-node is %w; run `make tools`", ErrNotInstalled))
	}
	return dir
}

// Backup copies etcd's data, and returns a function that restarts the cluster on that copy.
func (s *KubernetesServer) Backup(t testing.TB) (restore func()) {
	t.Helper()
	data, copied := s.file("etcd"), t.TempDir()
	Check(t, os.CopyFS(filepath.Join(copied, "member", "snap"), os.DirFS(filepath.Join(data, "member", "snap"))))
	// The log goes last, so that it reaches at least as far as the database.
	Check(t, os.CopyFS(filepath.Join(copied, "member", "wal"), os.DirFS(filepath.Join(data, "member", "wal"))))
	return func() {
		t.Helper()
		s.Stop()
		Check(t, os.RemoveAll(data))
		Check(t, os.CopyFS(data, os.DirFS(copied)))
		s.Start(t)
	}
}

// Request sends one request with a bearer token, and returns the status and body.
func (s *KubernetesServer) Request(token, method, path, contentType, body string) (int, string, error) {
	header := http.Header{"Content-Type": {contentType}}
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return Fetch(s.Client.Transport, method, s.URL+path, header, strings.NewReader(body))
}

func (s *KubernetesServer) send(token, method, path, body string) (string, error) {
	contentType := "application/yaml" // which JSON is too
	if method == "PATCH" {
		contentType = "application/merge-patch+json"
	}
	status, reply, err := s.Request(token, method, path, contentType, body)
	if err == nil && status >= 300 {
		err = fmt.Errorf("%s %s: %d %s", method, path, status, reply)
	}
	return reply, err
}

func (s *KubernetesServer) answers(token, path string) bool {
	_, err := s.send(token, "GET", path, "")
	return err == nil
}

// Admin sends JSON or YAML (for PATCH, a merge patch) as the administrator. It must succeed.
func (s *KubernetesServer) Admin(t testing.TB, method, path, body string) string {
	t.Helper()
	reply, err := s.send(s.AdminToken, method, path, body)
	Check(t, err)
	return reply
}

// Token returns a token of a service account, which it creates if need be, in a
// namespace that exists. With no audience the token is for the API server itself.
func (s *KubernetesServer) Token(t testing.TB, namespace, account string, audiences ...string) string {
	t.Helper()
	accounts := "/api/v1/namespaces/" + namespace + "/serviceaccounts"
	if !s.answers(s.AdminToken, accounts+"/"+account) {
		s.Admin(t, "POST", accounts, fmt.Sprintf(`{"metadata": {"name": %q}}`, account))
	}
	list, err := json.Marshal(audiences)
	Check(t, err)
	var reply struct{ Status struct{ Token string } }
	text := s.Admin(t, "POST", accounts+"/"+account+"/token", fmt.Sprintf(`{"spec": {"audiences": %s}}`, list))
	Check(t, json.Unmarshal([]byte(text), &reply))
	return reply.Status.Token
}

// KubeconfigFor writes a kubeconfig that signs in with token, and returns its path.
func (s *KubernetesServer) KubeconfigFor(t testing.TB, token string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Check(t, os.WriteFile(path, s.kubeconfig(token), 0o600))
	return path
}

// Kubectl prepares kubectl to run as the administrator, with none of the caller's environment.
func (s *KubernetesServer) Kubectl(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Program(t, "kubectl"), args...)
	cmd.Env = []string{"KUBECONFIG=" + s.Kubeconfig, "HOME=" + s.dir}
	return cmd
}
