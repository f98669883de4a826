package main

import (
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestTheReadme(t *testing.T) {
	if testing.Short() {
		t.Skip("runs several processes")
	}
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```\n\n```text\n(.*?)```").FindStringSubmatch(string(must(os.ReadFile("README.md"))))
	database, server := testserver.Postgres(t), testserver.Picket(t, "")
	testserver.Program(t, "psql")
	// The story runs twice, as a reader might.
	cmd := exec.Command("sh", "-ec", blocks[1]+"go run .")
	cmd.Env = append(server.Env(), "HOME="+os.Getenv("HOME"), "PGHOST=127.0.0.1", "PGPORT="+strconv.Itoa(database.Port), "PGUSER=postgres")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.HasSuffix(string(out), blocks[2]+blocks[2]) {
		t.Fatalf("%v\n%s", err, out)
	}
}
