package testserver

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// reachable returns a folder with PostgreSQL's programs that the unprivileged account
// can run. That account cannot read an installation in root's home, so such a one is
// copied to the temporary folder. Later runs reuse the copy, which is called the mirror.
func reachable(bin string) (string, error) {
	if os.Geteuid() != 0 || openToAll(bin) {
		return bin, nil
	}
	prefix := filepath.Dir(bin)
	info, err := os.Stat(filepath.Join(bin, "postgres"))
	if err != nil {
		return "", err
	}
	id := sha256.Sum256(fmt.Append(nil, prefix, info.Size(), info.ModTime().UnixNano()))
	mirror := filepath.Join(os.TempDir(), fmt.Sprintf("picket-pg-%x", id[:4]))
	if _, err := os.Lstat(mirror); err != nil {
		if err := makeMirror(prefix, mirror); err != nil {
			return "", fmt.Errorf("mirroring %s: %w", prefix, err)
		}
	}
	if info, err := os.Lstat(mirror); err != nil || !info.IsDir() || !ownedByRoot(info) {
		return "", fmt.Errorf("%s is not root's own folder; remove it", mirror)
	}
	return filepath.Join(mirror, "bin"), nil
}

func openToAll(dir string) bool {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err != nil || info.Mode()&0o001 == 0 {
			return false
		}
	}
	return true
}

func makeMirror(prefix, mirror string) error {
	draft, err := os.MkdirTemp("", "picket-pg-draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	// Hard links cost nothing, but cannot cross file systems.
	cp := exec.Command("sh", "-c", `cp -al bin lib share "$0" 2>/dev/null || cp -a --remove-destination bin lib share "$0"`, draft)
	cp.Dir = prefix
	if out, err := cp.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	for _, program := range []string{"postgres", "initdb"} {
		if err := relocate(filepath.Join(draft, "bin", program), prefix, mirror); err != nil {
			return err
		}
	}
	if err := os.Chmod(draft, 0o755); err != nil {
		return err
	}
	if err := os.Rename(draft, mirror); err != nil && !os.IsExist(err) { // another test process was faster
		return err
	}
	return nil
}

// relocate rewrites the paths compiled into a program, as conda does on
// installing it. Padding with slashes keeps their lengths.
func relocate(program, prefix, mirror string) error {
	if len(mirror) > len(prefix) {
		return fmt.Errorf("%s is a longer path than %s; set TMPDIR to a shorter one", mirror, prefix)
	}
	data, err := os.ReadFile(program)
	if err != nil {
		return err
	}
	if err := os.Remove(program); err != nil { // it is a link to the original
		return err
	}
	padded := strings.Repeat("/", len(prefix)-len(mirror)) + mirror
	return os.WriteFile(program, bytes.ReplaceAll(data, []byte(prefix), []byte(padded)), 0o755)
}
