package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

// PicketBinary returns the picket program: PICKET_TEST_BINARY if that is set,
// and otherwise one built from this tree, once for each test process.
func PicketBinary(t testing.TB) string {
	t.Helper()
	path, err := picketBinary()
	Check(t, err)
	return path
}

var picketBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("PICKET_TEST_BINARY"); path != "" {
		return exec.LookPath(path)
	}
	// The tree's own bin folder: nothing to clean up, and go build skips the link when it is current.
	_, source, _, _ := runtime.Caller(0)
	root := filepath.Join(filepath.Dir(source), "..", "..")
	dir := filepath.Join(root, "bin") + string(filepath.Separator)
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", dir, "./cmd/picket")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building picket: %w\n%s", err, out)
	}
	return exec.LookPath(filepath.Join(dir, "picket"))
})
