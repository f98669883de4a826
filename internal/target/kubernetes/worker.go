package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/wire"
)

const execVersion = "client.authentication.k8s.io/v1"

// A token is refreshed halfway to its expiry, but within these bounds, since the cluster's clock may differ from this one.
const (
	minRefresh = 5 * time.Second
	maxRefresh = 4 * time.Minute
)

// PrepareWorker gives a command a kubeconfig for its grant, keeps the tokens in it
// fresh, and reports the denials that the command prints.
func PrepareWorker(command *runner.Command) (cleanUp func(), err error) {
	lease := command.Lease
	if len(lease.TargetKinds()) == 0 { // the lease is adopted from an outer run, which does all this
		return nil, nil
	}
	credentials, err := clusterCredentials(lease, lease)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "picket-run-")
	if err != nil {
		return nil, err
	}
	dir = runner.Anchored(dir)
	path := filepath.Join(dir, "kubeconfig")
	var stopWatching func()
	if err = errors.Join(writeTokens(dir, credentials), writeKubeconfig(path, credentials)); err == nil {
		command.Stderr, stopWatching, err = watchDenials(command.Client, lease, credentials)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	command.Env = runner.Setenv(command.Env, "KUBECONFIG", path)
	ctx, cancel := context.WithCancel(lease)
	var refreshing sync.WaitGroup
	refreshing.Go(func() { refreshTokens(ctx, lease, dir, credentials, command.Warn) })
	return func() {
		cancel()
		refreshing.Wait()
		_ = os.RemoveAll(dir)
		stopWatching()
	}, nil
}

// clusterCredentials fails if there are none: the command would fall back on the user's own.
func clusterCredentials(ctx context.Context, lease *picket.Lease) ([]wire.Credential, error) {
	credentials, err := lease.Credentials(ctx)
	credentials = slices.DeleteFunc(credentials, func(c wire.Credential) bool { return c.Kind != wire.Kubernetes })
	if err == nil && len(credentials) == 0 {
		err = fence.Errorf(fence.Unavailable, "The grant on %s has no Kubernetes credential. See: picket target list", lease.Scope())
	}
	return credentials, err
}

func refreshTokens(ctx context.Context, lease *picket.Lease, dir string, credentials []wire.Credential, warn func(error)) {
	for warned := false; ; {
		wait := maxRefresh
		for _, c := range credentials {
			wait = min(wait, time.Until(c.ExpiresAt)/2)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(wait, minRefresh)):
		}
		fresh, err := clusterCredentials(ctx, lease)
		if err == nil {
			err = writeTokens(dir, fresh)
		}
		if err == nil {
			credentials = fresh
		} else if !warned && ctx.Err() == nil {
			warn(fmt.Errorf("the Kubernetes credential was not refreshed; still trying: %w", err))
		}
		warned = err != nil
	}
}

func tokenPath(dir string, c wire.Credential) string {
	return filepath.Join(dir, url.QueryEscape(c.Target)+".json")
}

func writeTokens(dir string, credentials []wire.Credential) error {
	for _, c := range credentials {
		// A client asks again when this time comes by its own clock, which may be behind the cluster's.
		expires := time.Now().Add(min(time.Until(c.ExpiresAt), tokenLifetime))
		text, _ := json.Marshal(tree{"apiVersion": execVersion, "kind": "ExecCredential",
			"status": tree{"token": c.Token, "expirationTimestamp": expires.UTC().Format(time.RFC3339)}})
		if err := files.ReplaceWith(tokenPath(dir, c), text); err != nil {
			return fmt.Errorf("write the credential for %s: %w", c.Target, err)
		}
	}
	return nil
}

// writeKubeconfig makes one context for each target; the first is current.
// Tokens come from a credential plugin, since the Node client ignores a
// tokenFile and the Python client reads one only once.
func writeKubeconfig(path string, credentials []wire.Credential) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var clusters, users, contexts []tree
	for _, c := range credentials {
		clusters = append(clusters, tree{"name": c.Target, "cluster": tree{
			"server": c.Server, "certificate-authority-data": c.CAData, "tls-server-name": c.ServerName}})
		users = append(users, tree{"name": c.Target, "user": tree{"exec": tree{"apiVersion": execVersion, "interactiveMode": "Never",
			"command": self, "args": []string{runner.PrintCredential, tokenPath(filepath.Dir(path), c)}}}})
		contexts = append(contexts, tree{"name": c.Target, "context": tree{"cluster": c.Target, "user": c.Target, "namespace": c.Namespace}})
	}
	text, err := json.MarshalIndent(tree{
		"apiVersion": "v1", "kind": "Config", "current-context": credentials[0].Target,
		"clusters": clusters, "users": users, "contexts": contexts,
	}, "", "  ")
	if err != nil {
		return err
	}
	return files.ReplaceWith(path, text)
}
