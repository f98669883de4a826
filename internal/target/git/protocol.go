package git

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// This file has the parts of Git's push protocol that the helper reads or rewrites.
// They are described in Git's manual pages gitprotocol-pack and gitformat-pack.

const (
	flushPacket = "0000"
	// maxPacket is the most data in one packet, and maxSection in the packets up to one flush.
	maxPacket  = 65516
	maxSection = maxOutput
)

// readPacket returns nil for a flush.
func readPacket(r io.Reader) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size, err := strconv.ParseUint(string(head[:]), 16, 16)
	if err != nil || size > 0 && size < 4 {
		return nil, fmt.Errorf("%q is not the start of a packet in Git's protocol", head)
	}
	if size == 0 {
		return nil, nil
	}
	data := make([]byte, size-4)
	_, err = io.ReadFull(r, data)
	return data, err
}

// readSection returns the packets up to a flush.
func readSection(r io.Reader) (packets []string, _ error) {
	for size := 0; size <= maxSection; {
		data, err := readPacket(r)
		if err != nil || data == nil {
			return packets, err
		}
		packets, size = append(packets, string(data)), size+4+len(data)
	}
	return nil, fmt.Errorf("a list in Git's protocol is longer than %d MiB", maxSection>>20)
}

func packet(data string) string { return fmt.Sprintf("%04x%s", len(data)+4, data) }

func section(packets ...string) string {
	var b strings.Builder
	for _, data := range packets {
		b.WriteString(packet(data))
	}
	return b.String() + flushPacket
}

// advertisement is what a host says first: its refs, and on the first of them its capabilities.
type advertisement struct {
	// whole is as the host sent it, and shown has none of Picket's refs. So --mirror and --prune leave those alone.
	whole, shown []string
	own          refs
	capabilities []string
}

func parseAdvertisement(packets []string) advertisement {
	a := advertisement{whole: packets, own: refs{}}
	for _, text := range packets {
		line, capabilities, first := strings.Cut(strings.TrimSuffix(text, "\n"), "\x00")
		id, name, _ := strings.Cut(line, " ")
		if first {
			a.capabilities = strings.Fields(capabilities)
		}
		if !strings.HasPrefix(name, ownRefs) {
			a.shown = append(a.shown, text)
			continue
		}
		if a.own[name] = id; first { // Git ignores a ref with no name of the usual kind, but reads its capabilities
			a.shown = append(a.shown, id+" .have\x00"+capabilities+"\n")
		}
	}
	return a
}

// request is what a client asks of a host.
type request struct {
	// head is the request up to its pack, as the client sent it.
	head     string
	shallow  []string
	commands []command
	// signed says that the commands are in a certificate, to which nothing can be added.
	signed                bool
	capabilities, options []string

	// pack holds the objects of the client's pack, without its header and checksum. It is nil if there is none.
	pack    *os.File
	objects uint32
	size    int64
}

func parseCommand(line string) (command, bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
	if len(fields) < 3 || len(fields[0]) != len(formatOf(fields[0]).zero()) || strings.Trim(fields[0]+fields[1], "0123456789abcdef") != "" {
		return command{}, false
	}
	return command{fields[0], fields[1], fields[2]}, true
}

// readRequest reads a whole request. The caller must close it, even after an error.
func readRequest(r *bufio.Reader) (*request, error) {
	packets, err := readSection(r)
	q := &request{head: section(packets...)}
	for _, text := range packets {
		line, capabilities, first := strings.Cut(text, "\x00")
		if first {
			q.capabilities, q.signed = strings.Fields(capabilities), line == "push-cert"
		}
		if c, ok := parseCommand(line); ok {
			q.commands = append(q.commands, c)
		} else if strings.HasPrefix(line, "shallow ") {
			q.shallow = append(q.shallow, text)
		} else if !q.signed {
			return q, fmt.Errorf("git sent the command %.200q, which Picket does not know", line)
		}
	}
	if err == nil && slices.Contains(q.capabilities, "push-options") {
		q.options, err = readSection(r)
		q.head += section(q.options...)
	}
	if err == nil && slices.ContainsFunc(q.commands, func(c command) bool { return !isZero(c.new) }) {
		err = q.readPack(r)
	}
	return q, err
}

func (q *request) format() format { return formatOf(q.commands[0].old) }

func (q *request) close() {
	if q.pack != nil {
		_ = q.pack.Close()
	}
}

// copier copies each byte that is read through it. It lets zlib read no further than it must.
type copier struct {
	from *bufio.Reader
	to   *bufio.Writer
}

func (c copier) Read(data []byte) (int, error) {
	n, err := c.from.Read(data)
	_, _ = c.to.Write(data[:n]) // Flush has the error
	return n, err
}

func (c copier) ReadByte() (byte, error) {
	b, err := c.from.ReadByte()
	if err == nil {
		_ = c.to.WriteByte(b)
	}
	return b, err
}

// The types of a pack's entries.
var packTypes = map[string]byte{"commit": 1, "tree": 2, "blob": 3}

const (
	offsetDelta = 6
	idDelta     = 7
)

// readPack keeps the pack in a file, so that the push can be sent again. It finds the end by reading
// each object, because a process that a pre-push hook has left running may keep the stream open.
func (q *request) readPack(r *bufio.Reader) (err error) {
	var header [12]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return fmt.Errorf("read git's pack: %w", err)
	}
	if q.pack, err = os.CreateTemp("", "picket-pack-"); err != nil {
		return err
	}
	_ = os.Remove(q.pack.Name())
	q.objects = binary.BigEndian.Uint32(header[8:])
	c, idSize := copier{r, bufio.NewWriter(q.pack)}, q.format().hash().Size()
	var z io.ReadCloser
	for range q.objects {
		first, err := skipNumber(c)
		switch first >> 4 & 7 {
		case offsetDelta:
			_, err = skipNumber(c)
		case idDelta:
			_, err = io.CopyN(io.Discard, c, int64(idSize))
		}
		if err == nil && z == nil {
			z, err = zlib.NewReader(c)
		} else if err == nil {
			err = z.(zlib.Resetter).Reset(c, nil)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, z)
		}
		if err != nil {
			return fmt.Errorf("read git's pack: %w", err)
		}
	}
	_, err = r.Discard(idSize)
	if err = errors.Join(err, c.to.Flush()); err == nil {
		q.size, err = q.pack.Seek(0, io.SeekCurrent)
	}
	return err
}

// skipNumber reads bytes up to one whose top bit is clear, and returns the first.
func skipNumber(r io.ByteReader) (first byte, err error) {
	first, err = r.ReadByte()
	for b := first; err == nil && b&0x80 != 0; {
		b, err = r.ReadByte()
	}
	return first, err
}

// with returns the head of an atomic request with more commands and options.
func (q *request) with(commands []command, options ...string) string {
	capabilities := slices.Clone(q.capabilities)
	add := func(name string) {
		if !slices.Contains(capabilities, name) {
			capabilities = append(capabilities, name)
		}
	}
	if add("atomic"); len(options) > 0 {
		add("push-options")
	}
	packets := slices.Clone(q.shallow)
	for _, c := range slices.Concat(q.commands, commands) {
		packets = append(packets, c.old+" "+c.new+" "+c.ref)
	}
	packets[len(q.shallow)] += "\x00 " + strings.Join(capabilities, " ")
	if !slices.Contains(capabilities, "push-options") {
		return section(packets...)
	}
	return section(packets...) + section(slices.Concat(q.options, options)...)
}

// write sends a head, and then the client's pack with some more objects in it.
func (q *request) write(w io.Writer, head string, objects []object) error {
	if _, err := io.WriteString(w, head); err != nil || q.pack == nil && len(objects) == 0 {
		return err
	}
	start := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), q.objects+uint32(len(objects))))
	for _, o := range objects {
		// The type and the size's lowest four bits share the first byte.
		first, rest := packTypes[o.kind]<<4|byte(len(o.data)&15), uint64(len(o.data)>>4)
		if rest == 0 {
			start.WriteByte(first)
		} else {
			start.Write(binary.AppendUvarint([]byte{first | 0x80}, rest))
		}
		if err := deflate(start, o.data); err != nil {
			return err
		}
	}
	sum, body := q.format().hash(), io.Reader(start)
	if q.pack != nil {
		body = io.MultiReader(start, io.NewSectionReader(q.pack, 0, q.size))
	}
	if _, err := io.Copy(io.MultiWriter(w, sum), body); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

// The bands of a reply, of which each packet's first byte names one. The others carry messages for a person.
const reportBand = "\x01"

func (q *request) banded() bool { return slices.Contains(q.capabilities, "side-band-64k") }

// readReport returns the lines in which a host says what became of each ref. It gives its other packets to say.
func (q *request) readReport(r io.Reader, say func(packet string)) ([]string, error) {
	if !q.banded() {
		return readSection(r)
	}
	var report bounded
	for {
		data, err := readPacket(r)
		if err != nil {
			return nil, err
		}
		if data == nil {
			return readSection(strings.NewReader(report.text.String()))
		}
		if part, ok := bytes.CutPrefix(data, []byte(reportBand)); !ok {
			say(string(data))
		} else if _, err := report.Write(part); err != nil {
			return nil, err
		}
	}
}

func (q *request) writeReport(w io.Writer, lines []string) error {
	text := section(lines...)
	if q.banded() {
		var packets []string
		for part := range slices.Chunk([]byte(text), maxPacket-1) {
			packets = append(packets, reportBand+string(part))
		}
		text = section(packets...)
	}
	_, err := io.WriteString(w, text)
	return err
}
