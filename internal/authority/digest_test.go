package authority

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
)

// Receipts keep digests, so a repeated request must get the same one from every version.
func TestARequestsDigestIsFixed(t *testing.T) {
	body := strings.Repeat("b", 2000)
	got := Digest(fence.Request{Method: "PUT", Path: "é/\"1", ContentType: "a/b", IfMatch: "\n", Body: body})
	if want := fmt.Sprintf("%x", sha256.Sum256([]byte(`"" "PUT" "é/\"1" "a/b" "\n"`+"\n"+body))); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
