package daemon_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"testing"

	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/daemon/daemontest"
	"github.com/picket/picket/internal/testserver"
)

func TestAnotherHandlerIsServedUnderTheSameRules(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	config := daemon.Config{Listen: ":0", Log: slog.New(slog.DiscardHandler)}
	err := daemon.ServeHandler(ctx, config, http.NotFoundHandler(), func(string) { stop() })
	testserver.Fails(t, err, "--insecure-http")

	ca := daemontest.NewCA(t)
	pair := ca.IssueServer(t)
	config.Listen, config.TLSCert, config.TLSKey = "127.0.0.1:0", pair.CertFile, pair.KeyFile
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}}
	err = daemon.ServeHandler(ctx, config, http.NotFoundHandler(), func(url string) {
		defer stop()
		response, err := client.Get(url)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if response.TLS == nil || response.StatusCode != http.StatusNotFound {
			t.Errorf("%s answered %s", url, response.Status)
		}
	})
	testserver.Check(t, err)
}
