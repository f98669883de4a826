package sqlite

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/picket/picket/internal/ledger"
)

// SQLite replays any write-ahead log that it finds beside a file, even one of
// another copy, and so corrupts both. This file reads the two before SQLite
// does; their formats are described at https://sqlite.org/fileformat2.html.

const (
	applicationID = 0x50636b74 // "Pckt"
	magic         = "SQLite format 3\x00"
	restoreAdvice = "Restore it from a backup; the server will then stay sealed until you run: picket admit"
)

// header is the start of a database's first page.
type header [100]byte

func (h *header) word(at int) int64 { return int64(binary.BigEndian.Uint32(h[at:])) }
func (h *header) pageBytes() int64  { return int64(h[16])<<8 | int64(h[17])<<16 }
func (h *header) usesWAL() bool     { return h[18] == 2 }
func (h *header) pages() int64      { return h.word(28) }
func (h *header) run() int64        { return h.word(60) } // user_version
func (h *header) isLedger() bool    { return h.word(68) == applicationID }

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s. %s", ledger.ErrDamaged, fmt.Sprintf(format, args...), restoreAdvice)
}

func inspect(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	var h header
	_, err = io.ReadFull(f, h[:])
	switch {
	case info.Size() == 0:
		return damaged("the file is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return damaged("the file is cut short, at %d bytes", info.Size())
	case err != nil:
		return err
	case !bytes.HasPrefix(h[:], []byte(magic)) || h.pageBytes() < 512:
		return damaged("the file is not a SQLite database")
	case !h.isLedger():
		return damaged("the file is a SQLite database, but not a Picket ledger")
	}
	log, err := readWAL(path + walSuffix)
	switch pages := info.Size() / h.pageBytes(); {
	case err != nil:
		return err
	case log.frames == 0 && pages < h.pages():
		return damaged("the file is cut short, at %d of %d bytes", info.Size(), h.pages()*h.pageBytes())
	case log.frames > 0 && !log.continues(&h, pages):
		return fmt.Errorf("%w: %s%s does not belong to this file, which was replaced or cut short. "+
			"If you restored the file from a backup, move the -wal and -shm files away; otherwise restore it first", ledger.ErrDamaged, fileName, walSuffix)
	}
	return nil
}

// wal is what the committed part of a write-ahead log holds.
type wal struct {
	frames  int
	pages   int64 // in the database, after the last commit
	written map[int64]bool
	header  *header // the last one written, if any
}

// continues reports whether the log can have been written on top of a file.
func (w wal) continues(h *header, filePages int64) bool {
	if !h.usesWAL() { // as in every backup
		return false
	}
	if w.header != nil && w.header.run() != h.run() {
		return w.frames == 1 && w.header.run() == h.run()+1 // a crash in beginRun
	}
	lockPage := 1<<30/h.pageBytes() + 1 // never written
	for page := filePages + 1; page <= w.pages; page++ {
		if !w.written[page] && page != lockPage {
			return false
		}
	}
	return true
}

func readWAL(path string) (wal, error) {
	log := wal{written: map[int64]bool{}}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return log, nil
	} else if err != nil {
		return log, err
	}
	defer f.Close()
	r, word := bufio.NewReaderSize(f, 1<<16), binary.BigEndian.Uint32
	var start [32]byte
	if _, err := io.ReadFull(r, start[:]); err != nil || start == [32]byte{} {
		return log, unlessEOF(err)
	}
	sum := checksum{bigEndian: start[3]&1 == 1}
	if sum.add(start[:24]); word(start[:])&^1 != 0x377f0682 || !sum.is(start[24:]) || word(start[8:]) > 1<<16 {
		return log, damaged("the header of %s%s is corrupt, so its commits cannot be read", fileName, walSuffix)
	}
	var pending []int64
	var first *header
	for frame := make([]byte, 24+max(word(start[8:]), 512)); ; {
		if _, err := io.ReadFull(r, frame); err != nil {
			return log, unlessEOF(err)
		}
		sum.add(frame[:8])
		if sum.add(frame[24:]); !bytes.Equal(frame[8:16], start[16:24]) || !sum.is(frame[16:]) {
			return log, nil
		}
		if pending = append(pending, int64(word(frame))); word(frame) == 1 {
			first = new(header(frame[24:]))
		}
		if pages := word(frame[4:]); pages != 0 { // a commit
			for _, page := range pending {
				log.written[page] = true
			}
			log.frames, log.pages, log.header, pending = log.frames+len(pending), int64(pages), first, pending[:0]
		}
	}
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

type checksum struct {
	bigEndian bool
	a, b      uint32
}

func (c *checksum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		x, y := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
		if c.bigEndian {
			x, y = binary.BigEndian.Uint32(data), binary.BigEndian.Uint32(data[4:])
		}
		c.a += x + c.b
		c.b += y + c.a
	}
}

func (c *checksum) is(stored []byte) bool {
	return c.a == binary.BigEndian.Uint32(stored) && c.b == binary.BigEndian.Uint32(stored[4:])
}

// beginRun gives this opening of the ledger a number, and writes it to the file and then to
// the log. If the two numbers later differ, inspect knows that the file was replaced.
func beginRun(ctx context.Context, c *conn) error {
	rows, err := c.query(ctx, "PRAGMA user_version")
	if err != nil {
		return err
	}
	const checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)"
	number := fmt.Sprintf("PRAGMA user_version = %d", rows[0].Int(0)+1)
	for _, sql := range []string{
		"PRAGMA journal_mode = WAL", fmt.Sprint("PRAGMA wal_autocheckpoint = ", walPages), "PRAGMA journal_size_limit = 67108864",
		"BEGIN IMMEDIATE", "COMMIT", checkpoint, number, checkpoint, number,
	} {
		rows, err := c.query(ctx, sql)
		switch {
		case sql == checkpoint && (isFull(err) || err == nil && rows[0].Int(0) != 0):
			return nil // a full disk or an outside reader must not keep holds out, so the old number stays
		case err != nil:
			return err
		case sql == "PRAGMA journal_mode = WAL" && rows[0].Text(0) != "wal":
			return errors.New("this file system cannot keep a write-ahead log; put the data folder on a local disk")
		}
	}
	return nil
}

// probe reads both ends of every table and index.
func probe(ctx context.Context, c *conn) error {
	for _, edge := range []string{
		"residence ORDER BY rowid", "journal ORDER BY id",
		"records ORDER BY rowid", "records ORDER BY kind", "records WHERE ended IS NOT NULL ORDER BY ended",
		"events ORDER BY seq", "events ORDER BY scope",
		"revisions ORDER BY rowid", "revisions ORDER BY path", "revisions ORDER BY time",
		"receipts ORDER BY rowid", "receipts ORDER BY key", "receipts ORDER BY time",
	} {
		if _, err := c.query(ctx, "SELECT (SELECT 1 FROM "+edge+" LIMIT 1), (SELECT 1 FROM "+edge+" DESC LIMIT 1)"); err != nil {
			return err
		}
	}
	return nil
}
