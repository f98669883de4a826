package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/picket/picket/internal/files"
)

// listener is the socket and the HTTP server on it. It speaks HTTP/1.1 alone:
// under HTTP/2 a worker's stalled uploads would use up the flow-control window
// that its renewals share.
type listener struct {
	socket net.Listener
	http   *http.Server
	url    string
	open   *connections
}

func listen(config Config, handler http.Handler, clientCAs *x509.CertPool) (*listener, error) {
	secure, err := tlsConfig(config, clientCAs)
	if err != nil {
		return nil, err
	}
	limit, err := connectionLimit(config)
	if err != nil {
		return nil, err
	}
	address := cmp.Or(config.Listen, DefaultListen)
	tcp, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen must be host:port, such as %s: %w", DefaultListen, err)
	}
	if secure == nil && !tcp.IP.IsLoopback() && !config.InsecureHTTP {
		return nil, fmt.Errorf("%s is reachable from other machines, and plain HTTP would show them tokens and grants. "+
			"Give --tls-cert and --tls-key, or --insecure-http if something else encrypts the traffic", address)
	}
	socket, err := net.ListenTCP("tcp", tcp)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	l := &listener{socket: socket, url: "http://" + localAddress(address, socket), open: newConnections(limit)}
	if secure != nil {
		l.socket, l.url = tls.NewListener(socket, secure), "https://"+localAddress(address, socket)
	}
	// There is no WriteTimeout, since an acquire may wait an hour; the API sets a deadline on each reply.
	l.http = &http.Server{
		Handler:           slowStrangers(l.open.watch(handler)),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug),
		ConnContext:       l.open.accept,
		ConnState:         l.open.changed,
	}
	return l, nil
}

// connectionLimit keeps a quarter of the process's files for the ledger, the witness and the targets.
func connectionLimit(config Config) (int, error) {
	const least = 16
	asked, room := config.MaxConnections, maxFiles()/4*3
	switch {
	case asked == 0:
		return max(least, min(DefaultMaxConnections, room)), nil
	case asked < least:
		return 0, fmt.Errorf("--max-connections is %d; it must be at least %d", asked, least)
	case asked > room:
		return 0, fmt.Errorf("--max-connections is %d, but the limit on open files leaves room for %d; raise it with ulimit -n", asked, room)
	}
	return asked, nil
}

// localAddress keeps the host as it was given, since a certificate may name it.
func localAddress(address string, socket net.Listener) string {
	host, _, _ := net.SplitHostPort(address)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	return net.JoinHostPort(host, strconv.Itoa(socket.Addr().(*net.TCPAddr).Port))
}

// serve returns at a failure, or once shutdown has begun.
func (l *listener) serve() error { return l.http.Serve(l.socket) }

func (l *listener) shutdown(ctx context.Context) {
	// Shutdown would wait five seconds for each spare connection in a client's pool.
	l.http.RegisterOnShutdown(l.open.closeUnused)
	_ = l.http.Shutdown(ctx)
	_ = l.http.Close()
	_ = l.socket.Close() // in case Serve had not begun
}

func tlsConfig(config Config, clientCAs *x509.CertPool) (*tls.Config, error) {
	switch {
	case (config.TLSCert == "") != (config.TLSKey == ""):
		return nil, errors.New("--tls-cert and --tls-key must be given together")
	case config.TLSCert == "" && clientCAs != nil:
		return nil, errors.New("the identities file has rules for client certificates, which need --tls-cert and --tls-key")
	case config.TLSCert == "":
		return nil, nil
	}
	pair := &keyPair{certFile: config.TLSCert, keyFile: config.TLSKey, log: config.Log}
	if _, err := pair.current(nil); err != nil {
		return nil, err
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: pair.current, NextProtos: []string{"http/1.1"}}
	if clientCAs != nil {
		// The API verifies the chain on each request, so that a certificate
		// stops working when it expires, and a refusal can say why.
		secure.ClientCAs, secure.ClientAuth = clientCAs, tls.RequestClientCert
	}
	return secure, nil
}

// keyPair is the server's certificate, read at each handshake.
type keyPair struct {
	certFile, keyFile string
	log               *slog.Logger

	mu   sync.Mutex
	seen string // the two files as last read
	good *tls.Certificate
}

// current keeps the last good pair while the files are missing or half replaced.
func (k *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	cert, certErr := files.ReadSmall(k.certFile)
	key, keyErr := files.ReadSmall(k.keyFile)
	seen := string(cert) + "\x00" + string(key)
	if seen == k.seen {
		return k.good, nil
	}
	k.seen = seen
	pair, err := tls.X509KeyPair(cert, key)
	switch err = cmp.Or(certErr, keyErr, err); {
	case err == nil:
		k.good = &pair
	case k.good == nil:
		return nil, fmt.Errorf("load the TLS certificate %s and key %s: %w", k.certFile, k.keyFile, err)
	default:
		k.log.Warn("the TLS certificate changed but cannot be used; keeping the old one", "error", err)
	}
	return k.good, nil
}
