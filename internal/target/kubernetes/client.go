package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const (
	requestTimeout = 30 * time.Second
	pageSize       = "500"
	maxPages       = 200

	jsonPatch    = "application/json-patch+json"
	mergePatch   = "application/merge-patch+json"
	metadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
)

// podCredentials is where a pod finds its token and the cluster's certificate.
var podCredentials = "/var/run/secrets/kubernetes.io/serviceaccount"

// tree is any JSON object.
type tree = map[string]any

type client struct {
	config *rest.Config
	rest   *rest.RESTClient
}

func (t *Target) connect() (*client, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client != nil {
		return t.client, nil
	}
	config, err := t.restConfig()
	if err != nil {
		return nil, err
	}
	t.client, err = newClient(config)
	return t.client, err
}

func newClient(config *rest.Config) (*client, error) {
	// This package bounds its own calls, and a hold must not wait in a client's queue.
	config.QPS, config.UserAgent, config.WarningHandler = -1, "picket", rest.NoWarnings{}
	config = dynamic.ConfigFor(config)
	api, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, invalid("the cluster's credentials are not usable: %v", err)
	}
	return &client{config: config, rest: api}, nil
}

func (t *Target) disconnect() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.client != nil && t.client.rest.Client != nil {
		utilnet.CloseIdleConnectionsFor(t.client.rest.Client.Transport)
	}
	t.client = nil
}

// restConfig never falls back from one source to the other, as client-go's
// loaders do: a wrong file must not lead to whichever cluster is at hand.
func (a address) restConfig() (*rest.Config, error) {
	if a.kubeconfig == "" {
		host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
		if host == "" || port == "" {
			return nil, invalid("kubernetes://in-cluster works only in a pod, and KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is not set")
		}
		return &rest.Config{Host: "https://" + net.JoinHostPort(host, port), BearerTokenFile: filepath.Join(podCredentials, "token"),
			TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(podCredentials, "ca.crt")}}, nil
	}
	file, err := clientcmd.LoadFromFile(a.kubeconfig)
	if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
		return nil, invalid("the Picket server cannot read the kubeconfig: %v", err)
	}
	if err != nil { // a parser's error may quote the file, which holds secrets
		return nil, invalid("%s is not a valid kubeconfig; kubectl config view --kubeconfig shows why", a.kubeconfig)
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, invalid("kubeconfig %s: %v", a.kubeconfig, err)
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, a.context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, invalid("kubeconfig %s selects no cluster; set its current-context, or add &context=NAME to the URL", a.kubeconfig)
	}
	if err != nil {
		return nil, invalid("kubeconfig %s: %v", a.kubeconfig, err)
	}
	return config, nil
}

// call is one request. Body and reply are optional.
type call struct {
	method, path        string
	query               url.Values
	contentType, accept string
	body, reply         any
	warnings            *[]string
}

func (t *Target) do(ctx context.Context, c call) error {
	api, err := t.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := c.request(api.rest)
	if err != nil {
		return err
	}
	result := request.Do(ctx)
	if c.warnings != nil {
		for _, warning := range result.Warnings() {
			*c.warnings = append(*c.warnings, warning.Text)
		}
	}
	err = result.Error()
	if _, answered := errors.AsType[*apierrors.StatusError](err); apierrors.IsUnauthorized(err) || err != nil && !answered && ctx.Err() == nil {
		t.disconnect() // the kubeconfig may have been replaced
	}
	if err != nil || c.reply == nil {
		return err
	}
	data, _ := result.Raw()
	return kjson.Unmarshal(data, c.reply) // which keeps integers exact
}

func (c call) request(api *rest.RESTClient) (*rest.Request, error) {
	request := api.Verb(c.method).AbsPath(c.path).MaxRetries(2).SetHeader("Accept", "application/json")
	if c.accept != "" {
		request.SetHeader("Accept", c.accept, "application/json")
	}
	for name := range c.query {
		request.Param(name, c.query.Get(name))
	}
	if c.body == nil {
		return request, nil
	}
	data, err := json.Marshal(c.body)
	if c.contentType == "" {
		c.contentType = "application/json"
	}
	return request.SetHeader("Content-Type", c.contentType).Body(data), err
}

func (t *Target) get(ctx context.Context, path string, reply any) error {
	return t.do(ctx, call{method: http.MethodGet, path: path, reply: reply})
}

func (t *Target) post(ctx context.Context, path string, body, reply any) error {
	return t.do(ctx, call{method: http.MethodPost, path: path, body: body, reply: reply})
}

// delete takes "already gone" for success.
func (t *Target) delete(ctx context.Context, path string, query url.Values) error {
	if err := t.do(ctx, call{method: http.MethodDelete, path: path, query: query}); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// list reads a whole collection, a page at a time.
func list[T any](ctx context.Context, t *Target, path, selector, accept string) ([]T, error) {
	var items []T
	query := url.Values{"limit": {pageSize}, "labelSelector": {selector}}
	for range maxPages {
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		if err := t.do(ctx, call{method: http.MethodGet, path: path, query: query, accept: accept, reply: &page}); err != nil {
			return nil, err
		}
		if items = append(items, page.Items...); page.Metadata.Continue == "" {
			return items, nil
		}
		query.Set("continue", page.Metadata.Continue)
	}
	return nil, fmt.Errorf("%s has more than %d pages of %s", path, maxPages, pageSize)
}

// listOwn returns the metadata of what this target made in a collection.
func (t *Target) listOwn(ctx context.Context, path string) ([]metav1.PartialObjectMetadata, error) {
	return list[metav1.PartialObjectMetadata](ctx, t, path, t.selector(), metadataList)
}

func (a address) selector() string { return ownerLabel + "=" + a.namespace }

func (a address) metadata(name string) tree {
	return tree{"name": name, "labels": tree{ownerLabel: a.namespace}}
}

// own returns the path of a collection in Picket's namespace.
func (a address) own(plural string) string { return "/api/v1/namespaces/" + a.namespace + "/" + plural }

// absent tells a missing object from a kind or version that is no longer served,
// under which the object may live on.
func absent(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

// await repeats try until it succeeds, and otherwise returns its last complete failure.
func await(ctx context.Context, limit time.Duration, try func() error) error {
	var last error
	for deadline := time.Now().Add(limit); ; {
		err := try()
		if err == nil || time.Now().After(deadline) {
			return err
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(50 * time.Millisecond):
		}
	}
}
