package git

import (
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"strings"
	"time"
)

// Picket makes its few objects itself, because the helper works on a push in
// flight and has no repository to make them in.

// format is a repository's hash function, by Git's name for it.
type format string

const (
	sha1Format   format = "sha1"
	sha256Format format = "sha256"
)

func formatOf(id string) format {
	if len(id) == 2*sha256.Size {
		return sha256Format
	}
	return sha1Format
}

func (f format) hash() hash.Hash {
	if f == sha256Format {
		return sha256.New()
	}
	return sha1.New()
}

// zero is the id that stands for no object.
func (f format) zero() string { return strings.Repeat("0", 2*f.hash().Size()) }

func isZero(id string) bool { return strings.Trim(id, "0") == "" }

type object struct {
	id, kind string
	data     []byte
}

func (f format) object(kind string, data []byte) object {
	o, h := object{kind: kind, data: data}, f.hash()
	h.Write(o.header())
	h.Write(data)
	o.id = hex.EncodeToString(h.Sum(nil))
	return o
}

func (o object) header() []byte { return fmt.Appendf(nil, "%s %d\x00", o.kind, len(o.data)) }

// commit is one of Picket's commits, with every object that it needs but its parents.
type commit struct {
	id      string
	objects []object
}

// fileName is the one file in those of Picket's commits that have any.
const fileName = "picket.json"

// commit makes a commit. It has a file unless that is nil. The same arguments give the same id.
func (f format) commit(message string, file []byte, at time.Time, parents ...string) commit {
	var objects []object
	var listing []byte
	if file != nil {
		blob := f.object("blob", file)
		id, _ := hex.DecodeString(blob.id)
		objects, listing = append(objects, blob), append([]byte("100644 "+fileName+"\x00"), id...)
	}
	tree := f.object("tree", listing)
	text := "tree " + tree.id + "\n"
	for _, parent := range parents {
		text += "parent " + parent + "\n"
	}
	who := fmt.Sprintf("Picket <picket@picket.invalid> %d +0000", max(at.Unix(), 1))
	made := f.object("commit", fmt.Appendf(nil, "%sauthor %s\ncommitter %[2]s\n\n%s\n", text, who, message))
	return commit{made.id, append(objects, tree, made)}
}

func deflate(w io.Writer, parts ...[]byte) error {
	z, _ := zlib.NewWriterLevel(w, zlib.BestSpeed) // the level is valid
	for _, part := range parts {
		if _, err := z.Write(part); err != nil {
			return err
		}
	}
	return z.Close()
}
