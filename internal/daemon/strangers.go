package daemon

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"
)

// What all callers without an identity may ask together, before each answer costs a pause.
const (
	strangerRate  = 100
	strangerBurst = 1000
	strangerPause = time.Second
)

// slowStrangers delays a connection after a failed sign-in or a costly public
// page. It judges each request first and refuses none, so that a flood cannot
// shut out a hold from the same address. The health checks are free, since
// clients leave a server that is slow to answer them.
func slowStrangers(next http.Handler) http.Handler {
	allowance := rate.NewLimiter(strangerRate, strangerBurst)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r)
		stranger := w.Header()["Www-Authenticate"] != nil || r.URL.Path == "/metrics" || r.URL.Path == "/openapi.json"
		if stranger && !allowance.Allow() {
			time.Sleep(strangerPause)
		}
	})
}
