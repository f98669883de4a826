package git

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// Picket comes between git and the host in two ways, and either is enough:
//
//   - A pushInsteadOf with an empty prefix sends every push to a remote helper. That does not reach
//     a remote with a pushurl, or one that a pushInsteadOf of the user's matches.
//   - GIT_EXEC_PATH names a folder in which the programs that git runs for a push are scripts that
//     call picket. That does not reach an ssh or a receive-pack that the user names by its path.
//
// A push with both kinds of setting is a [bypass]. Neither way touches a fetch. Both leave a repository alone unless it has Picket's refs, or a target's address.
const (
	envSetting = "PICKET_GIT"
	// envURL has a push's URL as the worker gave it, since git may pass it on without its password.
	envURL = "PICKET_GIT_URL"
	// rewriteRules are in GIT_CONFIG_PARAMETERS, the variable of git -c, since other tools replace GIT_CONFIG_COUNT.
	// HTTP has helpers of its own, because git would print the password in a URL that begins with picket::.
	rewriteRules = `'url.picket::.pushInsteadOf'='' 'protocol.picket.allow'='always' ` +
		`'url.picket+http://.pushInsteadOf'='http://' 'protocol.picket+http.allow'='always' ` +
		`'url.picket+https://.pushInsteadOf'='https://' 'protocol.picket+https.allow'='always'`
	// maxStates bounds the states that the environment carries. The helper fetches the others.
	maxStates = 32 << 10
)

// setting is what picket run tells the helper.
type setting struct {
	// Dir has the scripts, and ExecPath is the GIT_EXEC_PATH that it replaces.
	Dir      string        `json:"dir"`
	ExecPath string        `json:"exec_path,omitempty"`
	Targets  []knownTarget `json:"targets,omitempty"`
	// Report says that the server is to hear of rejections.
	Report bool `json:"report,omitempty"`
}

type knownTarget struct {
	Address string `json:"address"`
	State   *state `json:"state,omitempty"`
}

// readSetting returns the zero setting outside picket run. With that the helper still fences a repository that has Picket's refs.
func readSetting(env []string) (s setting) {
	_ = json.Unmarshal([]byte(runner.Getenv(env, envSetting)), &s)
	return s
}

func (s setting) isTarget(address string) bool {
	return slices.ContainsFunc(s.Targets, func(t knownTarget) bool { return locate(t.Address).identity() == locate(address).identity() })
}

// wasOpenAt reports whether the grant may have been open at a target.
func (s setting) wasOpenAt(owner target.Owner) bool {
	return slices.ContainsFunc(s.Targets, func(t knownTarget) bool { return t.State == nil || t.State.owner() == owner })
}

func (s *setting) add(credentials ...wire.Credential) {
	room := maxStates
	for _, c := range credentials {
		if c.Kind != kind {
			continue
		}
		t := knownTarget{}
		t.Address, _, _ = strings.Cut(c.Server, "?")
		if len(c.Token) <= room {
			t.State, _ = parseState(object{data: []byte(c.Token)}) // the helper fetches one that is absent
			room -= len(c.Token)
		}
		s.Targets = append(s.Targets, t)
	}
}

// PrepareWorker sends the pushes of a command, and of its children, through the helper.
func PrepareWorker(command *runner.Command) (cleanUp func(), err error) {
	lease := command.Lease
	if len(lease.TargetKinds()) == 0 && runner.Getenv(command.Env, envSetting) != "" { // an outer run with the same grant has done this
		return nil, nil
	}
	s := setting{Report: true}
	if !lease.Supervises() {
		credentials, err := lease.Credentials(lease)
		if err != nil {
			return nil, err
		}
		s.add(credentials...)
	}
	if runtime.GOOS == "windows" {
		if len(s.Targets) > 0 {
			return nil, errors.New("pushes to a Git target cannot be fenced on Windows; run the command under WSL")
		}
		return nil, nil
	}
	if command.Env, cleanUp, err = withHelper(lease, command.Env, s); err == nil && len(s.Targets) > 0 {
		for _, b := range bypasses(lease, false) {
			command.Warn(b)
		}
	}
	return cleanUp, err
}

// withHelper returns an environment in which git's pushes go through the helper.
func withHelper(ctx context.Context, env []string, s setting) (_ []string, cleanUp func(), err error) {
	env = withoutHelper(env)
	s.ExecPath = runner.Getenv(env, "GIT_EXEC_PATH")
	programs, _, err := run(ctx, commandIn(ctx, env, "git", "--exec-path"))
	switch {
	case errors.Is(err, exec.ErrNotFound): // a git that the command finds elsewhere then lacks the helper, and pushes nothing
	case err != nil:
		return nil, nil, err
	default:
		programs = strings.TrimSuffix(programs, "\n")
		lfs := commandIn(ctx, []string{"PATH=" + programs + ":" + runner.Getenv(env, "PATH")}, "git-lfs").Path
		if s.Dir, cleanUp, err = installScripts(programs, lfs); err != nil {
			return nil, nil, fmt.Errorf("prepare the fence for git push: %w", err)
		}
		env = runner.Setenv(env, "GIT_EXEC_PATH", s.Dir)
	}
	if allowed := runner.Getenv(env, "GIT_ALLOW_PROTOCOL"); allowed != "" {
		env = runner.Setenv(env, "GIT_ALLOW_PROTOCOL", allowed+":picket:picket+http:picket+https")
	}
	env = runner.Setenv(env, "GIT_CONFIG_PARAMETERS", strings.TrimSpace(runner.Getenv(env, "GIT_CONFIG_PARAMETERS")+" "+rewriteRules))
	return runner.Setenv(env, envSetting, string(encode(s))), cleanUp, nil
}

// withoutHelper undoes [withHelper], for the programs that the helper stands in for.
func withoutHelper(env []string) []string {
	env = slices.Clone(env)
	parameters := runner.Getenv(env, "GIT_CONFIG_PARAMETERS")
	env = runner.Setenv(env, "GIT_CONFIG_PARAMETERS", strings.TrimSpace(strings.ReplaceAll(parameters, rewriteRules, "")))
	s, dir := readSetting(env), runner.Getenv(env, "GIT_EXEC_PATH")
	if strings.HasPrefix(filepath.Base(dir), scriptsPrefix) {
		env = runner.Setenv(env, "GIT_EXEC_PATH", s.ExecPath)
	}
	path := slices.DeleteFunc(filepath.SplitList(runner.Getenv(env, "PATH")), func(dir string) bool { return strings.HasPrefix(filepath.Base(dir), scriptsPrefix) })
	return runner.Setenv(runner.Setenv(env, "PATH", strings.Join(path, string(filepath.ListSeparator))), envSetting, "")
}

// scriptsPrefix begins the name of a folder of scripts.
const scriptsPrefix = "picket-git-exec-"

// dropRules is a shell command that replaces [rewriteRules] with a setting that nothing reads.
var dropRules = `rules=` + quote(rewriteRules) + `
case $GIT_CONFIG_PARAMETERS in *"$rules"*) GIT_CONFIG_PARAMETERS="${GIT_CONFIG_PARAMETERS%%"$rules"*}'picket.dropped'='true'${GIT_CONFIG_PARAMETERS#*"$rules"}" ;; esac`

// scripts are the programs that take the place of git's own. Each calls picket only for a push.
// Git puts their folder first in the PATH of its children, which is how it finds this ssh. Git LFS is installed if lfs is an absolute path.
func scripts(picket, programs, lfs string) map[string]string {
	fill := strings.NewReplacer("PICKET ", quote(picket)+" ", "PROGRAMS", quote(programs), "PREFIX", scriptsPrefix)
	// A push over HTTP is fenced further on, so picket need not start here.
	overHTTP := `url=$(PROGRAMS/git ls-remote --get-url -- "${2#picket+}")
case $url in http://* | https://*) export ` + envURL + `="$url"; exec PROGRAMS/git-remote-http "$1" "$url" ;; esac
exec PICKET ` + programRemote + ` "$1" "${2#picket+}"`
	all := map[string]string{
		"git-remote-picket":       `exec PICKET ` + programRemote + ` "$@"`,
		"git-remote-picket+http":  overHTTP,
		"git-remote-picket+https": overHTTP,
		"git": `case "$*" in
"send-pack "*--stateless-rpc*) exec PICKET ` + programHTTP + ` "$@" ;;
"remote-picket "*) shift; exec PICKET ` + programRemote + ` "$@" ;;
remote-picket+* | "receive-pack "*) name=$1; shift; exec "${0%/*}/git-$name" "$@" ;;
"pack-objects "*--revs*--stdout*)
	if [ -n "$` + envSetting + `" ] && (` + dropRules + `; unset GIT_CONFIG; exec PROGRAMS/git config --get-regexp ` + quote(pushURLSettings) + ` >/dev/null); then
		PICKET ` + programCheck + ` $PPID </dev/null >&2 || exit
	fi ;;
remote-http*) export ` + envURL + `="$3" ;;
esac
exec PROGRAMS/git "$@"`,
		// A fetch from a path packs objects too, and must not be taken for a push.
		"git-upload-pack": `unset ` + envSetting + `; exec PROGRAMS/git upload-pack "$@"`,
		"git-receive-pack": `case $#:$1 in 1:-*) ;; 1:*) exec PICKET ` + programLocal + ` "$1" ;; esac
exec PROGRAMS/git receive-pack "$@"`,
		"ssh": `case $* in *receive-pack*" '"*"'") exec PICKET ` + programSSH + ` "$@" ;; esac
set -f; IFS=:; rest=
for dir in $PATH; do case $dir in */PREFIX*) ;; *) rest=${rest:+$rest:}$dir ;; esac; done
PATH=$rest
exec ssh "$@"`,
	}
	for name, text := range all {
		all[name] = "#!/bin/sh\n" + fill.Replace(text) + "\n"
	}
	if filepath.IsAbs(lfs) {
		// Git LFS would apply the rules to the URL of its own server, and it moves no ref.
		all["git-lfs"] = "#!/bin/sh\n" + dropRules + "\nexec " + quote(lfs) + ` "$@"` + "\n"
	}
	return all
}

// installScripts returns a folder with the scripts, and with links to git's other programs. It is in the user's cache, so
// a process that outlives picket run is still fenced. Without a cache it is a temporary one, which cleanUp removes.
func installScripts(programs, lfs string) (dir string, cleanUp func(), _ error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	entries, err := os.ReadDir(programs)
	if err != nil {
		return "", nil, err
	}
	files, links := scripts(self, programs, lfs), map[string]string{}
	for _, entry := range entries {
		if files[entry.Name()] == "" {
			links[entry.Name()] = filepath.Join(programs, entry.Name())
		}
	}
	write := func(parent string) (dir string, err error) {
		if dir, err = os.MkdirTemp(parent, scriptsPrefix); err != nil {
			return "", err
		}
		for name, text := range files {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700))
		}
		for name, to := range links {
			err = errors.Join(err, os.Symlink(to, filepath.Join(dir, name)))
		}
		if err != nil {
			_ = os.RemoveAll(dir)
		}
		return runner.Anchored(dir), err
	}
	if cache, err := os.UserCacheDir(); err == nil {
		version := sha256.Sum256(encode([]any{files, slices.Sorted(maps.Keys(links))}))
		dir = filepath.Join(cache, "picket", fmt.Sprintf("%s%x", scriptsPrefix, version[:8]))
		if !exists(dir) && os.MkdirAll(filepath.Dir(dir), 0o700) == nil {
			if made, err := write(filepath.Dir(dir)); err == nil && os.Rename(made, dir) != nil {
				_ = os.RemoveAll(made) // another run came first
			}
		}
		if exists(dir) {
			return dir, nil, nil
		}
	}
	dir, err = write("")
	return dir, func() { _ = os.RemoveAll(dir) }, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
