package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/wire"
)

func init() { register("", newPrintCredential) }

// newPrintCredential is the credential plugin of the kubeconfig. It stands in for cat, which a worker's image may lack.
func newPrintCredential(a *app) *cobra.Command {
	return &cobra.Command{Use: "print-credential FILE", Hidden: true, Args: cobra.ExactArgs(1), RunE: func(_ *cobra.Command, args []string) error {
		text, err := os.ReadFile(args[0])
		if err == nil {
			_, err = a.stdout.Write(text)
		}
		return err
	}}
}

const execVersion = "client.authentication.k8s.io/v1"

// The refresh interval is bounded on both sides, since the expiry is by another machine's clock.
const (
	minRefresh = 5 * time.Second
	maxRefresh = 4 * time.Minute
)

// withKubernetes prepares the command's environment and standard error for a grant
// that is open at a cluster. The returned function undoes that.
func (a *app) withKubernetes(client *picket.Client, lease *picket.Lease, env environment) (environment, *os.File, func(), error) {
	if !slices.Contains(lease.TargetKinds(), wire.Kubernetes) {
		return env, os.Stderr, func() {}, nil
	}
	credentials, err := kubernetesCredentials(lease, lease)
	if err != nil {
		return nil, nil, nil, err
	}
	path, remove, err := a.keepKubeconfig(lease, credentials)
	if err != nil {
		return nil, nil, nil, err
	}
	stderr, stop, err := watchDenials(client, lease, credentials)
	if err != nil {
		remove()
		return nil, nil, nil, err
	}
	return env.set("KUBECONFIG", path), stderr, func() { remove(); stop() }, nil
}

// keepKubeconfig writes the grant's credentials, and keeps them fresh until they are removed.
func (a *app) keepKubeconfig(lease *picket.Lease, credentials []wire.Credential) (path string, remove func(), err error) {
	dir, err := os.MkdirTemp("", "picket-run-")
	if err != nil {
		return "", nil, err
	}
	dir = anchored(dir)
	path = filepath.Join(dir, "kubeconfig")
	if err = writeTokens(dir, credentials); err == nil {
		err = writeKubeconfig(path, credentials)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return "", nil, err
	}
	ctx, cancel := context.WithCancel(lease)
	done := make(chan struct{})
	go func() {
		defer close(done)
		a.refreshTokens(ctx, lease, dir, credentials)
	}()
	return path, func() {
		cancel()
		<-done
		_ = os.RemoveAll(dir)
	}, nil
}

// kubernetesCredentials fails if there are none: the command would fall back on the user's own.
func kubernetesCredentials(ctx context.Context, lease *picket.Lease) ([]wire.Credential, error) {
	credentials, err := lease.Credentials(ctx)
	credentials = slices.DeleteFunc(credentials, func(c wire.Credential) bool { return c.Kind != wire.Kubernetes })
	if err == nil && len(credentials) == 0 {
		err = fence.Errorf(fence.Unavailable, "The grant on %s has no Kubernetes credential. See: picket target list", lease.Scope())
	}
	return credentials, err
}

func (a *app) refreshTokens(ctx context.Context, lease *picket.Lease, dir string, credentials []wire.Credential) {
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
		fresh, err := kubernetesCredentials(ctx, lease)
		if err == nil {
			err = writeTokens(dir, fresh)
		}
		if err == nil {
			credentials = fresh
		} else if !warned && ctx.Err() == nil {
			a.note("picket: the Kubernetes credential was not refreshed; still trying: %v", err)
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
		expires := time.Now().Add(min(time.Until(c.ExpiresAt), 10*time.Minute))
		text, _ := json.Marshal(map[string]any{"apiVersion": execVersion, "kind": "ExecCredential",
			"status": map[string]any{"token": c.Token, "expirationTimestamp": expires.UTC().Format(time.RFC3339)}})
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
	type object = map[string]any
	var clusters, users, contexts []object
	for _, c := range credentials {
		clusters = append(clusters, object{"name": c.Target, "cluster": object{
			"server": c.Server, "certificate-authority-data": c.CAData, "tls-server-name": c.ServerName}})
		users = append(users, object{"name": c.Target, "user": object{"exec": object{"apiVersion": execVersion, "interactiveMode": "Never",
			"command": self, "args": []string{"print-credential", tokenPath(filepath.Dir(path), c)}}}})
		contexts = append(contexts, object{"name": c.Target, "context": object{"cluster": c.Target, "user": c.Target, "namespace": c.Namespace}})
	}
	text, err := json.MarshalIndent(object{
		"apiVersion": "v1", "kind": "Config", "current-context": credentials[0].Target,
		"clusters": clusters, "users": users, "contexts": contexts,
	}, "", "  ")
	if err != nil {
		return err
	}
	return files.ReplaceWith(path, text)
}
