package cli

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/files"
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
		if data, err = files.Decode(data); err != nil {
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

func mayCreate(file string, force bool) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name the file to create", file)
	} else if err == nil && !force {
		return fmt.Errorf("%s exists; choose another name, or give --force", file)
	}
	return nil
}
