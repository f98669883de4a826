package gateproxy

import (
	"net/http"
	"strconv"
	"time"
)

// readerPatience is how long a worker may leave a reply unread before it counts as gone.
const readerPatience = 30 * time.Second

// reply writes to a worker that may go away. It hides that from the proxy, which so reads the upstream to its end.
//
// It also keeps back the last byte of a reply of known length until the permit is finished. Otherwise
// the worker could release its scope first, and its successor would find the scope still closed.
type reply struct {
	http.ResponseWriter
	control *http.ResponseController
	left    int64 // of the Content-Length; it never comes down to 0 without one
	last    []byte
	gone    bool
}

func newReply(w http.ResponseWriter) *reply {
	return &reply{ResponseWriter: w, control: http.NewResponseController(w)}
}

func (r *reply) WriteHeader(status int) {
	r.left, _ = strconv.ParseInt(r.Header().Get("Content-Length"), 10, 64)
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(p []byte) (int, error) {
	size := len(p)
	if r.left -= int64(size); r.left == 0 && size > 0 {
		p, r.last = p[:size-1], []byte{p[size-1]}
	}
	r.send(p)
	return size, nil
}

// end sends what was kept back.
func (r *reply) end() { r.send(r.last) }

func (r *reply) send(p []byte) {
	if !r.gone {
		_ = r.control.SetWriteDeadline(time.Now().Add(readerPatience))
		_, err := r.ResponseWriter.Write(p)
		r.gone = err != nil
	}
}

func (r *reply) Unwrap() http.ResponseWriter { return r.ResponseWriter }
