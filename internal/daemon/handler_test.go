package daemon_test

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"strings"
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
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}
	err = daemon.ServeHandler(ctx, config, http.NotFoundHandler(), func(url string) {
		defer stop()
		if status, _, err := testserver.Fetch(transport, "GET", url, nil, nil); err != nil || !strings.HasPrefix(url, "https://") || status != http.StatusNotFound {
			t.Errorf("%s answered %d, %v", url, status, err)
		}
	})
	testserver.Check(t, err)
}
