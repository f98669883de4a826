package gateproxy

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/picket/picket/internal/files"
)

// rereadEvery is how soon a rotated credential is noticed.
const rereadEvery = time.Second

var headerLine = regexp.MustCompile(`^([A-Za-z0-9_-]+)[ \t]*:[ \t]*([!-~][\t -~]*)$`)

// HeadersFrom reads a file of lines such as "Authorization: Bearer TOKEN". The function that it
// returns follows changes to the file, and keeps the last good headers while the file is unusable.
func HeadersFrom(path string, log *slog.Logger) (func() http.Header, error) {
	headers, err := readHeaders(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return func() http.Header { return headers }, nil // a pipe can be read only once
	}
	var mu sync.Mutex
	readAt := time.Now()
	return func() http.Header {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(readAt) >= rereadEvery {
			readAt = time.Now()
			if fresh, err := readHeaders(path); err != nil {
				log.Warn("keeping the upstream's earlier headers", "error", err)
			} else {
				headers = fresh
			}
		}
		return headers
	}, nil
}

// readHeaders never repeats a line in an error, since it may be the secret.
func readHeaders(path string) (http.Header, error) {
	text, err := files.ReadSmall(path)
	if err != nil {
		return nil, fmt.Errorf("read the upstream's headers: %w", err)
	}
	headers := http.Header{}
	for i, line := range strings.Split(string(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		match := headerLine.FindStringSubmatch(line)
		if match == nil {
			return nil, fmt.Errorf("line %d of %s is not a header in ASCII, such as Authorization: Bearer TOKEN", i+1, path)
		}
		if strings.EqualFold(match[1], "Host") {
			return nil, fmt.Errorf("line %d of %s sets Host, which comes from the upstream's URL", i+1, path)
		}
		headers.Add(match[1], match[2])
	}
	if len(headers) == 0 {
		return nil, fmt.Errorf("%s has no header; write one a line, such as Authorization: Bearer TOKEN", path)
	}
	return headers, nil
}
