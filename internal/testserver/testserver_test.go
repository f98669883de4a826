package testserver

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { Main(m) }

func TestPostgresKeepsDataThroughCrashAndBaseBackup(t *testing.T) {
	s := Postgres(t, PostgresOptions{Settings: []string{"work_mem=5MB"}})
	db := s.NewDatabase(t, "OWNER "+s.NewRole(t))
	s.SQL(t, db, "CREATE TABLE kept AS SELECT 1 n; CREATE UNLOGGED TABLE lost AS SELECT 1 n")
	s.Crash()
	s.Start(t)
	copied := filepath.Join(s.Dir, "copy")
	s.Run(t, "pg_basebackup", "-D", copied, "--checkpoint=fast", "--no-sync")
	const query = "SELECT (SELECT count(*) FROM kept), (SELECT count(*) FROM lost), current_setting('work_mem')"
	Equal(t, "after a crash", s.SQL(t, db, query), "1|0|5MB")
	Equal(t, "in the copy", Postgres(t, PostgresOptions{Data: copied}).SQL(t, db, query), "1|0|4MB")
	Equal(t, "time zones", s.SQL(t, db, "SELECT timestamptz '2020-01-01Z' AT TIME ZONE 'Asia/Tokyo'"), "2020-01-01 09:00:00")
}

func TestFindPrefersTheToolFolders(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PICKET_TEST_TOOLS", dir)
	Check(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o755))
	if path, err := Find("go"); err != nil || !strings.HasPrefix(path, dir) {
		t.Errorf("Find = %s, %v", path, err)
	}
	_, err := Find("picket-no-such-program")
	Is(t, err, ErrNotInstalled)
}

type outcome struct {
	testing.TB
	first string
}

func (o *outcome) Skipf(string, ...any) { o.first += "skip " }
func (o *outcome) Fatal(...any)         { o.first += "fail " }

func TestAMissingProgramFailsOnlyInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skip", "1": "fail"} {
		t.Setenv("CI", ci)
		o := &outcome{TB: t}
		Program(o, "picket-no-such-program")
		if !strings.HasPrefix(o.first, want) {
			t.Errorf("CI=%q: %s", ci, o.first)
		}
	}
}
