package picket

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"time"
)

// orNewKey makes up a write's key or a request's id that is missing. They rise with
// time, so that the server stores them side by side; 80 random bits keep them apart.
func orNewKey(given string) string {
	if given != "" {
		return given
	}
	var key [16]byte
	binary.BigEndian.PutUint64(key[:], uint64(time.Now().UnixMilli())<<16)
	_, _ = rand.Read(key[6:]) // it never fails
	return hex.EncodeToString(key[:])
}
