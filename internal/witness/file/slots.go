package file

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/picket/picket/internal/witness"
)

// The file is two slots of equal size, and a swap overwrites the older one.
// A slot is a run of 512-byte sectors, each of them (numbers are big-endian):
//
//	 0  "picketwt"
//	 8  uint32    version of this layout: 1
//	12  uint32    size of the file
//	16  uint32    offset of this sector in the file
//	20  uint32    length of the record
//	24  8 bytes   start of the record's SHA-256
//	32  476 bytes the next part of the record, padded with zeros
//	508 uint32    CRC-32 of all the above
//
// A disk writes a sector whole or not at all. So a write that a crash cut short
// leaves good sectors of two different records; it was never acknowledged, and
// the other slot is current. A bad sector is damage. It may hide the newer
// record, so then neither slot counts.
const (
	magic         = "picketwt"
	layoutVersion = 1

	sectorBytes  = 512
	headerBytes  = 32
	crcOffset    = sectorBytes - 4
	payloadBytes = crcOffset - headerBytes
	// Slots share no page, so that writing one never rewrites the other.
	pageBytes    = 4096
	maxFileBytes = 8 * witness.MaxRecordBytes
)

// contents is what a file holds, and where the next record goes.
type contents struct {
	data      []byte
	record    witness.Record
	slotBytes int
	spare     int
}

func capacity(slotBytes int) int { return slotBytes / sectorBytes * payloadBytes }

func encodeSlot(record []byte, slot, slotBytes int) []byte {
	data := make([]byte, slotBytes)
	digest := sha256.Sum256(record)
	rest := record
	for at := 0; at < slotBytes; at += sectorBytes {
		sector := data[at : at+sectorBytes]
		copy(sector, magic)
		for i, field := range []int{layoutVersion, 2 * slotBytes, slot*slotBytes + at, len(record)} {
			binary.BigEndian.PutUint32(sector[8+4*i:], uint32(field))
		}
		copy(sector[24:headerBytes], digest[:])
		rest = rest[copy(sector[headerBytes:crcOffset], rest):]
		binary.BigEndian.PutUint32(sector[crcOffset:], crc32.ChecksumIEEE(sector[:crcOffset]))
	}
	return data
}

func encodeFile(record []byte) []byte {
	slotBytes := pageBytes
	for capacity(slotBytes) < len(record) {
		slotBytes *= 2
	}
	return slices.Concat(encodeSlot(record, 0, slotBytes), encodeSlot(record, 1, slotBytes))
}

func decodeFile(data []byte) (contents, error) {
	if err := checkSectors(data); err != nil {
		return contents{}, err
	}
	c := contents{data: data, slotBytes: len(data) / 2}
	for slot := range 2 {
		encoded, whole := decodeSlot(data[slot*c.slotBytes:][:c.slotBytes])
		if !whole {
			continue
		}
		record, err := witness.Decode(encoded)
		if err != nil {
			return contents{}, err
		}
		if record.Serial > c.record.Serial {
			c.record, c.spare = record, 1-slot
		}
	}
	if c.record.Serial == 0 {
		return contents{}, damaged("neither slot holds a whole record")
	}
	return c, nil
}

// checkSectors takes the version only from a good first sector, whose magic,
// version and CRC every later layout must keep in place.
func checkSectors(data []byte) error {
	if len(data) < sectorBytes || !bytes.HasPrefix(data, []byte(magic)) {
		return damaged("it does not start as a witness file does")
	}
	for at := 0; at < len(data); at += sectorBytes {
		sector := data[at:min(at+sectorBytes, len(data))]
		field := func(offset int) int64 { return int64(binary.BigEndian.Uint32(sector[offset:])) }
		switch {
		case len(sector) < sectorBytes || field(crcOffset) != int64(crc32.ChecksumIEEE(sector[:crcOffset])):
			return damaged("the checksum of the sector at byte %d is wrong", at)
		case field(8) > layoutVersion:
			return fmt.Errorf("%w (its layout is %d, and this build reads %d)", witness.ErrNewerFormat, field(8), layoutVersion)
		case field(12) != int64(len(data)) || len(data)%(2*pageBytes) != 0:
			return damaged("it is %d bytes long, not %d", len(data), field(12))
		case field(16) != int64(at):
			return damaged("the sector at byte %d belongs elsewhere", at)
		}
	}
	return nil
}

func decodeSlot(slot []byte) (record []byte, whole bool) {
	for sector := range slices.Chunk(slot, sectorBytes) {
		record = append(record, sector[headerBytes:crcOffset]...)
	}
	record = record[:min(int64(len(record)), int64(binary.BigEndian.Uint32(slot[20:])))]
	digest := sha256.Sum256(record)
	return record, bytes.HasPrefix(digest[:], slot[24:headerBytes])
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: the file is damaged: %s", witness.ErrMissing, fmt.Sprintf(format, args...))
}
