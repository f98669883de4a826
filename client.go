// Package picket is the Go client of Picket, which stops a paused or superseded
// worker from writing.
//
// A worker calls [Client.Acquire] and works under the [Lease], a context that
// ends when the grant can no longer be trusted. Safety never rests on the
// worker noticing: the receiver rejects a write under an ended grant.
//
// Every call is bounded. A request is sent again only if it cannot have arrived
// or if repeating it changes nothing twice, and then with the same request id
// or key. When the client cannot tell whether a request was applied, the error
// matches [ErrOutcomeUnknown], whatever a later attempt was told.
package picket

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/files"
)

// DefaultURL is where picket serve listens unless told otherwise.
const DefaultURL = "http://127.0.0.1:7411"

// The variables that [ConfigFromEnv] reads.
const (
	EnvURL       = "PICKET_URL" // one URL, or several with commas between them
	EnvToken     = "PICKET_TOKEN"
	EnvTokenFile = "PICKET_TOKEN_FILE"
	EnvCAFile    = "PICKET_CA_FILE"
	EnvCertFile  = "PICKET_CERT_FILE"
	EnvKeyFile   = "PICKET_KEY_FILE"
)

// The variables that picket run adds, and [Client.AdoptFromEnv] reads.
const (
	EnvScope = "PICKET_SCOPE"
	EnvEpoch = "PICKET_EPOCH"
	EnvGrant = "PICKET_GRANT"
)

// EnvKeep tells [Client.AdoptFromEnv] to renew and release the grant. Its value is the
// grant's epoch, so that it has no effect on another grant further down a chain of processes.
const EnvKeep = "PICKET_KEEP"

const (
	defaultRetryFor       = 10 * time.Second
	defaultAttemptTimeout = 10 * time.Second
	dialTimeout           = 5 * time.Second
	idleConnections       = 256
)

// Config says where the servers are and who is calling. Printing one hides the token.
type Config struct {
	// URLs are the servers of one installation; the default is [DefaultURL].
	URLs []string
	// Token is one of Picket's tokens or an OIDC token.
	Token string `json:"-"`
	// TokenFile is read again for each request, as a Kubernetes service
	// account's must be. It is used when Token is empty.
	TokenFile string
	// CAFile holds the PEM certificates to trust instead of the system's.
	CAFile string
	// CertFile and KeyFile are a client certificate, read again for each connection.
	CertFile, KeyFile string
	// TLS is the configuration to which the files above are added.
	TLS *tls.Config `json:"-"`
	// Transport replaces the client's own, and with it the TLS settings above. It
	// sees each call as a request of its own, with that call's context.
	Transport http.RoundTripper `json:"-"`
	// RetryFor is how long after its first failure a call goes on trying. The
	// default is 10 s; if negative, each URL is tried once.
	RetryFor time.Duration
	// AttemptTimeout limits one attempt, beyond the time that the request itself
	// asks the server to wait. The default is 10 s.
	AttemptTimeout time.Duration
}

// Format prints the configuration without its secrets, whatever the verb.
func (c Config) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "picket.Config(%s)", strings.Join(c.URLs, ","))
}

// LogValue logs the configuration without its secrets.
func (c Config) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// ConfigFromEnv returns the configuration that the PICKET_ variables give.
func ConfigFromEnv() Config {
	return Config{
		URLs:      strings.FieldsFunc(os.Getenv(EnvURL), func(r rune) bool { return r == ',' || r == ' ' }),
		Token:     os.Getenv(EnvToken),
		TokenFile: os.Getenv(EnvTokenFile),
		CAFile:    os.Getenv(EnvCAFile),
		CertFile:  os.Getenv(EnvCertFile),
		KeyFile:   os.Getenv(EnvKeyFile),
	}
}

// Client calls one Picket installation as one identity. It is safe for
// concurrent use, and keeps connections open: make one and share it. Writes,
// renewals, releases and acquires that are waiting at the same moment travel in
// one request, and each keeps its own result, context and retries.
type Client struct {
	urls           []string
	active         atomic.Int32 // the URL that answered last
	token          func() string
	transport      http.RoundTripper
	pipelines      map[string][laneCount]*pipeline // by URL
	retryFor       time.Duration
	attemptTimeout time.Duration
	id             string // random; see [Client.BeginEffect]
}

// FromEnv is New(ConfigFromEnv()).
func FromEnv() (*Client, error) { return New(ConfigFromEnv()) }

// New checks the configuration and returns a client. It connects to nothing.
func New(config Config) (*Client, error) {
	c := &Client{
		id:             orNewKey(""),
		transport:      config.Transport,
		retryFor:       cmp.Or(config.RetryFor, defaultRetryFor),
		attemptTimeout: cmp.Or(max(config.AttemptTimeout, 0), defaultAttemptTimeout),
	}
	if len(config.URLs) == 0 {
		config.URLs = []string{DefaultURL}
	}
	for _, text := range config.URLs {
		base, err := parseURL(text)
		if err != nil {
			return nil, err
		}
		c.urls = append(c.urls, base)
	}
	var err error
	if c.token, err = tokenSource(config); err != nil {
		return nil, err
	}
	if c.transport == nil {
		if c.transport, err = newTransport(config); err != nil {
			return nil, err
		}
		c.pipelines = map[string][laneCount]*pipeline{}
		for _, base := range c.urls {
			var lanes [laneCount]*pipeline
			for l := writeLane; l < laneCount; l++ {
				lanes[l] = &pipeline{client: c, base: base}
			}
			c.pipelines[base] = lanes
		}
	}
	return c, nil
}

// URLs returns the servers' URLs in canonical form.
func (c *Client) URLs() []string { return append([]string(nil), c.urls...) }

// Format prints the client's URLs, whatever the verb.
func (c *Client) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "picket.Client(%s)", strings.Join(c.urls, ","))
}

// Close closes idle connections. It releases no lease.
func (c *Client) Close() {
	if t, ok := c.transport.(interface{ CloseIdleConnections() }); ok {
		t.CloseIdleConnections()
	}
}

func parseURL(text string) (string, error) {
	if strings.ContainsAny(text, "@?#") { // not repeated, since it may hold a secret
		return "", fence.Errorf(fence.Invalid, "The server's URL has a user, query or fragment. Give one such as %s, and the token apart from it.", DefaultURL)
	}
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return "", fence.Errorf(fence.Invalid, "The server's URL %q is not of the form %s or https://HOST.", text, DefaultURL)
	}
	u.Host = strings.ToLower(u.Host)
	return strings.TrimRight(u.String(), "/"), nil
}

func newTransport(config Config) (http.RoundTripper, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if config.TLS != nil {
		settings = config.TLS.Clone()
	}
	if config.CAFile != "" {
		pem, err := files.ReadSmall(config.CAFile)
		if err != nil {
			return nil, fence.Errorf(fence.Invalid, "Cannot read the CA file: %v", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fence.Errorf(fence.Invalid, "The CA file %s holds no PEM certificate.", config.CAFile)
		}
	}
	if config.CertFile != "" || config.KeyFile != "" {
		certFile, keyFile := config.CertFile, config.KeyFile
		if _, err := readCertificate(certFile, keyFile); err != nil {
			return nil, err
		}
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return readCertificate(certFile, keyFile)
		}
	}
	// HTTP/1.1 alone: an attempt that times out takes its connection with it,
	// where HTTP/2 would send the next renewal down the same dead one.
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     settings,
		TLSHandshakeTimeout: 2 * dialTimeout,
		MaxIdleConnsPerHost: idleConnections,
		IdleConnTimeout:     45 * time.Second,
		DisableCompression:  true,
	}, nil
}
