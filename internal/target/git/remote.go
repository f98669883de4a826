package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picket/picket/internal/runner"
)

const (
	// maxOutput bounds what one git command may print, and maxMessage how much of it an error repeats.
	maxOutput  = 256 << 20
	maxMessage = 1000
	// refsAtOnce bounds the refs that one push changes. Git compares each with every ref of the host.
	refsAtOnce = 250
)

// remote reaches a repository with the git program, and so with the user's own credentials and settings.
type remote struct {
	url string
	// config and env are added to the user's.
	config [][2]string
	env    []string
	// unattended keeps git from asking anyone for a password.
	unattended bool
	// key tells the hook that a push is the server's.
	key string

	// noOptions is set once the host is known to take no push options.
	noOptions atomic.Bool
	// hook is what the hook said to the last push that arrived, or empty if there was no hook.
	hook atomic.Pointer[string]
}

// refs maps the names of refs to their ids.
type refs map[string]string

// scratch is an empty repository that lasts for one piece of work with a remote.
type scratch struct {
	*remote
	dir string
}

func (r *remote) scratch(f format) (*scratch, error) {
	dir, err := os.MkdirTemp("", "picket-git-")
	if err != nil {
		return nil, err
	}
	config := "[core]\nrepositoryformatversion = 1\nbare = true\n[extensions]\nobjectformat = " + string(f) + "\n"
	s := &scratch{r, runner.Anchored(dir)}
	err = errors.Join(os.Mkdir(filepath.Join(dir, "objects"), 0o700), os.Mkdir(filepath.Join(dir, "refs"), 0o700),
		os.WriteFile(filepath.Join(dir, "HEAD"), []byte("ref: refs/heads/none\n"), 0o600), os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
	if err != nil {
		s.remove()
		return nil, err
	}
	return s, nil
}

func (s *scratch) remove() { _ = os.RemoveAll(s.dir) }

// store writes commits as loose objects.
func (s *scratch) store(commits ...commit) error {
	for _, c := range commits {
		for _, o := range c.objects {
			var data bytes.Buffer
			path := filepath.Join(s.dir, "objects", o.id[:2], o.id[2:])
			if _, err := os.Stat(path); err == nil {
				continue
			}
			if err := errors.Join(deflate(&data, o.header(), o.data), os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
				return err
			}
		}
	}
	return nil
}

// scratchConfig turns off the user's settings that make no sense in a scratch repository.
var scratchConfig = [][2]string{
	{"core.hooksPath", os.DevNull}, {"core.fsync", "none"}, {"core.compression", "1"}, {"gc.auto", "0"}, {"maintenance.auto", "false"},
	{"push.negotiate", "false"}, {"fetch.writeCommitGraph", "false"}, {"pack.window", "0"},
}

// repositoryVariables describe the repository of whoever started this process.
var repositoryVariables = []string{
	"GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR",
	"GIT_NAMESPACE", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_QUARANTINE_PATH", "GIT_PREFIX",
}

func withConfig(env []string, config [][2]string) []string {
	count, _ := strconv.Atoi(runner.Getenv(env, "GIT_CONFIG_COUNT"))
	for i, pair := range config {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count+i, pair[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count+i, pair[1]))
	}
	return runner.Setenv(env, "GIT_CONFIG_COUNT", strconv.Itoa(count+len(config)))
}

// command prepares git in the scratch repository, outside the helper.
func (s *scratch) command(ctx context.Context, config [][2]string, args ...string) *exec.Cmd {
	env := withoutHelper(os.Environ())
	for _, name := range repositoryVariables {
		env = runner.Setenv(env, name, "")
	}
	env = append(withConfig(env, slices.Concat(scratchConfig, s.config, config)), "GIT_DIR="+s.dir, "LC_ALL=C")
	cmd := commandIn(ctx, append(env, s.env...), "git", args...)
	if s.unattended {
		// Git refuses to start in a folder that has been deleted, as a server's may have been.
		cmd.Dir, cmd.Env = s.dir, append(cmd.Env, "GIT_TERMINAL_PROMPT=0")
		detach(cmd)
	}
	return cmd
}

func (s *scratch) git(ctx context.Context, args ...string) (string, error) {
	out, _, err := run(ctx, s.command(ctx, nil, args...))
	return out, err
}

// commandIn looks for the program in the PATH of env, and not in that of this process, which may lead to the helper.
func commandIn(ctx context.Context, env []string, name string, args ...string) *exec.Cmd {
	path := name
	for _, dir := range filepath.SplitList(runner.Getenv(env, "PATH")) {
		if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(found) && !filepath.IsAbs(name) {
			path = found
			break
		}
	}
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env, cmd.WaitDelay = env, time.Second
	return cmd
}

// bounded is a buffer that refuses more than maxOutput.
type bounded struct{ text strings.Builder }

func (b *bounded) Write(data []byte) (int, error) {
	if b.text.Len()+len(data) > maxOutput {
		return 0, fmt.Errorf("it printed more than %d MiB", maxOutput>>20)
	}
	return b.text.Write(data)
}

// run returns what git printed. Its error has git's own words, without secrets.
func run(ctx context.Context, cmd *exec.Cmd) (stdout, stderr string, err error) {
	var out, complaints bounded
	cmd.Stdout, cmd.Stderr = &out, &complaints
	// A master connection of ssh may keep the pipes open after git has succeeded.
	if err = cmd.Run(); errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if stdout, stderr = out.text.String(), complaints.text.String(); err != nil {
		err = fmt.Errorf("git %s: %w: %s", cmd.Args[1], cmp.Or(context.Cause(ctx), err), tidy(stderr))
	}
	return stdout, stderr, err
}

var userInURL = regexp.MustCompile(`://[^/\s]*@`)

// tidy makes one short line of git's complaints.
func tidy(text string) string {
	var kept []string
	for line := range strings.Lines(userInURL.ReplaceAllString(text, "://")) {
		if line = strings.TrimSpace(line); line != "" && !strings.Contains(line, absentRefWarning) && !strings.Contains(line, hookBanner) && !strings.HasPrefix(line, "hint:") {
			kept = append(kept, line)
		}
	}
	text = strings.Join(kept, " ")
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}

// list returns the host's refs that begin with one of the prefixes.
func (r *remote) list(ctx context.Context, prefixes ...string) (refs, error) {
	s, err := r.scratch(sha1Format)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	args := []string{"ls-remote", "--refs", "--", r.url}
	for _, prefix := range prefixes {
		args = append(args, prefix+"*")
	}
	out, err := s.git(ctx, args...)
	found := parseRefs(out)
	for name := range found { // a pattern matches the end of a name too
		if !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			delete(found, name)
		}
	}
	return found, err
}

// parseRefs reads lines of an id, a tab and a name.
func parseRefs(text string) refs {
	found := refs{}
	for line := range strings.Lines(text) {
		if id, name, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t"); ok {
			found[name] = id
		}
	}
	return found
}

// fetch gets refs under their own names, or objects by their ids. With shallow it leaves out their parents.
func (s *scratch) fetch(ctx context.Context, shallow bool, names ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc", "--stdin"}
	if shallow {
		args = append(args, "--depth=1")
	}
	var refspecs strings.Builder
	for _, name := range names {
		if strings.HasPrefix(name, "refs/") {
			name = "+" + name + ":" + name
		}
		refspecs.WriteString(name + "\n")
	}
	cmd := s.command(ctx, nil, append(args, "--", s.url)...)
	cmd.Stdin = strings.NewReader(refspecs.String())
	_, _, err := run(ctx, cmd)
	return err
}

func (s *scratch) read(ctx context.Context, names ...string) ([]object, error) {
	return readObjects(ctx, s.command(ctx, nil, "cat-file", "--batch"), names...)
}

// readObjects has git cat-file --batch return an object for each name. An absent one has no kind.
func readObjects(ctx context.Context, catFile *exec.Cmd, names ...string) ([]object, error) {
	catFile.Stdin = strings.NewReader(strings.Join(names, "\n") + "\n")
	out, _, err := run(ctx, catFile)
	if err != nil {
		return nil, err
	}
	objects := make([]object, len(names))
	for i := range objects {
		var line string
		var size int
		if line, out, _ = strings.Cut(out, "\n"); strings.HasSuffix(line, " missing") {
			continue
		}
		o := &objects[i]
		if _, err := fmt.Sscan(line, &o.id, &o.kind, &size); err != nil || size >= len(out) {
			return nil, fmt.Errorf("git cat-file answered %.200q for %s", line, names[i])
		}
		o.data, out = []byte(out[:size]), out[size+1:]
	}
	return objects, nil
}

// update sets a ref to an id, or deletes it if that is empty.
type update struct {
	ref, to string
	// If leased is set, the whole push fails unless the ref is at from. An empty from says that it is absent.
	leased bool
	from   string
}

// refused says that the host answered a push, and changed nothing.
type refused string

func (r refused) Error() string { return "the repository refused a push: " + string(r) }

func isRefused(err error) bool { _, ok := errors.AsType[refused](err); return ok }

// push sends some commits, and applies all the updates or none.
func (r *remote) push(ctx context.Context, f format, commits []commit, updates ...update) error {
	s, err := r.scratch(f)
	if err != nil {
		return err
	}
	defer s.remove()
	return s.push(ctx, commits, []string{keyOption + r.key}, updates...)
}

func (s *scratch) push(ctx context.Context, commits []commit, options []string, updates ...update) error {
	if err := s.store(commits...); err != nil {
		return err
	}
	args := []string{"push", "--atomic", "--porcelain", "--no-verify", "--no-signed", "--no-follow-tags", "--no-recurse-submodules"}
	var refspecs []string
	for _, u := range updates {
		refspec := u.to + ":" + u.ref
		if u.leased {
			args = append(args, "--force-with-lease="+u.ref+":"+u.from)
		} else if u.to != "" {
			refspec = "+" + refspec
		}
		refspecs = append(refspecs, refspec)
	}
	args = slices.Concat(args, []string{"--", s.url}, refspecs)
	var secrets [][2]string // in the environment, where other users cannot read them
	if !s.noOptions.Load() {
		for _, option := range options {
			secrets = append(secrets, [2]string{"push.pushOption", option})
		}
	}
	out, complaints, err := run(ctx, s.command(ctx, secrets, args...))
	if err != nil && strings.Contains(complaints, "does not support push options") {
		s.noOptions.Store(true)
		out, complaints, err = run(ctx, s.command(ctx, nil, args...))
	}
	if _, said, hooked := strings.Cut(complaints, hookBanner); hooked || err == nil {
		said, _, _ = strings.Cut(said, "\n")
		s.hook.Store(new(strings.TrimSpace(said)))
	}
	if err == nil {
		return nil
	}
	s.noOptions.Store(false) // they may have been turned on for a hook
	for line := range strings.Lines(out) {
		// The lines of the other refs say only that an atomic push has failed.
		if fields := strings.Split(strings.TrimSpace(line), "\t"); len(fields) == 3 && fields[0] == "!" && strings.Contains(fields[2], "rejected]") {
			if err = refused(tidy(complaints)); !strings.Contains(fields[2], "atomic") {
				_, ref, _ := strings.Cut(fields[1], ":")
				return refused(tidy(ref + " " + fields[2] + "\n" + complaints))
			}
		}
	}
	return err
}

// turn is a lock that a caller can give up waiting for.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) release() { <-t }
