package testserver

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
)

// EtcdMember is one server of a cluster.
type EtcdMember struct {
	*EtcdServer
	// Partition cuts the member off from the others for good. Clients still reach it.
	Partition func()
}

// EtcdCluster starts members that reach each other through proxies, which can drop their traffic.
func EtcdCluster(t testing.TB, size int) []EtcdMember {
	t.Helper()
	members, proxies := make([]EtcdMember, size), make([]*httptest.Server, size)
	connected := map[string]context.Context{} // by the URL of the member's proxy
	var initial []string
	for i := range members {
		proxies[i] = httptest.NewUnstartedServer(nil)
		t.Cleanup(proxies[i].Close)
		peer := "http://" + proxies[i].Listener.Addr().String()
		connected[peer], members[i].Partition = context.WithCancel(t.Context())
		initial = append(initial, fmt.Sprintf("m%d=%s", i, peer))
	}
	for i, proxy := range proxies {
		name, peer, _ := strings.Cut(initial[i], "=")
		listen := &url.URL{Scheme: "http", Host: fmt.Sprintf("127.0.0.1:%d", FreePort(t))}
		forward := httputil.NewSingleHostReverseProxy(listen)
		forward.FlushInterval, forward.ErrorLog = -1, slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		proxy.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			// A member names itself in this header.
			for _, end := range []string{peer, r.Header.Get("X-PeerURLs")} {
				if link := connected[end]; link != nil && link.Err() != nil {
					panic(http.ErrAbortHandler)
				} else if link != nil {
					defer context.AfterFunc(link, cancel)()
				}
			}
			forward.ServeHTTP(w, r.WithContext(ctx))
		})
		proxy.Start()
		members[i].EtcdServer = newEtcd(t, "--name", name, "--listen-peer-urls", listen.String(),
			"--initial-advertise-peer-urls", peer, "--initial-cluster", strings.Join(initial, ","), "--election-timeout=500", "--pre-vote")
		members[i].spawn(t)
	}
	for _, member := range members {
		Check(t, member.Process.AwaitOutput(etcdReady))
	}
	return members
}
