package git

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/picket/picket/internal/runner"
)

// location is a repository's URL in its parts. The protocol is file, ssh or git, or else the name of a remote helper.
type location struct{ protocol, host, port, path string }

var (
	helperURL = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)::(.*)$`)
	schemeURL = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]*)://([^/]*)(.*)$`)
	hostPort  = regexp.MustCompile(`^(.*?)(?::(\d*))?$`)
	shortSSH  = regexp.MustCompile(`(?s)^((?:[^/:\[]*\[[^\]]*\])|[^/:]+):(.*)$`)
	brackets  = strings.NewReplacer("[", "", "]", "")
)

// locate reads a URL in any of git's forms. The host keeps its user.
func locate(address string) location {
	if m := helperURL.FindStringSubmatch(address); m != nil {
		return location{protocol: m[1], path: m[2]}
	}
	if m := schemeURL.FindStringSubmatch(address); m != nil {
		host := hostPort.FindStringSubmatch(m[2])
		l := location{strings.TrimSuffix(strings.TrimPrefix(m[1], "git+"), "+git"), brackets.Replace(host[1]), host[2], m[3]}
		if path, err := url.PathUnescape(l.path); err == nil {
			l.path = path
		}
		if l.protocol != "file" && strings.HasPrefix(l.path, "/~") {
			l.path = l.path[1:]
		}
		return l
	}
	if m := shortSSH.FindStringSubmatch(address); m != nil {
		l := location{protocol: "ssh", host: brackets.Replace(m[1]), path: m[2]}
		if host := hostPort.FindStringSubmatch(l.host); strings.Count(l.host, ":") == 1 {
			l.host, l.port = host[1], host[2]
		}
		return l
	}
	return location{protocol: "file", path: address}
}

// identity is the same for the usual spellings of one repository, over any protocol.
func (l location) identity() string {
	path := strings.TrimSuffix(l.path, "/")
	if l.protocol == "file" {
		path = runner.Anchored(path)
		for _, name := range []string{path + ".git", path} {
			if resolved, err := filepath.EvalSymlinks(name); err == nil {
				path = resolved
			}
		}
		l.host = ""
	}
	return strings.ToLower(l.host[strings.LastIndex(l.host, "@")+1:]) + ":" + strings.Trim(strings.TrimSuffix(path, ".git"), "/~")
}

// settings are the worker's Git settings that say how to reach a URL.
type settings [][2]string

func (s settings) get(name string) (value string) {
	for _, pair := range s {
		if pair[0] == name {
			value = pair[1]
		}
	}
	return value
}

// rewrite applies the longest insteadOf, which git skips for a URL that a pushInsteadOf has matched.
func (s settings) rewrite(address string) string {
	rewritten, longest := address, -1
	for _, pair := range s {
		if base, ok := strings.CutSuffix(pair[0], ".insteadof"); ok && strings.HasPrefix(address, pair[1]) && len(pair[1]) > longest {
			rewritten, longest = strings.TrimPrefix(base, "url.")+address[len(pair[1]):], len(pair[1])
		}
	}
	return rewritten
}

// allows is git's policy on protocols, which git has applied only to the name picket.
func (s settings) allows(protocol string) bool {
	if list, set := os.LookupEnv("GIT_ALLOW_PROTOCOL"); set {
		return slices.Contains(strings.Split(list, ":"), protocol)
	}
	policy := cmp.Or(s.get("protocol."+protocol+".allow"), s.get("protocol.allow"),
		map[string]string{"http": "always", "https": "always", "ssh": "always", "git": "always", "ext": "never"}[protocol], "user")
	return strings.EqualFold(policy, "always") || strings.EqualFold(policy, "user") && os.Getenv("GIT_PROTOCOL_FROM_USER") != "0"
}

// ssh returns the shell command with which git would reach a host. With sendVersion it passes on GIT_PROTOCOL, if it is known to be OpenSSH.
func (s settings) ssh(l location, sendVersion bool) string {
	command := cmp.Or(os.Getenv("GIT_SSH_COMMAND"), s.get("core.sshcommand"), quote(cmp.Or(os.Getenv("GIT_SSH"), "ssh")))
	name, _, _ := strings.Cut(command, " ")
	variant := cmp.Or(os.Getenv("GIT_SSH_VARIANT"), s.get("ssh.variant"), strings.TrimSuffix(filepath.Base(strings.Trim(name, `'"`)), ".exe"))
	switch variant = strings.ToLower(variant); {
	case l.port == "":
	case strings.HasSuffix(variant, "plink") || variant == "putty":
		command += " -P " + l.port
	default:
		command += " -p " + l.port
	}
	if sendVersion && variant == "ssh" {
		command += " -o SendEnv=GIT_PROTOCOL"
	}
	return command + " " + quote(l.host)
}

// remoteHelper is git-remote-picket NAME URL. It makes the connection that git would have made,
// with whichever program the worker has chosen for that. See gitremote-helpers in Git's manual.
func remoteHelper(ctx context.Context, args []string) error {
	if len(args) != 2 {
		return errors.New("only git runs this command, with a remote's name and its URL")
	}
	var config settings
	config, err := readConfig(ctx, `^url\..*\.insteadof$|^protocol\.((.*\.)?allow|version)$|^core\.sshcommand$|^ssh\.variant$`)
	if err != nil {
		return err
	}
	address := config.rewrite(args[1])
	l := locate(address)
	switch {
	case !config.allows(l.protocol):
		return fmt.Errorf("transport '%s' not allowed", l.protocol)
	case !slices.Contains([]string{"file", "ssh", "git", "ext"}, l.protocol):
		// The other helper keeps this environment, in which the programs that it runs fence the push.
		cmd := commandIn(ctx, os.Environ(), "git", "remote-"+l.protocol, args[0], strings.TrimPrefix(address, l.protocol+"::"))
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
		return cmd.Run()
	case strings.HasPrefix(l.host, "-") || strings.HasPrefix(l.path, "-"):
		return errors.New("a host or a path that begins with - is not allowed")
	}
	fromGit := bufio.NewReader(os.Stdin)
	service, serviceCommand, err := awaitConnect(fromGit)
	if service == "" {
		return err
	}
	side, script := &remote{url: address}, serviceCommand+" "+quote(l.path)
	env := withoutHelper(os.Environ())
	// Git keeps these from the other side too, which has a repository and settings of its own.
	for _, name := range append([]string{"GIT_DIR", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_CONFIG_COUNT", "GIT_IMPLICIT_WORK_TREE"}, repositoryVariables...) {
		if name != "GIT_NAMESPACE" {
			env = runner.Setenv(env, name, "")
		}
	}
	// Git asks for version 2 of its protocol only when it fetches, as it does from a push's URL for push.negotiate.
	version2 := service == "git-upload-pack" && cmp.Or(config.get("protocol.version"), "2") == "2"
	if version2 {
		env = runner.Setenv(env, "GIT_PROTOCOL", "version=2")
	}
	argv := []string{"sh", "-c", script}
	if l.protocol == "ssh" {
		side, argv[2] = overSSH(config.ssh(l, false), l.path), config.ssh(l, version2)+" "+quote(script)
	} else if serviceCommand == service {
		argv = []string{"git", strings.TrimPrefix(service, "git-"), l.path}
	}
	dial := func() (*connection, error) { return start(commandIn(ctx, env, argv[0], argv[1:]...)) }
	switch l.protocol {
	case "git":
		dial = func() (*connection, error) { return dialDaemon(service, l, version2) }
	case "ext":
		side.config = [][2]string{{"protocol.ext.allow", "always"}} // the worker's own repository has allowed it
		dial = func() (*connection, error) { return dialCommand(ctx, args[0], service, l) }
	}
	if service == "git-receive-pack" {
		return pushThrough(ctx, fromGit, address, side, dial)
	}
	c, err := dial()
	if err != nil {
		return err
	}
	return c.relay(fromGit)
}

// awaitConnect answers git until it asks for a service, and returns that with the command to run for it.
func awaitConnect(fromGit *bufio.Reader) (service, command string, _ error) {
	for {
		line, err := fromGit.ReadString('\n')
		if line = strings.TrimSuffix(line, "\n"); err != nil || line == "" {
			return "", "", nil //nolint:nilerr // git has no more to say
		}
		answer := "unsupported\n"
		if line == "capabilities" {
			answer = "connect\noption\n\n"
		} else if path, ok := strings.CutPrefix(line, "option servpath "); ok {
			answer, command = "ok\n", path
			if unquoted, err := strconv.Unquote(path); err == nil && path[0] == '"' {
				command = unquoted
			}
		} else if service, ok = strings.CutPrefix(line, "connect "); ok {
			_, err = io.WriteString(os.Stdout, "\n")
			return service, cmp.Or(command, service), err
		}
		if _, err := io.WriteString(os.Stdout, answer); err != nil {
			return "", "", err
		}
	}
}

// dialCommand has git run the command of an ext:: URL, which may be a program that Picket has no script for.
func dialCommand(ctx context.Context, name, service string, l location) (*connection, error) {
	c, err := start(outside(ctx, "git", "remote-ext", name, l.path))
	if err == nil {
		_, err = io.WriteString(c.in, "connect "+service+"\n")
	}
	if err == nil {
		_, err = io.CopyN(io.Discard, c.out, 1) // the empty line that says yes
	}
	return c, err
}

func dialDaemon(service string, l location, version2 bool) (*connection, error) {
	c, err := net.Dial("tcp", net.JoinHostPort(l.host, cmp.Or(l.port, "9418")))
	if err != nil {
		return nil, err
	}
	request := service + " " + l.path + "\x00host=" + strings.TrimSuffix(l.host+":"+l.port, ":") + "\x00"
	if version2 {
		request += "\x00version=2\x00"
	}
	_, err = io.WriteString(c, packet(request))
	return &connection{halfClosing{c.(*net.TCPConn)}, c, c.Close}, err
}

type halfClosing struct{ *net.TCPConn }

func (c halfClosing) Close() error { return c.CloseWrite() }
