package sqlite

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/picket/picket/internal/ledger/tables"
)

// A journal entry is the rows of one commit, and then their CRC-32C in four
// big-endian bytes. A row is a byte for its table, and then each of its columns:
//
//	'n'                  NULL
//	'i' varint           an integer
//	't' uvarint, bytes   text
//	'b' uvarint, bytes   a blob
//
// columnTypes has a letter for each column, a capital one where NULL is allowed.
var columnTypes = [tables.Count]string{
	tables.Records: "ttBI", tables.Events: "iitttbB", tables.Revisions: "tiiiitiiB", tables.Receipts: "ttiiitttt",
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func appendEntry(entry []byte, c *tables.Changes) []byte {
	for table, rows := range c.Rows {
		for _, row := range rows {
			entry = append(entry, byte(table))
			for _, value := range row {
				switch v := value.(type) {
				case int64:
					entry = binary.AppendVarint(append(entry, 'i'), v)
				case string:
					entry = append(binary.AppendUvarint(append(entry, 't'), uint64(len(v))), v...)
				case []byte:
					entry = append(binary.AppendUvarint(append(entry, 'b'), uint64(len(v))), v...)
				default:
					entry = append(entry, 'n')
				}
			}
		}
	}
	return binary.BigEndian.AppendUint32(entry, crc32.Checksum(entry, castagnoli))
}

var errMalformed = errors.New("is malformed")

// readEntry adds an entry's rows to c. They keep parts of entry.
func readEntry(entry []byte, c *tables.Changes) error {
	end := len(entry) - crc32.Size
	if end < 0 || crc32.Checksum(entry[:end], castagnoli) != binary.BigEndian.Uint32(entry[end:]) {
		return errors.New("has a wrong checksum")
	}
	for rest := entry[:end]; len(rest) > 0; {
		table := tables.Table(rest[0])
		if rest = rest[1:]; table >= tables.Count {
			return errMalformed
		}
		row := make(tables.Row, len(columnTypes[table]))
		for i, letter := range []byte(columnTypes[table]) {
			var size int
			if row[i], size = readColumn(rest, letter); size <= 0 {
				return errMalformed
			}
			rest = rest[size:]
		}
		c.Add(table, row)
	}
	return nil
}

// readColumn returns the value that data starts with and its size, which is 0 if it is not of the right type.
func readColumn(data []byte, letter byte) (value any, size int) {
	const lower = 'a' - 'A'
	switch {
	case len(data) > 0 && data[0] == 'n' && letter&lower == 0:
		return nil, 1
	case len(data) == 0 || data[0] != letter|lower:
		return nil, 0
	case data[0] == 'i':
		if n, size := binary.Varint(data[1:]); size > 0 {
			return n, 1 + size
		}
		return nil, 0
	}
	length, size := binary.Uvarint(data[1:])
	if size <= 0 || length > uint64(len(data)-1-size) {
		return nil, 0
	}
	end := 1 + size + int(length)
	if data[0] == 't' {
		return string(data[1+size : end]), end
	}
	return data[1+size : end : end], end
}
