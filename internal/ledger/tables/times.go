package tables

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/picket/picket/internal/ledger"
)

// Events are in order of seq, and a clock can step, so their times are in no
// reliable order. An index on time would slow every write. Instead each full block
// of the log gets one record with its earliest and latest time, and a search by time
// skips the blocks that cannot match. A block without a record is always read.
const (
	// BlockEvents is the length of a block. It is part of the stored format.
	BlockEvents = 4096
	// A record's key is its block's number, from 0, in 12 digits. Its value is the
	// two times in Unix nanoseconds, each as 8 big-endian bytes.
	kindTimes = "event-times"
	// blocksAtOnce bounds the work of one call to TimeRecords.
	blocksAtOnce = 128
)

// TimeRecords returns the records of the next full blocks that have none.
func (r Reader) TimeRecords(ctx context.Context) (records []ledger.Record, err error) {
	rows, err := r.Query(ctx, "SELECT (SELECT key FROM records WHERE kind = $1 ORDER BY key DESC LIMIT 1), (SELECT max(seq) FROM events)", kindTimes)
	if err != nil {
		return nil, err
	}
	var block int64
	if newest, err := strconv.ParseInt(rows[0].Text(0), 10, 64); err == nil {
		block = newest + 1
	}
	for full := rows[0].Int(1) / BlockEvents; block < full && len(records) < blocksAtOnce; block++ {
		times, err := r.scan(ctx, true, "SELECT min(time), max(time) FROM events WHERE seq > $1 AND seq <= $2", block*BlockEvents, (block+1)*BlockEvents)
		if err != nil {
			return nil, err
		}
		value, _ := binary.Append(nil, binary.BigEndian, []int64{times[0].Int(0), times[0].Int(1)}) // fails only for other types
		records = append(records, ledger.Record{Kind: kindTimes, Key: fmt.Sprintf("%012d", block), Value: value})
	}
	return records, nil
}

// blocksOutside returns the blocks that are known to have no event within a filter's times.
func (r Reader) blocksOutside(ctx context.Context, f ledger.EventFilter) (map[int64]bool, error) {
	if f.Since.IsZero() && f.Until.IsZero() || f.Before-f.After <= page {
		return nil, nil
	}
	outside := map[int64]bool{}
	return outside, r.Records(ctx, kindTimes, func(key string, value []byte) error {
		if block, err := strconv.ParseInt(key, 10, 64); err == nil && len(value) == 16 {
			first, last := int64(binary.BigEndian.Uint64(value)), int64(binary.BigEndian.Uint64(value[8:]))
			outside[block] = !f.Since.IsZero() && last < Nanos(f.Since) || !f.Until.IsZero() && first >= Nanos(f.Until)
		}
		return nil
	})
}
