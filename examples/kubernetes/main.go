// Command kubernetes changes a protected ConfigMap with client-go, under a grant.
//
//	PICKET_TOKEN=… go run ./examples/kubernetes SCOPE NAME KEY
//
// It sets KEY to each line that it reads from standard input, and stops at the
// first write that the cluster refuses.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"time"

	"golang.org/x/oauth2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

var (
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	denied     = regexp.MustCompile(`denied request: picket: ([a-z_]+):`)
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: kubernetes SCOPE NAME KEY")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, scope, name, key string) error {
	client, err := picket.FromEnv()
	if err != nil {
		return err
	}
	defer client.Close()
	lease, err := client.Acquire(ctx, scope, picket.AcquireOptions{Wait: time.Minute})
	if err != nil {
		return err
	}
	defer func() { _ = lease.Release() }()

	credential, err := clusterCredential(lease)
	if err != nil {
		return err
	}
	cluster, err := dynamic.NewForConfig(restConfig(lease, credential))
	if err != nil {
		return err
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		patch, _ := json.Marshal(map[string]any{"data": map[string]string{key: lines.Text()}})
		// Real work passes the lease as its context, to stop early. This passes ctx,
		// to show that the cluster refuses a worker that does not stop.
		_, err := cluster.Resource(configMaps).Namespace(credential.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		if match := denied.FindStringSubmatch(fmt.Sprint(err)); match != nil {
			// A cluster keeps no record of denials unless its audit webhook is set.
			report := wire.RejectionReport{Target: credential.Target, Scope: scope, Epoch: lease.Epoch(), Code: fence.Code(match[1])}
			return errors.Join(err, client.ReportRejection(ctx, report))
		}
		if err != nil {
			return err
		}
		fmt.Printf("set %s to %s under epoch %d\n", key, lines.Text(), lease.Epoch())
	}
	return lines.Err()
}

// restConfig signs in as the grant, and fetches a new token a minute before each expires.
func restConfig(lease *picket.Lease, c wire.Credential) *rest.Config {
	tokens := oauth2.ReuseTokenSourceWithExpiry(&oauth2.Token{AccessToken: c.Token, Expiry: c.ExpiresAt}, leaseTokens{lease}, time.Minute)
	return &rest.Config{
		Host:            c.Server,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.CAData, ServerName: c.ServerName},
		WrapTransport:   func(base http.RoundTripper) http.RoundTripper { return &oauth2.Transport{Source: tokens, Base: base} },
	}
}

type leaseTokens struct{ lease *picket.Lease }

func (s leaseTokens) Token() (*oauth2.Token, error) {
	c, err := clusterCredential(s.lease)
	return &oauth2.Token{AccessToken: c.Token, Expiry: c.ExpiresAt}, err
}

func clusterCredential(lease *picket.Lease) (wire.Credential, error) {
	credentials, err := lease.Credentials(lease)
	if err != nil {
		return wire.Credential{}, err
	}
	if len(credentials) != 1 {
		return wire.Credential{}, fmt.Errorf("%s is open at %d clusters; this example needs one", lease.Scope(), len(credentials))
	}
	return credentials[0], nil
}
