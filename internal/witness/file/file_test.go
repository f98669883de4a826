package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
	wt "github.com/picket/picket/internal/witness/witnesstest"
)

func TestSuite(t *testing.T) {
	wt.Run(t, wt.Kind{Open: Open, Place: func(t *testing.T) wt.Place {
		path := filepath.Join(t.TempDir(), "not", "yet", "witness")
		return wt.Place{
			Location: path,
			Store:    func(record string) { testserver.Check(t, os.WriteFile(path, encodeFile([]byte(record)), 0o600)) },
			Erase:    func() { testserver.Check(t, os.RemoveAll(filepath.Dir(path))) },
		}
	}})
}

// versions returns the file after each of four swaps. The records fill several sectors.
func versions(t *testing.T) (files [][]byte) {
	path := filepath.Join(t.TempDir(), "witness")
	w := wt.Open(t, Open, path)
	for serial := range int64(4) {
		r := wt.Record(serial + 1)
		r.Ledger = strings.Repeat(string(rune('a'+serial)), 2000)
		testserver.Check(t, wt.Swap(t, w, r))
		data, err := os.ReadFile(path)
		testserver.Check(t, err)
		files = append(files, data)
	}
	return files
}

func TestDamageNeverShowsAnOlderRecord(t *testing.T) {
	for _, file := range versions(t)[2:] {
		for at := range file {
			flipped := slices.Clone(file)
			flipped[at] ^= 1 << (at % 8)
			_, err := decodeFile(flipped)
			wt.Want(t, "a flipped bit", err, witness.ErrMissing)
			_, err = decodeFile(file[:at])
			wt.Want(t, "a truncated file", err, witness.ErrMissing)
		}
		low, high := file[:len(file)/2], file[len(file)/2:]
		zeros := make([]byte, len(low))
		for _, data := range [][]byte{slices.Concat(low, low), slices.Concat(high, high), slices.Concat(low, zeros), slices.Concat(zeros, high)} {
			_, err := decodeFile(data)
			wt.Want(t, "a lost slot", err, witness.ErrMissing)
		}
	}
}

func TestAPowerCutLeavesTheOldRecordOrTheNew(t *testing.T) {
	files := versions(t)
	for i := 1; i < len(files); i++ {
		before, after := files[i-1], files[i]
		var changed []int
		for at := 0; at < len(after); at += sectorBytes {
			if !bytes.Equal(before[at:][:sectorBytes], after[at:][:sectorBytes]) {
				changed = append(changed, at)
			}
		}
		all := 1<<len(changed) - 1
		for written := range all + 1 {
			torn := slices.Clone(before)
			for bit, at := range changed {
				if written&(1<<bit) != 0 {
					copy(torn[at:], after[at:][:sectorBytes])
				}
			}
			c, err := decodeFile(torn)
			if serial := int(c.record.Serial); err != nil || serial != i+1 && (serial != i || written == all) {
				t.Fatalf("swap %d with the sectors %b written: serial %d, %v", i+1, written, serial, err)
			}
		}
	}
}

func TestANewerLayoutIsNotMissing(t *testing.T) {
	file := versions(t)[0]
	binary.BigEndian.PutUint32(file[8:], layoutVersion+1)
	binary.BigEndian.PutUint32(file[crcOffset:], crc32.ChecksumIEEE(file[:crcOffset]))
	_, err := decodeFile(file[:sectorBytes])
	wt.Want(t, "decodeFile", err, witness.ErrNewerFormat)
}

func TestAFileNamedByMistakeIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.txt")
	testserver.Check(t, os.WriteFile(path, []byte("precious"), 0o600))
	testserver.Check(t, wt.Swap(t, wt.Open(t, Open, path), wt.Record(1)))
	aside, _ := filepath.Glob(path + ".damaged-*")
	testserver.Equal(t, "files set aside", len(aside), 1)
	text, _ := os.ReadFile(aside[0])
	testserver.Equal(t, "its text", string(text), "precious")
}

func TestLinksShareTheLockAndFoldersAreRefused(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "witness"), filepath.Join(dir, "link")
	testserver.Check(t, wt.Swap(t, wt.Open(t, Open, path), wt.Record(1)))
	testserver.Check(t, os.Symlink(path, link))
	_, err := wt.Open(t, Open, link).Lock(t.Context())
	wt.Want(t, "Lock through a link", err, witness.ErrLocked)
	for _, location := range []string{dir, ""} {
		if _, err := Open(location); err == nil {
			t.Errorf("Open(%q) succeeded", location)
		}
	}
}

func TestAReaderBesideTheWriterNeverGoesBack(t *testing.T) {
	path := filepath.Join(t.TempDir(), "witness")
	writer, reader := wt.Open(t, Open, path), wt.Open(t, Open, path)
	testserver.Check(t, wt.Swap(t, writer, wt.Record(1)))
	done := make(chan error, 1)
	go func() {
		var err error
		for serial := int64(2); serial <= 100; serial++ {
			err = errors.Join(err, writer.Swap(t.Context(), wt.Record(serial)))
		}
		done <- err
	}()
	for seen := int64(0); len(done) == 0; {
		r, err := reader.Load(t.Context())
		if err != nil || r.Serial < seen {
			t.Errorf("after serial %d: %d, %v", seen, r.Serial, err)
			break
		}
		seen = r.Serial
	}
	testserver.Check(t, <-done)
}

func BenchmarkSwap(b *testing.B) {
	w := wt.Open(b, Open, filepath.Join(b.TempDir(), "witness"))
	wt.Lock(b, w)
	for serial := int64(1); b.Loop(); serial++ {
		testserver.Check(b, w.Swap(b.Context(), wt.Record(serial)))
	}
}
