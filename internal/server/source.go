package server

import (
	"cmp"
	"errors"
	"os"
	"regexp"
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

// openSource opens a target that need not be in the ledger, and returns its address without secrets.
// The key may be empty if the target is only read.
func (s *Server) openSource(source wire.TargetSource, key string) (_ target.Driver, _ target.Target, address string, _ error) {
	driver, url, err := s.resolve(source)
	if err != nil {
		return driver, nil, "", err
	}
	t, err := openTarget(driver, url, key)
	if err != nil {
		return driver, nil, "", fence.Errorf(cmp.Or(fence.CodeOf(err), fence.Invalid), "%s", fence.DetailOf(err))
	}
	return driver, t, driver.Redact(url), nil
}

func readSource(source wire.TargetSource) (string, error) { return readSourceOf("url", source) }

// readSourceOf returns a value that is given directly, or by a file or variable. Its errors name the field, and never the value.
func readSourceOf(field string, source wire.TargetSource) (value string, err error) {
	given := slices.DeleteFunc([]string{source.URL, source.URLFile, source.URLEnv}, func(s string) bool { return s == "" })
	if len(given) != 1 {
		return "", fence.Errorf(fence.Invalid, "give exactly one of %s, %[1]s_file and %[1]s_env", field)
	}
	// A signing secret can look like the name of a variable or a file, so its reference is never repeated either.
	isURL := field != "secret"
	switch value = source.URL; {
	case source.URLEnv != "":
		if !variableName.MatchString(source.URLEnv) {
			return "", fence.Errorf(fence.Invalid, "%s_env must be the name of a variable, with no $, and not its value", field)
		}
		if value = os.Getenv(source.URLEnv); value == "" && !isURL {
			return "", fence.Errorf(fence.Invalid, "%s_env must be the name of a variable that is set in the server's environment, and not its value", field)
		} else if value == "" {
			return "", fence.Errorf(fence.Invalid, "%s_env: %.128q is not set in the server's environment", field, source.URLEnv)
		}
	case source.URLFile != "":
		if value, err = readURLFile(source.URLFile); err != nil {
			if e, ok := errors.AsType[*os.PathError](err); ok && !isURL {
				err = e.Err
			}
			return "", fence.Errorf(fence.Invalid, "%s_file: the server cannot read it: %v", field, err)
		}
	}
	if len(value) > target.MaxURLBytes {
		return "", fence.Errorf(fence.Invalid, "the %s is longer than %d bytes", strings.Replace(field, "url", "URL", 1), target.MaxURLBytes)
	}
	return strings.TrimSpace(value), nil
}

// variableName keeps a secret that was pasted in place of a variable's name out of an error.
var variableName = regexp.MustCompile(`^[^$:/=]+$`)

func readURLFile(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // opening a pipe would wait for ever
		return "", &os.PathError{Op: "open", Path: path, Err: os.ErrInvalid}
	}
	text, err := files.ReadSmall(path)
	return string(text), err
}

func openTarget(driver target.Driver, url, key string) (target.Target, error) {
	t, err := driver.Open(url)
	if keyed, ok := t.(target.Keyed); ok && err == nil {
		keyed.UseKey(key)
	}
	return t, err
}
