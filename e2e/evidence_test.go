//go:build unix

package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

// exportAndVerify checks the whole log against the witness, and returns the export's lines.
func (s *site) exportAndVerify() []string {
	s.t.Helper()
	checkpoint, _ := s.Expect(s.t, 0, "evidence", "checkpoint", "--witness", s.Witness)
	s.save("checkpoint.txt", checkpoint)
	lines := s.export()
	s.save("export.jsonl", lines...)
	var report struct {
		Verified, Complete bool
		WitnessedThrough   int64 `json:"witnessed_through"`
	}
	s.JSON(s.t, &report, "evidence", "verify", "export.jsonl", "--public-key", s.status().PublicKey, "--checkpoint", "checkpoint.txt")
	if !report.Verified || !report.Complete || report.WitnessedThrough == 0 {
		s.t.Fatalf("verify: %+v", report)
	}
	return lines
}

func (s *site) export() []string {
	text, _ := s.Expect(s.t, 0, "evidence", "export")
	return strings.SplitAfter(text, "\n")
}

// witnessed waits until the witness has every event.
func (s *site) witnessed() {
	s.t.Helper()
	testserver.Eventually(s.t, "the witness to catch up", func() bool {
		checkpoint, _ := s.Expect(s.t, 0, "evidence", "checkpoint", "--witness", s.Witness)
		return strings.Contains(checkpoint, fmt.Sprintf("\n%d\n", s.status().Events))
	})
}

func (s *site) save(name string, parts ...string) {
	testserver.Check(s.t, os.WriteFile(filepath.Join(s.Dir, name), []byte(strings.Join(parts, "")), 0o600))
}

// refutes shows that verify names a fault in an export.
func (s *site) refutes(lines []string, fault string, seq int, flags ...string) {
	s.t.Helper()
	s.save("suspect.jsonl", lines...)
	out, _ := s.Expect(s.t, 1, append([]string{"evidence", "verify", "suspect.jsonl", "--public-key", "picket.pub", "--json"}, flags...)...)
	var got struct {
		Verified bool
		Fault    string
		Seq      int
	}
	if err := json.Unmarshal([]byte(out), &got); err != nil || got.Verified || got.Fault != fault || got.Seq != seq {
		s.t.Errorf("want %s at event %d, got: %s", fault, seq, out)
	}
}

func TestATamperedExportIsRefutedOffline(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	lease := s.acquire("drafts/17")
	s.hold(lease)
	s.save("picket.pub", "\ufeff", s.status().PublicKey, "\r\n")
	lines := s.exportAndVerify()
	filtered, _ := s.Expect(t, 0, "evidence", "export", "--actor", "agent-a")
	s.Stop(t)
	testserver.Omits(t, strings.Join(lines, ""), s.Token, s.workerToken, string(lease.Grant), "PRIVATE")
	s.Expect(t, 0, "evidence", "verify", "export.jsonl", "--public-key", "picket.pub")

	held := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "it misbehaves") })
	before, after := lines[:held], lines[held+1:]
	s.refutes(slices.Concat(before, []string{strings.Replace(lines[held], "misbehaves", "behaves", 1)}, after), "edited", held)
	s.refutes(slices.Concat(lines[:2], lines[3:]), "dropped", 2)
	s.refutes(slices.Concat(lines[:2], lines[3:4], lines[2:3], lines[4:]), "reordered", 2)
	s.refutes(before, "cut_off", held)
	s.refutes([]string{filtered}, "filtered", 0)
	s.save("empty.txt")
	s.refutes(lines, "bad_signature", 0, "--checkpoint", "empty.txt")
	s.Expect(t, 2, "evidence", "verify", "export.jsonl")
	s.Expect(t, 1, "evidence", "verify", "export.jsonl", "--public-key", "picket.pub", "--witness", "absent")
}

func TestOnlyTheWitnessShowsARolledBackLog(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	lease := s.acquire("drafts/17")
	s.save("picket.pub", s.status().PublicKey)
	snapshot := s.snapshot(s.Data, lease)
	for range 20 {
		s.want("writing", s.write(lease), nil)
	}
	s.hold(lease)
	s.exportAndVerify()
	s.restore(s.Data, snapshot)

	short := s.export()
	s.save("short.jsonl", short...)
	s.Expect(t, 0, "evidence", "verify", "short.jsonl", "--public-key", "picket.pub")
	s.refutes(short, "cut_off", len(short)-2, "--witness", s.Witness)
	s.refutes(short, "cut_off", len(short)-2, "--witness", s.Witness, "--ask-server")

	s.admit(lease, lease.Epoch)
	for range 30 {
		s.acquire("more/" + rand.Text())
	}
	s.refutes(s.export(), "forked", 1, "--checkpoint", "checkpoint.txt")
	s.refutes(short, "forked", 1, "--checkpoint", "checkpoint.txt", "--ask-server")
}

func TestAnEditedLedgerIsExportedAndNamed(t *testing.T) {
	slow(t)
	s := newSite(t, "")
	s.hold(s.acquire("drafts/17"))
	s.save("picket.pub", s.status().PublicKey)
	held := slices.IndexFunc(s.exportAndVerify(), func(line string) bool { return strings.Contains(line, "it misbehaves") })
	s.Stop(t)
	path := filepath.Join(s.Data, "ledger.db")
	data, err := os.ReadFile(path)
	testserver.Check(t, err)
	testserver.Check(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("it misbehaves"), []byte("it is perfect")), 0o600))
	s.Start(t)

	_, stderr := s.Expect(t, 1, "evidence", "export", "kept.jsonl")
	testserver.Contains(t, stderr, fmt.Sprintf("event %d was edited", held))
	kept, err := os.ReadFile(filepath.Join(s.Dir, "kept.jsonl"))
	testserver.Check(t, err)
	testserver.Contains(t, string(kept), "it is perfect", `{"end":true`)
	s.refutes([]string{string(kept)}, "edited", held)
	_, stderr = s.Expect(t, 1, "evidence", "export", "kept.jsonl")
	testserver.Contains(t, stderr, "--force")
}
