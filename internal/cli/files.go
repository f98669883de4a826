package cli

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/picket/picket/fence"
)

// readText returns a file, or standard input for "" and "-", as UTF-8 with line
// feeds and no byte order mark, however it was saved.
func (a *app) readText(ctx context.Context, name string, limit int) ([]byte, error) {
	source := a.stdin
	if name == "" || name == "-" {
		name = "standard input"
		if isTerminal(source) {
			a.note("Reading from the terminal; end with Ctrl-D.")
		}
	} else {
		f, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		source = f
	}
	rawLimit := 4*limit + 2 // a line feed may take four bytes
	data, err := readAll(ctx, io.LimitReader(source, int64(rawLimit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) <= rawLimit {
		if data, err = decodeText(data); err != nil {
			return nil, fence.Errorf(fence.Invalid, "%s %v. Save it as UTF-8.", name, err)
		}
	}
	if len(data) > limit {
		return nil, fence.Errorf(fence.TooLarge, "%s is larger than the limit of %d bytes.", name, limit)
	}
	return data, nil
}

// readAll gives up when ctx ends, which a read from a pipe or terminal would not.
func readAll(ctx context.Context, r io.Reader) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(r)
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// decodeText never guesses a code page, and never replaces a character.
func decodeText(data []byte) (_ []byte, err error) {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe, 0, 0}), bytes.HasPrefix(data, []byte{0, 0}):
		return nil, errors.New("is UTF-32, or not text")
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), len(data) > 1 && data[1] == 0:
		data, err = fromUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), len(data) > 1 && data[0] == 0:
		data, err = fromUTF16(data, binary.BigEndian)
	}
	if err != nil {
		return nil, err
	}
	data = bytes.TrimLeft(data, "\ufeff")
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	number := 0
	for line := range bytes.Lines(data) {
		if number++; !utf8.Valid(line) {
			return nil, fmt.Errorf("is not valid UTF-8 at line %d", number)
		}
	}
	return data, nil
}

func fromUTF16(data []byte, order binary.ByteOrder) ([]byte, error) {
	if len(data)%2 != 0 {
		return nil, errors.New("is UTF-16 that is cut short")
	}
	out := make([]byte, 0, len(data)/2)
	for i := 0; i < len(data); i += 2 {
		r := rune(order.Uint16(data[i:]))
		if utf16.IsSurrogate(r) {
			var low rune
			if i += 2; i < len(data) {
				low = rune(order.Uint16(data[i:]))
			}
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return nil, fmt.Errorf("is UTF-16 with half a character at byte %d", i-2)
			}
		}
		out = utf8.AppendRune(out, r)
	}
	return out, nil
}

func mayCreate(file string, force bool) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name the file to create", file)
	} else if err == nil && !force {
		return fmt.Errorf("%s exists; choose another name, or give --force", file)
	}
	return nil
}

// writeAtomically makes path, readable by its owner alone, appear whole or not at all.
func writeAtomically(path string, write func(io.Writer) error) error {
	dir := filepath.Dir(path)
	f, err := os.CreateTemp(dir, "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if err := write(f); err != nil {
		_ = f.Close()
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), path); err != nil {
		return err
	}
	if folder, err := os.Open(dir); err == nil {
		_ = folder.Sync() // not possible on every system
		_ = folder.Close()
	}
	return nil
}

// writeSecret is [writeAtomically] for bytes that are at hand.
func writeSecret(path string, data []byte) error {
	return writeAtomically(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}
