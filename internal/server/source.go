package server

import (
	"os"
	"slices"
	"strings"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/wire"
)

// resolve reads a target's URL and finds its driver. Its errors never repeat the URL.
func (s *Server) resolve(source wire.TargetSource) (target.Driver, string, error) {
	url, err := readSource(source)
	if err != nil {
		return target.Driver{}, "", err
	}
	driver, schemes := target.DriverFor(s.cfg.Drivers, url)
	if driver.Open == nil {
		return driver, "", fence.Errorf(fence.Invalid, "the target's URL must start with one of these and a colon: %s", strings.Join(schemes, ", "))
	}
	return driver, url, nil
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
	if len(url) > target.MaxURLBytes {
		return "", fence.Errorf(fence.Invalid, "the target's URL is longer than %d bytes", target.MaxURLBytes)
	}
	return strings.TrimSpace(url), nil
}

func readURLFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return "", &os.PathError{Op: "open", Path: path, Err: os.ErrInvalid}
	}
	text, err := files.ReadSmall(path)
	return string(text), err
}
