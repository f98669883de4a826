package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/backends"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/takeover"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

func init() { register(groupServer, newTestServer) }

func newTestServer(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "test-server", Short: "Run a scratch server for the SDKs' test fixtures", Args: positional,
		Long: `Run a server on loopback and in a temporary folder, until standard input ends.
The Python and TypeScript test fixtures start it; see docs/testing-agents.md.

It prints its address and first token as a line of JSON. It then answers each line
of JSON on standard input with another, and so can expire a lease, which no route can.`,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runTestServer(cmd.Context()) },
	}
}

// testOrder is one line from a fixture.
type testOrder struct {
	Do         string              `json:"do"`
	Scope      string              `json:"scope"`
	Worker     string              `json:"worker"`
	URL        string              `json:"url"`
	ApplyURL   string              `json:"apply_url"`
	Protection wire.ProtectRequest `json:"protection"`
	// Folder is the test's working folder, which may have changed since it started this server.
	Folder string `json:"folder"`
}

// scratchServer carries out a fixture's orders.
type scratchServer struct {
	daemon  *daemon.Daemon
	admin   *picket.Client
	workers map[string]string // tokens by name
	targets []string          // the URLs that it has installed a fence in
}

func (a *app) runTestServer(ctx context.Context) (err error) {
	folder, err := os.MkdirTemp("", "picket-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	config := daemon.Config{Store: daemon.Store{Data: filepath.Join(folder, "data"), Backends: backends.All()}, Listen: "127.0.0.1:0", Version: buildInfo().Version}
	if config.Log, err = daemon.NewLogger(a.stderr, "", "error"); err != nil {
		return err
	}
	made, err := daemon.Init(ctx, config.Store)
	if err != nil {
		return err
	}
	s := &scratchServer{workers: map[string]string{}}
	if s.daemon, err = daemon.Start(ctx, config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.daemon.Close(), s.uninstall(context.WithoutCancel(ctx))) }()
	if s.admin, err = s.client(made.Token); err != nil {
		return err
	}
	defer s.admin.Close()
	if err := writeJSON(a.stdout, map[string]string{"url": s.daemon.URL(), "token": made.Token}, false); err != nil {
		return err
	}
	return s.serve(ctx, a.stdin, a.stdout)
}

// serve answers orders until the input or ctx ends. So the server ends with a test runner that was killed.
func (s *scratchServer) serve(ctx context.Context, in io.Reader, out io.Writer) error {
	orders := json.NewDecoder(in)
	orders.DisallowUnknownFields()
	for {
		var order testOrder
		read := make(chan error, 1)
		go func() { read <- orders.Decode(&order) }()
		select {
		case <-ctx.Done():
			return nil
		case err := <-read:
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return usagef("standard input is not an order from a test fixture: %v", err)
			}
		}
		result, err := s.carryOut(ctx, order)
		reply := map[string]any{"result": result}
		if err != nil {
			reply = map[string]any{"code": fence.CodeOf(err), "detail": fence.DetailOf(err)}
		}
		if err := writeJSON(out, reply, false); err != nil {
			return err
		}
	}
}

func (s *scratchServer) carryOut(ctx context.Context, order testOrder) (any, error) {
	switch order.Do {
	case "token":
		return s.workerToken(ctx, order.Worker)
	case "expire":
		return nil, s.daemon.API().Server().Expire(ctx, order.Scope)
	case "supersede":
		return s.supersede(ctx, order.Scope)
	case "protect":
		return nil, s.protect(ctx, order)
	default:
		return nil, fence.Errorf(fence.Invalid, "This picket knows no order %q. Use the release of your SDK.", order.Do)
	}
}

func (s *scratchServer) client(token string) (*picket.Client, error) {
	return picket.New(picket.Config{URLs: []string{s.daemon.URL()}, Token: token, AttemptTimeout: directTimeout})
}

func (s *scratchServer) workerToken(ctx context.Context, name string) (string, error) {
	if s.workers[name] == "" {
		made, err := s.admin.CreateToken(ctx, wire.TokenRequest{Name: name, Roles: []wire.Role{wire.Worker}})
		if err != nil {
			return "", err
		}
		s.workers[name] = made.Token
	}
	return s.workers[name], nil
}

func (s *scratchServer) supersede(ctx context.Context, scope string) (wire.Lease, error) {
	token, err := s.workerToken(ctx, takeover.Successor)
	if err != nil {
		return wire.Lease{}, err
	}
	successor, err := s.client(token)
	if err != nil {
		return wire.Lease{}, err
	}
	defer successor.Close()
	return takeover.Supersede(ctx, s.admin, successor, scope)
}

// protect adds the order's URL as a target, unless it is one, and protects a resource there.
func (s *scratchServer) protect(ctx context.Context, order testOrder) error {
	if err := os.Chdir(order.Folder); err != nil {
		return fence.Errorf(fence.Invalid, "The test's working folder cannot be used: %v", err)
	}
	url, err := absoluteURL(order.URL)
	if err != nil {
		return fence.Errorf(fence.Invalid, "%v", err)
	}
	known := slices.Index(s.targets, url)
	name := fmt.Sprint("test-", known+1)
	if known < 0 {
		name = fmt.Sprint("test-", len(s.targets)+1)
	}
	if known < 0 || order.ApplyURL != "" {
		request := wire.TargetRequest{Name: name, TargetSource: wire.TargetSource{URL: url}, Apply: wire.TargetSource{URL: order.ApplyURL}}
		if _, err := s.admin.AddTarget(ctx, request); err != nil {
			return err
		}
	}
	if known < 0 {
		s.targets = append(s.targets, url)
	}
	_, err = s.admin.Protect(ctx, name, order.Protection)
	return err
}

// uninstall takes the fences out again, so that the next test's server can use the same databases.
func (s *scratchServer) uninstall(ctx context.Context) (failures error) {
	ctx, cancel := context.WithTimeout(ctx, wire.SettleTime)
	defer cancel()
	for _, url := range s.targets {
		driver, _ := target.DriverFor(backends.Drivers(), url)
		t, err := driver.Open(url)
		if err == nil {
			err = t.Uninstall(ctx)
			t.Close()
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("the fence is still in %s; take it out with picket target uninstall: %w", driver.Redact(url), err))
		}
	}
	return failures
}
