package file

import (
	"bytes"
	"slices"
	"testing"

	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/internal/witness"
)

// Whatever is written over part of a file, or cut off its end, it never shows the older record.
func FuzzDecodeFile(f *testing.F) {
	var slots [2][]byte
	for i := range slots {
		record, err := witness.Encode(witness.Record{Serial: int64(i + 1), Ledger: "ledger"})
		testserver.Check(f, err)
		slots[i] = encodeSlot(record, i, pageBytes)
	}
	whole := slices.Concat(slots[:]...)
	f.Add(uint16(0), []byte{}, uint16(0))
	f.Add(uint16(pageBytes+20), []byte{0xff}, uint16(0))
	f.Add(uint16(pageBytes), slots[0][:sectorBytes], uint16(0))
	f.Add(uint16(0), []byte{}, uint16(pageBytes))
	f.Fuzz(func(t *testing.T, at uint16, junk []byte, cut uint16) {
		data := slices.Clone(whole)
		copy(data[int(at)%len(data):], junk)
		data = data[:len(data)-int(cut)%len(data)]
		if c, err := decodeFile(data); err == nil && c.record.Serial != 2 || err != nil && bytes.Equal(data, whole) {
			t.Fatalf("serial %d, %v", c.record.Serial, err)
		}
	})
}
