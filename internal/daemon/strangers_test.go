package daemon

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/picket/picket/internal/testserver"
)

func TestOnlyStrangersAreSlowed(t *testing.T) {
	store := Store{Data: t.TempDir() + "/data"}
	made, err := Init(t.Context(), store)
	testserver.Check(t, err)
	d, err := Start(t.Context(), Config{Store: store, Listen: "127.0.0.1:0"})
	testserver.Check(t, err)
	defer d.Close()

	// The real API answers, outside the simulated clock that times the pauses.
	type exchange struct {
		w http.ResponseWriter
		r *http.Request
	}
	requests, answered := make(chan exchange), make(chan struct{})
	defer close(requests)
	go func() {
		for e := range requests {
			d.api.ServeHTTP(e.w, e.r)
			answered <- struct{}{}
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		handler := slowStrangers(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests <- exchange{w, r}
			<-answered
		}))
		ask := func(method, path, token string, status int) time.Duration {
			w, r, began := httptest.NewRecorder(), httptest.NewRequest(method, path, nil), time.Now()
			r.Header.Set("Authorization", "Bearer "+token)
			if handler.ServeHTTP(w, r); w.Code != status {
				t.Fatalf("%s: %d %s", path, w.Code, w.Body)
			}
			return time.Since(began)
		}
		for _, c := range []struct {
			method, path, token string
			status              int
			want                time.Duration
		}{
			{"GET", "/v1/status", "wrong", 401, strangerPause},
			{"POST", "/console/session", "wrong", 401, strangerPause},
			{"GET", "/metrics", "", 200, strangerPause},
			{"GET", "/v1/status", made.Token, 200, 0},
			{"GET", "/healthz", "", 200, 0},
		} {
			time.Sleep(time.Minute)
			for range strangerBurst {
				testserver.Equal(t, "a refusal's time within the allowance", ask("GET", "/v1/status", "wrong", 401), 0)
			}
			testserver.Equal(t, "the time of "+c.path+" beyond the allowance", ask(c.method, c.path, c.token, c.status), c.want)
		}
	})
}
