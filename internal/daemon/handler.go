package daemon

import (
	"context"
	"net/http"
	"time"
)

// ServeHandler serves a handler other than the API until ctx ends, under the same
// rules for addresses and TLS. It uses config's Listen, TLSCert, TLSKey,
// InsecureHTTP and Log, and calls ready with the URL once it listens.
func ServeHandler(ctx context.Context, config Config, handler http.Handler, ready func(url string)) error {
	l, err := listen(config, handler, nil)
	if err != nil {
		return err
	}
	served := make(chan error, 1)
	go func() { served <- l.serve() }()
	ready(l.url)
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	l.shutdown(grace)
	return err
}
