package files

import (
	"encoding/binary"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/picket/picket/internal/testserver"
)

// Any bytes give UTF-8 or an error, and any text reads the same however it was saved.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"{\"a\":\n\"😀\"}", "\xff\xfe\x3d\xd8", "\xfe\xff\x00", "caf\xe9"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := Decode([]byte(text)); err == nil && !utf8.Valid(got) {
			t.Fatalf("%q is not UTF-8", got)
		}
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\r\ufeff\ufffd") {
			return
		}
		marked := "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		little, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(marked)))
		big, _ := binary.Append(nil, binary.BigEndian, utf16.Encode([]rune(marked)))
		for _, saved := range [][]byte{[]byte(text), []byte(marked), little, big} {
			if got, err := Decode(saved); err != nil || string(got) != text {
				t.Fatalf("%q reads as %q, %v", saved, got, err)
			}
		}
	})
}

func TestASmallFileIsDecodedIfItCanBeAndBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	for saved, want := range map[string]string{"\xff\xfea\x00\r\x00\n\x00": "a\n", "\ufeffa": "a", "# caf\xe9\nPEM": "# caf\xe9\nPEM", strings.Repeat("a", maxSmall+1): ""} {
		testserver.Check(t, ReplaceWith(path, []byte(saved)))
		if got, err := ReadSmall(path); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%.20q reads as %.20q, %v", saved, got, err)
		}
	}
}
