package witness

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"
)

// MaxRecordBytes bounds an encoded record. It is below etcd's limit for a request.
const MaxRecordBytes = 1 << 20

// A witness on another server keeps a lock that is not renewed for LeaseTerm,
// and is waited for no longer than CallTimeout.
const (
	LeaseTerm   = 3 * time.Second
	CallTimeout = 5 * time.Second
)

var (
	// ErrNewerFormat means that a later Picket wrote the record. It is never overwritten.
	ErrNewerFormat = errors.New("the witness was written by a newer Picket; upgrade this one")
	// ErrNotHeld is the [ErrLocked] that Swap returns.
	ErrNotHeld = fmt.Errorf("%w, or this one's lock has lapsed", ErrLocked)
)

// Answered reports whether err is the witness's answer, and not a failure to reach it.
func Answered(err error) bool {
	return errors.Is(err, ErrMissing) || errors.Is(err, ErrLocked) || errors.Is(err, ErrConflict) || errors.Is(err, ErrNewerFormat)
}

// Encode returns the stored form of a record: JSON, at [FormatVersion].
func Encode(r Record) ([]byte, error) {
	if r.Serial < 1 {
		return nil, fmt.Errorf("%w: serials count from 1, not %d", ErrConflict, r.Serial)
	}
	r.Version = FormatVersion
	data, err := json.Marshal(r)
	if len(data) > MaxRecordBytes {
		return nil, fmt.Errorf("the witness's record is %d bytes long; the limit is %d", len(data), MaxRecordBytes)
	}
	return data, err
}

// Decode reads what Encode wrote. An absent (empty) or damaged record is [ErrMissing].
func Decode(data []byte) (Record, error) {
	if len(data) == 0 {
		return Record{}, ErrMissing
	}
	var r Record
	err := json.Unmarshal(data, &r)
	if err != nil {
		// A newer format may give the other fields other types.
		var head struct{ Version int }
		_ = json.Unmarshal(data, &head)
		r.Version = head.Version
	}
	switch {
	case r.Version > FormatVersion:
		return Record{}, fmt.Errorf("%w (its format is %d, and this build reads %d)", ErrNewerFormat, r.Version, FormatVersion)
	case err != nil || r.Version < 1 || r.Serial < 1:
		return Record{}, fmt.Errorf("%w: what is stored there is damaged, or was not written by Picket", ErrMissing)
	}
	return r, nil
}

// Follows returns nil if r may replace current, which was loaded with the error err.
func (r Record) Follows(current Record, err error) error {
	if err != nil && !errors.Is(err, ErrMissing) {
		return err
	}
	if current.Serial != r.Serial-1 {
		return fmt.Errorf("%w: its serial is %d, not %d", ErrConflict, current.Serial, r.Serial-1)
	}
	return nil
}
