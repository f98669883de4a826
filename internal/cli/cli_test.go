package cli

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/pickettest"
	"github.com/picket/picket/wire"
)

// invoke runs a command line in this process.
func invoke(t *testing.T, stdin string, args ...string) (code int, stdout, stderr string) {
	var out, errs bytes.Buffer
	code = Run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return code, out.String(), errs.String()
}

// signedIn returns the flags that reach a server with a token.
func signedIn(t *testing.T, url, token string) []string {
	path := filepath.Join(t.TempDir(), "token")
	testserver.Check(t, os.WriteFile(path, []byte(token), 0o600))
	return []string{"--url", url, "--token-file", path}
}

func TestUsageErrors(t *testing.T) {
	server := pickettest.Start(t)
	t.Setenv(picket.EnvGrant, "")
	admin := signedIn(t, server.URL, server.AdminToken)
	for line, want := range map[string]string{
		"hodl":                                  "hold",
		"token lsit":                            "it has create, list",
		"hold drafts":                           `"reason" not set`,
		"hold --reason x":                       "either a SCOPE",
		"hold a --executor b --reason x":        "either a SCOPE",
		"hold a b --reason x":                   "at most 1 argument",
		"hold ∅ --reason x":                     "SCOPE is empty",
		"admit --target ∅ --reason x":           "--target is empty",
		"token create x --role admin --scope ∅": "--scope is empty",
		"token create x --role worker --as y":   "TARGET=LOGIN",
		"hold a\xff --reason x":                 "not valid UTF-8",
		"doc receipt drafts/17":                 "KEY is missing",
		"acquire a --ttl 15":                    "with its unit",
		"acquire a --wait -1s":                  "with its unit",
		"acquire a --after-epoch x":             "whole number",
		"events --since yesterday":              "give a time",
		"status --nonsense":                     "unknown flag",
		"release a":                             "--grant",
		"policy set a":                          "at least one",
		"target add a":                          "exactly one of",
		"effect resolve a --outcome done --reason x --result {": "must be JSON",
	} {
		args := strings.Split(strings.ReplaceAll(line, "∅", ""), " ")
		code, stdout, _ := invoke(t, "", append(append(args, admin...), "--json")...)
		var report errorReport
		if err := json.Unmarshal([]byte(stdout), &report); err != nil || code != exitUsage || report.Code != "usage" || !strings.Contains(report.Detail, want) {
			t.Errorf("picket %s: exit code %d, %s; want %q", line, code, stdout, want)
		}
	}
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFilesReadAsCleanOnesDo(t *testing.T) {
	server := pickettest.Start(t)
	lease, err := server.Worker("a").Acquire(t.Context(), "d", picket.AcquireOptions{TTL: time.Hour})
	testserver.Check(t, err)
	put := append(signedIn(t, server.URL, server.WorkerToken("a")), "doc", "put", "d", "--grant", string(lease.Grant()))
	const clean = "{\n  \"name\": \"Zoë 🙂 \\r\\n\"\n}\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")

	for _, file := range []string{
		clean, windows, "\ufeff" + windows,
		inUTF16("\ufeff"+windows, binary.LittleEndian), inUTF16("\ufeff"+clean, binary.BigEndian),
	} {
		code, _, stderr := invoke(t, file, put...)
		if doc, _ := lease.Get(lease, "d"); code != 0 || string(doc.Body) != clean {
			t.Errorf("%q: exit code %d, stored %q\n%s", file, code, doc.Body, stderr)
		}
	}
	for file, want := range map[string]string{
		"{\n\"Zo\xeb\": 1}":              "not valid UTF-8 at line 2",
		"\xff\xfe1\x002":                 "cut short",
		"\xff\xfe\"\x00\x3d\xd8\"\x00":   "half a character",
		"\xff\xfe\x00\x001\x00\x00\x00":  "UTF-32",
		inUTF16(clean, binary.BigEndian): "no byte order mark",
		strings.Repeat("1", 5<<20):       "limit of 1048576 bytes",
	} {
		if code, _, stderr := invoke(t, file, put...); code != exitError || !strings.Contains(stderr, want) {
			t.Errorf("%.20q: exit code %d, %s; want %q", file, code, stderr, want)
		}
	}
}

func TestUsersTextCannotActOnATerminal(t *testing.T) {
	server := pickettest.Start(t)
	const hostile = "x\u009b2J\u202e"
	lease, err := server.Worker("a").Acquire(t.Context(), hostile, picket.AcquireOptions{TTL: time.Hour})
	testserver.Check(t, err)
	_, err = lease.Put(lease, hostile, hostile)
	testserver.Check(t, err)
	_, err = server.Worker("a").BeginEffect(lease, wire.EffectRequest{Scope: hostile, Grant: lease.Grant(), Key: "k", Description: "\x1b]0;title\a\nfake"})
	testserver.Check(t, err)

	admin := signedIn(t, server.URL, server.AdminToken)
	for _, line := range []string{
		"status", "status " + hostile, "doc list", "doc get " + hostile + "/absent", "effect list",
		"hold " + hostile + " --reason \x1b[31m", "status /", "events", "status --" + hostile,
	} {
		for _, mode := range []string{"--json=false", "--json"} {
			_, stdout, stderr := invoke(t, "", append(strings.Split(line, " "), append(admin, mode)...)...)
			out := stdout + stderr
			if strings.ContainsAny(out, "\x1b\a\u009b\u202e") || strings.Contains(out, "\nfake") || (mode != "--json" && !strings.Contains(out, `x\u009b2J\u202e`)) {
				t.Errorf("picket %q %s printed %q", line, mode, out)
			}
		}
	}
	if _, stdout, _ := invoke(t, "", append(append([]string{"__complete", "status"}, admin...), "x")...); strings.Contains(stdout, "2J") {
		t.Errorf("completion offered %q", stdout)
	}
}

func TestAnUnknownOutcomeNamesTheReceipt(t *testing.T) {
	var stderr bytes.Buffer
	a := &app{stderr: &stderr}
	code := a.fail(a.root(), &picket.Error{Code: fence.ReceiverHeld, Detail: "Held.", OutcomeUnknown: true, Path: "my drafts/17", Key: "K"})
	want := "rejected: receiver_held\nHeld.\nAn attempt may have been applied. To find out: picket doc receipt 'my drafts/17' K\n"
	if code != exitFenced || stderr.String() != want {
		t.Errorf("exit code %d, %q", code, &stderr)
	}
}

func TestAbsoluteURL(t *testing.T) {
	here := t.TempDir()
	t.Chdir(here)
	for given, want := range map[string]string{
		"sqlite:a b.db":                            "sqlite:" + filepath.Join(here, "a b.db"),
		"sqlite:///a%20b.db":                       "sqlite:///a%20b.db",
		"kubernetes://?context=c&kubeconfig=k.yml": "kubernetes://?context=c&kubeconfig=" + filepath.Join(here, "k.yml"),
		"kubernetes://":                            "kubernetes://",
		"postgres://u:p@h/db":                      "postgres://u:p@h/db",
	} {
		if got, err := absoluteURL(given); got != want || err != nil {
			t.Errorf("%s became %s, %v; want %s", given, got, err, want)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]string{"30d": "720h0m0s", "1d12h": "36h0m0s", "1.5s": "1.5s", "0": "0s", "d": "", "1d-1h": "", "65535d2000000h": ""} {
		if got, err := clock.ParseDuration(text); (err != nil) != (want == "") || (err == nil && fmt.Sprint(got) != want) {
			t.Errorf("%s: %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestSavedTokensOfANewerVersionAreRefused(t *testing.T) {
	t.Setenv(envConfigDir, t.TempDir())
	keys, err := openKeyring()
	testserver.Check(t, err)
	testserver.Check(t, keys.save(saved{Ledger: "one"}))
	testserver.Check(t, os.WriteFile(keys.path(saved{Ledger: "two"}), []byte(`{"version":2}`), 0o600))
	if _, err := openKeyring(); err == nil || !strings.Contains(err.Error(), "upgrade Picket") {
		t.Errorf("got %v", err)
	}
}
