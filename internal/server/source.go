package server

import (
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

const maxURLBytes = 16 << 10

// resolve reads a target's URL and finds its driver. Its errors never repeat the URL.
func (s *Server) resolve(source wire.TargetSource) (target.Driver, string, error) {
	url, err := readSource(source)
	if err != nil {
		return target.Driver{}, "", err
	}
	scheme, _, _ := strings.Cut(url, ":")
	var known []string
	for _, d := range s.cfg.Drivers {
		if slices.Contains(d.Schemes, scheme) {
			return d, url, nil
		}
		known = append(known, d.Schemes...)
	}
	return target.Driver{}, "", fence.Errorf(fence.Invalid, "the target's URL must start with one of these and a colon: %s", strings.Join(known, ", "))
}

func readSource(source wire.TargetSource) (url string, err error) {
	given := slices.DeleteFunc([]string{source.URL, source.URLFile, source.URLEnv}, func(s string) bool { return s == "" })
	if len(given) != 1 {
		return "", fence.Errorf(fence.Invalid, "give exactly one of url, url_file and url_env")
	}
	switch url = source.URL; {
	case source.URLEnv != "":
		if url = os.Getenv(source.URLEnv); url == "" {
			return "", fence.Errorf(fence.Invalid, "url_env: %.128q is not set in the server's environment", source.URLEnv)
		}
	case source.URLFile != "":
		if url, err = readURLFile(source.URLFile); err != nil {
			return "", fence.Errorf(fence.Invalid, "url_file: the server cannot read it: %v", err)
		}
	}
	if len(url) > maxURLBytes {
		return "", fence.Errorf(fence.Invalid, "the target's URL is longer than %d bytes", maxURLBytes)
	}
	return strings.TrimSpace(url), nil
}

func readURLFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return "", &os.PathError{Op: "open", Path: path, Err: os.ErrInvalid}
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxURLBytes+1))
	return string(text), err
}
