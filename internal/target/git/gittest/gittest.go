// Package gittest serves real Git repositories to tests: by their path, by git http-backend and by sshd, all on loopback.
package gittest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

// The ways to reach a repository.
const (
	File = "file"
	HTTP = "http"
	SSH  = "ssh"
)

// Transports lists them all.
var Transports = []string{File, HTTP, SSH}

// Logins are the accounts of the HTTP and SSH servers. Over HTTP each one's password is "secret-" and its name.
var Logins = []string{"git", "alice", "bob"}

// Site is a home folder with Git and SSH settings of its own, and the servers that go with it.
type Site struct {
	// Home is the folder, and Env what to add to an environment so that git and ssh read nothing of this machine's settings.
	Home string
	Env  []string
	// Git and SSH are the paths of the programs.
	Git, SSH string

	http *httptest.Server
	// uploads has, for a repository's name, a function to call halfway through the body of each push over HTTP.
	uploads sync.Map
	// requests has one to call as each conversation begins.
	requests sync.Map

	sshd    func() (port int, _ error)
	process *testserver.Process
}

// NewSite makes a site around a git program. The caller closes it.
func NewSite(git string) (_ *Site, err error) {
	s := &Site{Git: git}
	if s.SSH, err = testserver.Find("ssh"); err != nil {
		return nil, err
	}
	if s.Home, err = os.MkdirTemp("", "picket-site-"); err != nil {
		return nil, err
	}
	bin := filepath.Join(s.Home, "bin")
	s.Env = []string{
		"HOME=" + s.Home, "XDG_CONFIG_HOME=" + s.Home, "XDG_CACHE_HOME=" + s.Home, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + filepath.Join(s.Home, ".gitconfig"),
		"PATH=" + bin + ":" + os.Getenv("PATH"), "GIT_SSH_COMMAND=ssh -F " + filepath.Join(s.Home, "ssh_config"), "GIT_TERMINAL_PROMPT=0", "SSH_AUTH_SOCK=", "no_proxy=*",
	}
	if err := os.Mkdir(bin, 0o700); err != nil {
		return nil, err
	}
	// git-receive-pack is beside git in both distributions.
	for _, program := range []string{git, s.SSH, git + "-receive-pack", git + "-upload-pack"} {
		if err := os.Symlink(program, filepath.Join(bin, filepath.Base(program))); err != nil {
			return nil, err
		}
	}
	sshd, absent := testserver.Find("sshd") // now, since the caller may move the folder in which Find looks
	s.http, s.sshd = httptest.NewServer(s), sync.OnceValues(func() (int, error) {
		if absent != nil {
			return 0, absent
		}
		return s.startSSHD(sshd)
	})
	return s, os.WriteFile(filepath.Join(s.Home, ".gitconfig"), []byte("[user]\nname = Test\nemail = test@example.com\n[init]\ndefaultBranch = main\n"+
		"[core]\nfsync = none\n[receive]\nautogc = false\n[maintenance]\nauto = false\n"), 0o600)
}

// Close stops the servers and removes every repository.
func (s *Site) Close() {
	if s.process != nil {
		s.process.Kill()
	}
	s.http.Close()
	_ = os.RemoveAll(s.Home)
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	login, password, _ := r.BasicAuth()
	if password != "secret-"+login {
		w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	name, _, _ := strings.Cut(r.URL.Path[1:], "/")
	if count, ok := s.requests.Load(name); ok && r.Method == http.MethodGet {
		count.(func())()
	}
	// The CGI handler takes no chunked body.
	var body bytes.Buffer
	_, _ = io.CopyN(&body, r.Body, 200)
	if pause, ok := s.uploads.Load(name); ok && strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
		pause.(func(string))(body.String())
	}
	_, _ = io.Copy(&body, r.Body)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(&body), int64(body.Len()), nil
	env := append([]string{"GIT_PROJECT_ROOT=" + s.Home, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=" + login}, s.Env...)
	(&cgi.Handler{Path: s.Git, Args: []string{"http-backend"}, Env: env, Dir: s.Home, Stderr: io.Discard}).ServeHTTP(w, r)
}

// startSSHD gives the server accounts of its own through nss_wrapper, so that it touches none of this machine's.
func (s *Site) startSSHD(sshd string) (port int, err error) {
	wrapper, _ := filepath.Glob("/usr/lib/*/libnss_wrapper.so")
	if len(wrapper) == 0 {
		return 0, fmt.Errorf("libnss-wrapper is %w; run `make tools`", testserver.ErrNotInstalled)
	}
	at := func(name string) string { return filepath.Join(s.Home, name) }
	if out, err := exec.Command(s.SSH+"-keygen", "-q", "-t", "ed25519", "-N", "", "-f", at("key")).CombinedOutput(); err != nil {
		return 0, fmt.Errorf("ssh-keygen: %w: %s", err, out)
	}
	public, err := os.ReadFile(at("key.pub"))
	if err != nil {
		return 0, err
	}
	if port, err = testserver.PickPort(); err != nil {
		return 0, err
	}
	accounts := "sshd:x:65534:65534::/:/bin/false\n"
	files := map[string]string{
		"group": fmt.Sprintf("git:x:%d:\n", os.Getgid()), "known_hosts": fmt.Sprintf("[127.0.0.1]:%d %s", port, public),
		"sshd_config": fmt.Sprintf("ListenAddress 127.0.0.1:%d\nHostKey %s\nAuthorizedKeysFile %s\nPidFile none\nStrictModes no\nPermitUserEnvironment yes\nAcceptEnv GIT_PROTOCOL\nMaxStartups 200\nSetEnv GIT_CONFIG_NOSYSTEM=1 PATH=%s:/usr/bin:/bin\n",
			port, at("key"), at("keys-%u"), at("bin")),
		"ssh_config": fmt.Sprintf("Host short\nHostName 127.0.0.1\nPort %d\nUser git\nHost *\nIdentityFile %s\nIdentitiesOnly yes\nUserKnownHostsFile %s\nGlobalKnownHostsFile none\nBatchMode yes\nKexAlgorithms curve25519-sha256\n",
			port, at("key"), at("known_hosts")),
	}
	for _, login := range Logins {
		accounts += fmt.Sprintf("%s:x:%d:%d::%s:/bin/sh\n", login, os.Getuid(), os.Getgid(), s.Home)
		files["keys-"+login] = fmt.Sprintf("environment=\"PICKET_PUSHER=%s\" %s", login, public)
	}
	files["passwd"] = accounts
	for name, text := range files {
		if err := os.WriteFile(at(name), []byte(text), 0o600); err != nil {
			return 0, err
		}
	}
	cmd := exec.Command(sshd, "-D", "-e", "-f", at("sshd_config"))
	cmd.Env = []string{"LD_PRELOAD=" + wrapper[0], "NSS_WRAPPER_PASSWD=" + at("passwd"), "NSS_WRAPPER_GROUP=" + at("group")}
	if s.process, err = testserver.Spawn(cmd); err != nil {
		return 0, err
	}
	return port, s.process.AwaitOutput("Server listening")
}

// Command prepares a program, with the site's settings.
func (s *Site) Command(dir string, name string, args ...string) *exec.Cmd {
	if name == "git" {
		name = s.Git
	}
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), s.Env...)
	return cmd
}

// Repo is a bare repository that one transport serves.
type Repo struct {
	Site           *Site
	Dir, Transport string
	port           int
}

// Repo makes an empty repository. The options go to git init.
func (s *Site) Repo(t testing.TB, transport string, options ...string) *Repo {
	t.Helper()
	dir, err := os.MkdirTemp(s.Home, "app-*.git") //nolint:usetesting // the servers serve what is in the home folder
	testserver.Check(t, err)
	r := &Repo{Site: s, Dir: dir, Transport: transport}
	if transport == SSH {
		r.port, err = s.sshd()
		testserver.Check(t, err)
	}
	r.Git(t, append([]string{"init", "--quiet", "--bare", "--template="}, options...)...)
	return r
}

// URL is how git reaches the repository as a login. A path has none.
func (r *Repo) URL(login string) string {
	switch r.Transport {
	case HTTP:
		return strings.Replace(r.Site.http.URL, "://", "://"+login+":secret-"+login+"@", 1) + "/" + filepath.Base(r.Dir)
	case SSH:
		return fmt.Sprintf("ssh://%s@127.0.0.1:%d%s", login, r.port, r.Dir)
	}
	return "file://" + r.Dir
}

// Target is the URL for picket target add.
func (r *Repo) Target() string { return "git+" + r.URL("git") }

// Git runs git in the repository itself, and returns what it printed.
func (r *Repo) Git(t testing.TB, args ...string) string {
	t.Helper()
	return strings.TrimSpace(testserver.Output(t, r.Site.Command(r.Dir, "git", args...)))
}

// Hook installs a hook.
func (r *Repo) Hook(t testing.TB, name, script string) {
	t.Helper()
	testserver.Check(t, os.MkdirAll(filepath.Join(r.Dir, "hooks"), 0o700))
	WriteScript(t, filepath.Join(r.Dir, "hooks", name), script)
}

// Enforce installs Picket's hook in the way that its first lines say.
func (r *Repo) Enforce(t testing.TB, script string) {
	t.Helper()
	r.Git(t, "config", "receive.advertisePushOptions", "true")
	r.Hook(t, "proc-receive", script)
	r.Git(t, "config", "receive.procReceiveRefs", "refs")
}

// DuringUpload has the HTTP server call pause with the start of each push, before it reads the rest.
func (r *Repo) DuringUpload(pause func(start string)) {
	r.Site.uploads.Store(filepath.Base(r.Dir), pause)
}

// OnRequest has the HTTP server call count as each conversation begins.
func (r *Repo) OnRequest(count func()) { r.Site.requests.Store(filepath.Base(r.Dir), count) }

// WriteScript has another process write an executable file. If this one had it open
// for writing while a parallel test starts a program, running it would fail as busy.
func WriteScript(t testing.TB, path, text string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, path)
	cmd.Stdin = strings.NewReader(text)
	testserver.Output(t, cmd)
}
