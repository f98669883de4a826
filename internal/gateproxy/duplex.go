package gateproxy

import (
	"io"
	"net/http"
	"sync/atomic"
)

// duplex is a request's body together with its reply, which may begin before the body has ended.
//
// Such a reply closes its connection. In full duplex net/http does not put an unread body aside safely,
// and waiting for the rest would hang: a client such as curl stops sending once it sees an error.
type duplex struct {
	http.ResponseWriter
	io.ReadCloser
	bodyEnded atomic.Bool
}

func (d *duplex) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err == io.EOF {
		d.bodyEnded.Store(true)
	}
	return n, err
}

func (d *duplex) WriteHeader(status int) {
	if status >= http.StatusOK && !d.bodyEnded.Load() {
		d.Header().Set("Connection", "close")
	}
	d.ResponseWriter.WriteHeader(status)
}

func (d *duplex) Unwrap() http.ResponseWriter { return d.ResponseWriter }
