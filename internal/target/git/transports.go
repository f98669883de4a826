package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/picket/picket/internal/runner"
)

// The hidden commands of picket that git runs. See [scripts] for how it comes to.
const (
	programRemote = "git-remote"
	programLocal  = "git-local-push"
	programSSH    = "git-ssh-push"
	programHTTP   = "git-http-push"
	programCheck  = "git-check-push"
	programHook   = "git-hook"
)

// errReported is a failure that git, or a program of its, explains.
var errReported = errors.New("git has the error")

func program(do func(ctx context.Context, args []string) error) func([]string) int {
	return func(args []string) int {
		err := do(context.Background(), args)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
			return exit.ExitCode()
		}
		if err == nil {
			return 0
		}
		if !errors.Is(err, errReported) {
			say("picket: %s", err.Error())
		}
		return 1
	}
}

// connection is a conversation with git receive-pack, here or on a host.
type connection struct {
	in   io.WriteCloser
	out  io.Reader
	wait func() error
}

func start(cmd *exec.Cmd) (*connection, error) {
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	cmd.Stderr = os.Stderr
	return &connection{in, bufio.NewReaderSize(out, 64<<10), cmd.Wait}, cmd.Start()
}

// relay joins a connection to git for the rest of its conversation.
func (c *connection) relay(fromGit io.Reader) error {
	go func() {
		_, _ = io.Copy(c.in, fromGit)
		_ = c.in.Close()
	}()
	_, err := io.Copy(os.Stdout, c.out)
	return errors.Join(err, c.wait())
}

// end hangs up. A host that has had no request gets an empty one, or it would complain.
func (c *connection) end(used bool) error {
	if !used {
		_, _ = io.WriteString(c.in, flushPacket)
	}
	_ = c.in.Close()
	_, _ = io.Copy(io.Discard, c.out)
	return c.wait()
}

// pushThrough fences a push over a transport on which git and the host keep one connection.
func pushThrough(ctx context.Context, fromGit *bufio.Reader, address string, side *remote, dial func() (*connection, error)) error {
	c, err := dial()
	if err != nil {
		return err
	}
	used := false
	h := &helper{address: address, git: os.Stdout, side: func(context.Context) (*remote, error) { return side, nil }}
	h.post = func(write func(io.Writer) error) (io.Reader, error) {
		if used {
			_ = c.end(true)
			again, err := dial()
			if err != nil {
				return nil, err
			}
			c = again
			if _, err := readSection(c.out); err != nil {
				return nil, err
			}
		}
		used = true
		_ = write(c.in) // a host that hangs up early says why in its reply
		_ = c.in.Close()
		return c.out, nil
	}
	fenced, err := h.greet(c.out)
	if err != nil {
		_ = c.in.Close()
		return errors.Join(c.wait(), err)
	}
	if !fenced {
		return c.relay(fromGit)
	}
	q, err := readRequest(fromGit)
	defer q.close()
	if errors.Is(err, io.EOF) && len(q.commands) == 0 { // git has given up, as after a pre-push hook's refusal
		err = nil
	} else if err == nil && len(q.commands) > 0 {
		err = h.serve(ctx, q)
	}
	if ended := c.end(used); err == nil && used {
		return ended
	}
	return err
}

func outside(ctx context.Context, name string, args ...string) *exec.Cmd {
	return commandIn(ctx, withoutHelper(os.Environ()), name, args...)
}

// localPush stands in for git receive-pack PATH.
func localPush(ctx context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("only git runs this command, with a repository's path")
	}
	return pushThrough(ctx, bufio.NewReader(os.Stdin), runner.Anchored(args[0]), &remote{url: runner.Anchored(args[0])}, func() (*connection, error) {
		return start(outside(ctx, "git", "receive-pack", args[0]))
	})
}

// sshPush stands in for ssh OPTIONS... HOST "git-receive-pack 'PATH'".
func sshPush(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("only git runs this command, with the arguments of ssh")
	}
	_, quoted, _ := strings.Cut(args[len(args)-1], " '")
	path := strings.NewReplacer(`'\''`, `'`, `'\!'`, `!`).Replace(strings.TrimSuffix(quoted, "'"))
	ssh := "ssh"
	for _, arg := range args[:len(args)-1] {
		ssh += " " + quote(arg)
	}
	return pushThrough(ctx, bufio.NewReader(os.Stdin), args[len(args)-2]+":"+path, overSSH(ssh, path), func() (*connection, error) {
		return start(outside(ctx, "ssh", args...))
	})
}

// overSSH reaches a path through a shell command that names the host already. So it drops the host that git gives it.
func overSSH(ssh, path string) *remote {
	return &remote{url: "picket.invalid:" + path, env: []string{`GIT_SSH_COMMAND=reach() { ` + ssh + ` "$2"; }; reach`, "GIT_SSH_VARIANT=simple"}}
}

// quote makes one word for a shell, in the way that git does. A restricted shell on a host accepts no other.
func quote(text string) string {
	return "'" + strings.NewReplacer(`'`, `'\''`, `!`, `'\!'`).Replace(text) + "'"
}

// httpPush stands in for git send-pack --stateless-rpc. That program gets the host's advertisement from
// git-remote-http, and gives it a request in packets to post. So credentials, proxies and certificates stay git's own work.
func httpPush(ctx context.Context, args []string) error {
	i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "://") && !strings.HasPrefix(arg, "-") })
	if i < 0 || !slices.Contains(args, "--stdin") {
		return errors.New("this version of git sends a push over HTTP in a way that Picket does not know, so nothing was pushed")
	}
	sendPack, err := start(outside(ctx, "git", args...))
	if err != nil {
		return err
	}
	host := bufio.NewReader(os.Stdin)
	url := cmp.Or(os.Getenv(envURL), args[i])
	h := &helper{address: url, git: sendPack.in, side: func(ctx context.Context) (*remote, error) { return overHTTP(ctx, url) }}
	h.post = func(write func(io.Writer) error) (io.Reader, error) {
		body := bufio.NewWriterSize(packetWriter{os.Stdout}, maxPacket)
		if err := errors.Join(write(body), body.Flush()); err != nil {
			return nil, err
		}
		if _, err := io.WriteString(os.Stdout, flushPacket); err != nil {
			return nil, err
		}
		if _, err := host.Peek(1); err != nil {
			return nil, errReported
		}
		return host, nil
	}
	refspecs, err := readSection(host)
	if err == nil {
		_, err = io.WriteString(sendPack.in, section(refspecs...))
	}
	fenced := false
	if err == nil {
		fenced, err = h.greet(host)
	}
	if err == nil && fenced {
		err = serveHTTP(ctx, h, sendPack.out)
	}
	if err != nil {
		return err
	}
	return sendPack.relay(host)
}

func serveHTTP(ctx context.Context, h *helper, sendPack io.Reader) error {
	body := bufio.NewReader(&packetReader{from: sendPack})
	q, err := readRequest(body)
	defer q.close()
	if err != nil && (!errors.Is(err, io.EOF) || len(q.commands) > 0) {
		return err
	}
	if _, err := io.Copy(io.Discard, body); err != nil {
		return errReported
	}
	if len(q.commands) == 0 { // the flush that was read is the one with which send-pack ends its requests
		_, err = io.WriteString(os.Stdout, flushPacket)
		return err
	}
	return h.serve(ctx, q)
}

// overHTTP reaches a URL with the credentials and settings of the worker's own repository.
func overHTTP(ctx context.Context, url string) (*remote, error) {
	config, err := readConfig(ctx, `^(http|credential)\.|^core\.askpass$`)
	r := &remote{url: url}
	for _, pair := range config {
		// An empty value clears a list, of which the scratch repository would have the global part twice.
		if cleared := [2]string{pair[0], ""}; (strings.HasSuffix(pair[0], ".extraheader") || strings.HasSuffix(pair[0], ".helper")) && !slices.Contains(r.config, cleared) {
			r.config = append(r.config, cleared)
		}
	}
	r.config = append(r.config, config...)
	return r, err
}

// readConfig returns the worker's settings whose names match a pattern, in git's order.
func readConfig(ctx context.Context, pattern string) (config [][2]string, _ error) {
	cmd := outside(ctx, "git", "config", "--null", "--get-regexp", pattern)
	cmd.Env = runner.Setenv(cmd.Env, "GIT_CONFIG", "") // git config would read that file alone, and a push ignores it
	out, _, err := run(ctx, cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 { // there are none
		return nil, nil
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(out, "\x00"), "\x00") {
		name, value, valued := strings.Cut(entry, "\n")
		if !valued {
			value = "true"
		}
		config = append(config, [2]string{name, value})
	}
	return config, err
}

type packetWriter struct{ to io.Writer }

func (w packetWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, maxPacket) {
		if _, err := io.WriteString(w.to, packet(string(part))); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

// packetReader reads the data of packets, and ends at a flush.
type packetReader struct {
	from  io.Reader
	rest  []byte
	ended bool
}

func (r *packetReader) Read(data []byte) (_ int, err error) {
	for len(r.rest) == 0 {
		if r.ended {
			return 0, io.EOF
		}
		if r.rest, err = readPacket(r.from); errors.Is(err, io.EOF) {
			return 0, errReported
		} else if err != nil {
			return 0, err
		}
		r.ended = r.rest == nil
	}
	n := copy(data, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
