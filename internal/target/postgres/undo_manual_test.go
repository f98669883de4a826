package postgres_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestTheManualOfUndo(t *testing.T) {
	t.Parallel()
	s, server := newSite(t), testserver.SharedPostgres(t)
	s.picket("token", "create", "reader", "--role", "admin,operator", "--save")
	env := slices.DeleteFunc(s.Env(), func(v string) bool { return strings.HasPrefix(v, "PICKET_TOKEN=") })
	path := "PATH=" + strings.Join([]string{filepath.Dir(testserver.PicketBinary(t)), filepath.Dir(testserver.Program(t, "psql")), os.Getenv("PATH")}, string(os.PathListSeparator))
	manual := strings.ReplaceAll(string(must(os.ReadFile("../../../docs/postgres-undo.md"))), "localhost:5432", fmt.Sprint("127.0.0.1:", server.Port))
	for _, block := range regexp.MustCompile("(?s)```(sql|sh)\n(.*?)```").FindAllStringSubmatch(manual, -1) {
		cmd := exec.Command("sh", "-e")
		if block[1] == "sql" {
			cmd = exec.Command(testserver.Program(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", "-U", superuser)
		}
		cmd.Stdin = strings.NewReader(block[2])
		cmd.Dir, cmd.Env = s.Dir, append(env, path, "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", server.Port))
		t.Log(testserver.Output(t, cmd))
	}
	got := server.SQL(t, "store", `SELECT string_agg(concat_ws(' ', id, note, total, card), ', ' ORDER BY id), (SELECT count(*) FROM lines) FROM orders`)
	testserver.Equal(t, "the tables", got, "1 Call first 12.50 secret, 2 30|2")
}
