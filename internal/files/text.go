// Package files reads text as people save it, and replaces files whole.
package files

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns text as UTF-8 with line feeds and no byte order mark. The data
// is UTF-16 if its byte order mark says so, and otherwise UTF-8.
//
// The decoder puts U+FFFD in place of damaged UTF-16, so UTF-16 that decodes to
// that character is refused: nobody's text is changed in silence.
func Decode(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	wasUTF16, number := utf8.Valid(text) && !utf8.Valid(data), 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case bytes.Contains(line, []byte{0}):
			return nil, fmt.Errorf("has a NUL at line %d, so it is UTF-32, UTF-16 with no byte order mark, or not text", number)
		case !utf8.Valid(line):
			return nil, fmt.Errorf("is not valid UTF-8 at line %d", number)
		case wasUTF16 && bytes.ContainsRune(line, utf8.RuneError):
			return nil, fmt.Errorf("is UTF-16 that is cut short, or has half a character or U+FFFD, at line %d", number)
		}
	}
	return bytes.ReplaceAll(bytes.TrimLeft(text, "\ufeff"), []byte("\r\n"), []byte("\n")), nil
}

const maxSmall = 4 << 20

// ReadSmall reads a file of settings, secrets or certificates. What [Decode]
// refuses is returned as it is, since a PEM file may have any bytes between its blocks.
func ReadSmall(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSmall+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSmall {
		return nil, fmt.Errorf("%s is larger than %d bytes", path, maxSmall)
	}
	if text, err := Decode(data); err == nil {
		return text, nil
	}
	return data, nil
}
