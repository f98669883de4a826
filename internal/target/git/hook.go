package git

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/picket/picket/fence"
)

const (
	// hookBanner begins the line by which the hook tells the driver that it is there. Then comes hookWhole
	// and the exempt logins, or else what keeps the hook from seeing every push.
	hookBanner = "picket-hook: "
	hookWhole  = "in force."
	// uninstalledFile, in the repository's folder, tells a fence that was removed on purpose from one that was lost.
	uninstalledFile = "picket-uninstalled"
)

func hookScript(exempt []string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	logins := ""
	for _, login := range exempt {
		if login == "" || strings.ContainsAny(login, "\r\n") {
			return "", fence.Errorf(fence.Invalid, "%q is not a login.", login)
		}
		logins += " " + quote(login)
	}
	return `#!/bin/sh
# Picket's hook. To install it, in the repository's folder on the server:
#
#   1. git config receive.advertisePushOptions true
#   2. Save this file as hooks/proc-receive, and make it executable.
#   3. git config receive.procReceiveRefs refs
#
# It needs the picket program on the server, at the path below or in PATH. It calls no Picket
# server. The words at the end of the last line are the logins that push without a grant.
picket=` + quote(self) + `
[ -x "$picket" ] || picket=picket
exec "$picket" ` + programHook + logins + "\n", nil
}

// hook is one push, as the hook sees it. It is a proc-receive hook, because no other is told whether a push is atomic.
type hook struct {
	commands []command
	options  []string
	atomic   bool
	login    string
	exempt   []string
}

// runHook speaks the protocol that githooks describes in Git's manual. It only ever refuses a push, or lets git carry it out.
func runHook(ctx context.Context, exempt []string) error {
	in := bufio.NewReader(os.Stdin)
	greeting, err := readSection(in)
	if err != nil || len(greeting) == 0 {
		return errors.New("only git runs this command, as its proc-receive hook")
	}
	_, offered, _ := strings.Cut(greeting[0], "\x00")
	h := hook{atomic: slices.Contains(strings.Fields(offered), "atomic"), login: pusherLogin(), exempt: exempt}
	hasOptions, answer := slices.Contains(strings.Fields(offered), "push-options"), "version=1"
	if hasOptions {
		answer += "\x00push-options"
	}
	if _, err := io.WriteString(os.Stdout, section(answer+"\n")); err != nil {
		return err
	}
	lines, err := readSection(in)
	if err == nil && hasOptions {
		h.options, err = readSection(in)
	}
	if err != nil {
		return err
	}
	for _, line := range lines {
		c, ok := parseCommand(line)
		if !ok {
			return fmt.Errorf("git sent the command %.200q, which Picket does not know", line)
		}
		h.commands = append(h.commands, c)
	}
	refusal := h.decide(ctx)
	if refusal != nil && fence.CodeOf(refusal) == "" {
		refusal = fence.Errorf(fence.Unavailable, "Picket's hook could not check the push: %v", refusal)
	}
	if refusal != nil {
		_ = printRefusal(refusal)
	}
	var results []string
	for _, c := range h.commands {
		if refusal != nil {
			results = append(results, "ng "+c.ref+" "+string(fence.CodeOf(refusal)))
		} else {
			results = append(results, "ok "+c.ref, "option fall-through")
		}
	}
	_, err = io.WriteString(os.Stdout, section(results...))
	return err
}

// pusherLogin returns who the server says is pushing: the name that a forced SSH command, a web server or gitolite has set, or else the account.
func pusherLogin() string {
	login := cmp.Or(os.Getenv("PICKET_PUSHER"), os.Getenv("REMOTE_USER"), os.Getenv("GL_USER"))
	if login != "" {
		return login
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return fmt.Sprint("uid ", os.Getuid())
}

func (h *hook) option(prefix string) (value string, given bool) {
	for _, option := range h.options {
		if rest, ok := strings.CutPrefix(strings.TrimSuffix(option, "\n"), prefix); ok {
			value, given = rest, true
		}
	}
	return value, given
}

// here prepares git in the server's repository. It ignores refs/replace, through which a pusher could show it another state.
func here(ctx context.Context, args ...string) *exec.Cmd {
	return commandIn(ctx, append(os.Environ(), "GIT_NO_REPLACE_OBJECTS=1"), "git", args...)
}

func (h *hook) decide(ctx context.Context) error {
	text, _ := h.option(grantOption)
	by := pusher{grant: fence.Grant(text), login: h.login}
	v, err := readHere(ctx, by.grant.Epoch())
	if err != nil {
		return err
	}
	exempt := slices.Contains(h.exempt, h.login)
	key, fromDriver := h.option(keyOption)
	if onlyAsking := len(h.commands) == 1 && h.commands[0].ref == noRef && isZero(h.commands[0].new); fromDriver || onlyAsking {
		if h.announce(ctx); onlyAsking {
			return nil
		}
	}
	switch {
	case fromDriver:
		return h.decideForDriver(v, key, exempt)
	case exempt && by.grant == "":
		return h.leavesOwnRefs(ctx, v, nil)
	case v.state == nil && exists(uninstalledFile):
		return nil
	case v.state == nil:
		return cmp.Or(fenceGone(h.commands).rejection, h.leavesOwnRefs(ctx, v, nil))
	}
	verdict := v.judge(by, h.commands, time.Now())
	if verdict.rejection != nil {
		return verdict.rejection
	}
	var added []command
	if len(verdict.moves) > 0 {
		if added, err = h.fenceOf(ctx, v, by.grant.Epoch(), verdict.moves); err != nil {
			return err
		}
	}
	return h.leavesOwnRefs(ctx, v, added)
}

// readHere returns a view with the refs that bear on one grant. It has no state if there is no fence.
func readHere(ctx context.Context, epoch fence.Epoch) (*view, error) {
	out, _, err := run(ctx, here(ctx, "for-each-ref", "--format=%(objectname)%09%(refname)", stateRef, grantRef(epoch), closingRef(epoch)))
	v := &view{refs: parseRefs(out)}
	if err != nil || v.refs[stateRef] == "" {
		return v, err
	}
	objects, err := readObjects(ctx, here(ctx, "cat-file", "--batch"), v.refs[stateRef]+":"+fileName)
	if err == nil {
		v.state, err = parseState(objects[0])
	}
	return v, err
}

func (h *hook) announce(ctx context.Context) {
	// Any other value, such as one that names only some refs or only some kinds of change, lets a push pass the hook by.
	routed, _, _ := run(ctx, here(ctx, "config", "--get-all", "receive.procReceiveRefs"))
	if strings.TrimSuffix(strings.TrimSpace(routed), "/") != "refs" {
		say("%s", hookBanner+"receive.procReceiveRefs must have the one value refs")
	} else {
		say("%s %s", hookBanner+hookWhole, strings.Join(h.exempt, ", "))
	}
}

// decideForDriver lets the server change anything. Without its key, as in picket target seal, the pusher must be exempt.
func (h *hook) decideForDriver(v *view, key string, exempt bool) error {
	if v.state == nil { // whoever comes first installs the fence
		if slices.ContainsFunc(h.commands, func(c command) bool { return !isOwn(c.ref) }) {
			return errFenceGone
		}
	} else if !exempt && (key == "" || subtle.ConstantTimeCompare([]byte(hashOfKey(key)), []byte(v.KeyHash)) != 1) {
		return fence.Errorf(fence.Forbidden, "Only the Picket server that owns the fence, or a login that the hook exempts, may change it. %s is neither.", h.login)
	}
	for _, c := range h.commands {
		if c.ref == stateRef && isZero(c.new) {
			return os.WriteFile(uninstalledFile, nil, 0o666)
		}
		if c.ref == stateRef && exists(uninstalledFile) {
			return os.Remove(uninstalledFile)
		}
	}
	return nil
}

// fenceOf returns the commands with which the helper has fenced the push, and an error if they are not all there.
func (h *hook) fenceOf(ctx context.Context, v *view, epoch fence.Epoch, moves []move) ([]command, error) {
	unfenced := fence.Errorf(fence.GrantRequired, "A push under a grant must be atomic, and move the grant's ref to its own record. Use: picket run SCOPE -- git push")
	i := slices.IndexFunc(h.commands, func(c command) bool { return c.ref == grantRef(epoch) })
	if i < 0 || !h.atomic || isZero(h.commands[i].old) {
		return nil, unfenced
	}
	objects, err := readObjects(ctx, here(ctx, "cat-file", "--batch"), h.commands[i].new)
	if err != nil {
		return nil, err
	}
	claimed, _ := parsePush(objects[0])
	// Of the record, the pusher chooses only the time and the nonce.
	added, _ := push{Epoch: epoch, Executor: v.grant(epoch).Executor, Time: claimed.Time, After: h.commands[i].old, Nonce: claimed.Nonce, Moves: moves}.fence()
	if slices.ContainsFunc(added, func(c command) bool { return !slices.Contains(h.commands, c) }) {
		return nil, unfenced
	}
	return added, nil
}

// leavesOwnRefs returns an error if the push has other commands on Picket's refs than those allowed,
// or reaches one of them or a protected branch through a symbolic ref.
func (h *hook) leavesOwnRefs(ctx context.Context, v *view, allowed []command) error {
	for _, c := range h.commands {
		if slices.Contains(allowed, c) {
			continue
		}
		if isOwn(c.ref) {
			if len(h.options) == 0 && slices.ContainsFunc(h.commands, func(c command) bool { return c.ref == noRef }) { // the driver, unable to send its key
				return fence.Errorf(fence.Forbidden, "Picket's hook needs push options. On the server: git config receive.advertisePushOptions true")
			}
			return errOwnRefs
		}
		out, _, err := run(ctx, here(ctx, "symbolic-ref", "--quiet", "--", c.ref))
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 { // it is not symbolic
			continue
		}
		if err != nil {
			return err
		}
		if to := strings.TrimSpace(out); isOwn(to) || v.state != nil && v.protection(to) != nil {
			return fence.Errorf(fence.Forbidden, "%s is a symbolic ref to %s, which is fenced. Push to that by its own name.", c.ref, to)
		}
	}
	return nil
}
