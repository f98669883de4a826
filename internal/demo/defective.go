package demo

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/documents"
	"github.com/picket/picket/wire"
)

// defectiveReceiver is the control: it shows that the schedule does harm unless
// the receiver checks, so that the rejection in the run before means something.
func defectiveReceiver(s *stage) {
	a, _ := s.supersede()
	receiver := unchecked(s.path("retention.json"))
	must(os.WriteFile(string(receiver), s.document(retention).Body, 0o600))
	socket := got(net.Listen("tcp", "127.0.0.1:0"))
	server := &http.Server{Handler: receiver, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(socket) }()
	defer server.Close()

	stale := a.try(sendApproved("http://" + socket.Addr().String()))
	s.summary.DefectiveReceiverAcceptedStaleWorker = stale.accepted()
	s.expect("A sends it after a hold and B's activation", stale.String()+", "+string(got(os.ReadFile(string(receiver)))), accepted+", "+fortyFiveDays)
}

// unchecked keeps one document in a file. It wants the approved request and
// that request's own precondition, and looks at no hold, epoch or grant.
type unchecked string

func (u unchecked) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := u.apply(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", wire.JSON)
	_ = json.NewEncoder(w).Encode(wire.Written{Status: wire.Applied, Path: retention, Revision: 2})
}

func (u unchecked) apply(r *http.Request) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, wire.MaxDocumentBytes))
	if err != nil || r.Method != raiseRetention.Method || string(body) != raiseRetention.Body {
		return fence.RequestMismatch
	}
	change, err := documents.Parse(*sendApproved("").Write)
	if err != nil {
		return err
	}
	current, err := os.ReadFile(string(u))
	if err != nil {
		return err
	}
	if body, err = change.Apply(&wire.Revision{Revision: 1, Body: current}); err != nil {
		return err
	}
	return os.WriteFile(string(u), body, 0o600)
}
