package cli

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/picket/picket"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
)

func TestWhatWasShownAsUnableToApplyIsNotApproved(t *testing.T) {
	server := pickettest.Start(t)
	t.Setenv(picket.EnvGrant, "")
	worker, direct := signedIn(t, server.URL, server.WorkerToken("a")), signedIn(t, server.URL, server.AdminToken)
	succeeds := func(stdin string, flags []string, line string) string {
		code, stdout, stderr := invoke(t, stdin, append(strings.Fields(line), flags...)...)
		if code != 0 {
			t.Errorf("picket %s: exit code %d, %s", line, code, stderr)
		}
		return stdout
	}
	succeeds("2", worker, "propose x put d --reason r")
	succeeds("", direct, "policy set d --rule highest")

	// The first preview finds that the proposal cannot apply, and compares nothing. By the time that it is read, the proposal can.
	address, err := url.Parse(server.URL)
	testserver.Check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ModifyResponse = func(r *http.Response) error {
		if strings.HasSuffix(r.Request.URL.Path, "/preview") {
			succeeds("", direct, "policy set d --rule exact")
		}
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	admin := signedIn(t, front.URL, server.AdminToken)

	const approve = "action approve x --reason r"
	code, stdout, stderr := invoke(t, "", append(strings.Fields(approve), admin...)...)
	if code != 1 || !strings.Contains(stdout, "IT CANNOT APPLY") || !strings.Contains(stderr, "precondition_failed") {
		t.Fatalf("exit code %d\n%s%s", code, stdout, stderr)
	}
	testserver.Contains(t, succeeds("", admin, approve), "Approved and activated x")
}
