// Package git fences the branches of a Git repository.
//
// The fence is a few refs in the repository itself, so it needs nothing of the host but atomic pushes.
// Each open grant has a ref. A fenced push moves that ref, from the value that it has seen, in the
// same atomic push as its branches. Closing a grant deletes the ref, so every push that comes later
// fails as a whole, however long it was paused.
//
// Three programs take part:
//
//   - The driver, in the server, opens and closes grants with the git program.
//   - The helper, under picket run, sits between the worker's git and the host. It checks
//     a push, and adds the move of the grant's ref to it.
//   - The hook, on a server of one's own, refuses any push to a protected branch that lacks
//     that move. Without it a worker that avoids the helper is not stopped.
package git

import (
	"net/url"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const kind = "git"

// Driver opens git+https, git+http, git+ssh and git+file URLs.
var Driver = target.Driver{
	Kind:    kind,
	Schemes: []string{"git+https", "git+http", "git+ssh", "git+file"},
	Open: func(address string) (target.Target, error) {
		r, err := open(address)
		if err != nil {
			return nil, err
		}
		return r, nil
	},
	Redact: redact,
	Absolute: func(address string) (string, error) {
		scheme, path, _ := strings.Cut(address, ":")
		if !strings.EqualFold(scheme, "git+file") || path == "" || strings.HasPrefix(path, "/") {
			return address, nil
		}
		path, query, _ := strings.Cut(path, "?")
		path, err := filepath.Abs(path)
		return (&url.URL{Scheme: "git+file", Path: filepath.ToSlash(path), RawQuery: query}).String(), err
	},
	Hook:        hookScript,
	Cooperative: true,
	Programs: map[string]func([]string) int{
		programRemote: program(remoteHelper), programLocal: program(localPush), programSSH: program(sshPush),
		programHTTP: program(httpPush), programCheck: program(checkPush), programHook: program(runHook),
	},
}

// The time between two polls, unless the URL has the option poll, and the least that it may have.
const (
	defaultPace = 5 * time.Second
	minPace     = 100 * time.Millisecond
)

// repository is the driver's connection to one repository.
type repository struct {
	remote
	address string // without secrets
	pace    time.Duration

	// turn is taken to read or change the state, and guards known.
	turn  turn
	known *view // nil after any doubt
	// watched are the ledger's protections at the last poll, which a seal puts back. The turn guards them too.
	watched []wire.Protection
	// latest is the last state that was read or written, for callers that must not wait.
	latest atomic.Pointer[state]

	record record
}

var _ interface {
	target.Target
	target.Issuer
	target.Recorder
	target.Paced
	target.Keyed
} = (*repository)(nil)

func open(address string) (*repository, error) {
	u, err := url.Parse(address)
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Trim(u.Path, "/") == "" || (u.Scheme == "git+file") != (u.Host == "") {
		return nil, fence.Errorf(fence.Invalid, "A Git target's URL is git+https://HOST/PATH, git+ssh://USER@HOST/PATH, with a slash and no colon before the path, or git+file:///PATH.")
	}
	r := &repository{address: redact(address), pace: defaultPace, turn: newTurn(), record: record{turn: newTurn()}}
	options, err := url.ParseQuery(u.RawQuery)
	if err == nil && options.Has("poll") {
		r.pace, err = time.ParseDuration(options.Get("poll"))
		options.Del("poll")
	}
	if err != nil || len(options) > 0 || r.pace < minPace {
		return nil, fence.Errorf(fence.Invalid, "The only option of a Git target's URL is poll, with a duration of at least %v, as in ?poll=30s.", minPace)
	}
	u.Scheme, u.RawQuery, u.ForceQuery = strings.TrimPrefix(u.Scheme, "git+"), "", false
	if password, given := u.User.Password(); given && strings.HasPrefix(u.Scheme, "http") {
		// Every account on the machine can read a command line, and git would also hand the password to the user's helpers to keep.
		helper := "credential." + u.Scheme + "://" + u.Host + ".helper"
		r.config = [][2]string{{helper, ""}, {helper, `!answer() { printf 'username=%s\npassword=%s\n' "$PICKET_GIT_USER" "$PICKET_GIT_PASSWORD"; }; answer`}}
		r.env, u.User = []string{"PICKET_GIT_USER=" + u.User.Username(), "PICKET_GIT_PASSWORD=" + password}, nil
	}
	if r.url, r.unattended = u.String(), true; u.Scheme == "file" {
		r.url = u.Path
	}
	r.record.due.Store(true)
	return r, nil
}

// redact leaves out an HTTP user too, since that is often a token.
func redact(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		scheme, _, _ := strings.Cut(address, ":")
		return scheme + ":"
	}
	if u.User != nil && u.Scheme == "git+ssh" {
		u.User = url.User(u.User.Username())
	} else {
		u.User = nil
	}
	return u.String()
}

func (r *repository) Pace() time.Duration { return r.pace }
func (r *repository) UseKey(key string)   { r.key = key }
func (r *repository) Close() error        { return nil }
