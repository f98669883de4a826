package testserver_test

import (
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestKubernetesIsAnIssuerAndEnforcesRBAC(t *testing.T) {
	testserver.Slow(t, "starts an API server")
	s := testserver.Kubernetes(t)
	status, body, err := s.Request("", "GET", "/.well-known/openid-configuration", "", "")
	if err != nil || status != 200 || !strings.Contains(body, `"issuer":"`+s.URL+`"`) {
		t.Fatalf("discovery: %d %s, %v", status, body, err)
	}
	for token, want := range map[string]int{
		s.AdminToken:                             200,
		s.Token(t, "default", "agent"):           403,
		s.Token(t, "default", "agent", "picket"): 401,
	} {
		if status, body, err := s.Request(token, "GET", "/api/v1/namespaces", "", ""); err != nil || status != want {
			t.Errorf("got %d %s, %v; want %d", status, body, err, want)
		}
	}
}
