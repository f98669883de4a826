package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// must is used as must(f())(t), and ends the test if f failed.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		testserver.Check(t, err)
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }

// eachRelease runs a subtest on the file or folder of this name in each release that has it.
func eachRelease(t *testing.T, name string, test func(t *testing.T, path string)) {
	paths := must(filepath.Glob(filepath.Join("testdata", "*", name)))(t)
	if len(paths) == 0 {
		t.Fatalf("no release in testdata has %s", name)
	}
	for _, path := range paths {
		t.Run(filepath.Base(filepath.Dir(path)), func(t *testing.T) { test(t, path) })
	}
}

// read returns a file's content, unpacked if its name ends in .gz.
func read(t *testing.T, path ...string) []byte {
	t.Helper()
	name := filepath.Join(path...)
	data := must(os.ReadFile(name))(t)
	if strings.HasSuffix(name, ".gz") {
		return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(data)))(t)))(t)
	}
	return data
}

// write makes a file and its folder. It packs the data if the name ends in .gz.
func write(t *testing.T, data []byte, path ...string) {
	t.Helper()
	name := filepath.Join(path...)
	if strings.HasSuffix(name, ".gz") {
		var packed bytes.Buffer
		w := must(gzip.NewWriterLevel(&packed, gzip.BestCompression))(t)
		must(w.Write(data))(t)
		testserver.Check(t, w.Close())
		data = packed.Bytes()
	}
	testserver.Check(t, os.MkdirAll(filepath.Dir(name), 0o700))
	testserver.Check(t, os.WriteFile(name, data, 0o600))
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	testserver.Check(t, json.Unmarshal(data, &value))
	return value
}

func encode(t *testing.T, value any) []byte {
	t.Helper()
	return append(must(json.MarshalIndent(value, "", "\t"))(t), '\n')
}
