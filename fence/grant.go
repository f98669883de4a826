package fence

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"strings"
)

// Epoch is the fencing token: one counter for the whole installation.
type Epoch int64

// MaxEpoch is the last epoch, the largest integer that JSON carries exactly.
const MaxEpoch Epoch = 1<<53 - 1

// Position is a point in a ledger's history. The hash tells apart histories
// that reached the same epoch after a restore. The zero Position precedes
// every history.
type Position struct {
	Epoch Epoch  `json:"epoch"`
	Hash  string `json:"hash"`
}

// Grant is the text "<epoch>.<secret>", an executor's right to write in a
// scope. Printing or logging one hides the secret; string(g) and JSON keep it.
type Grant string

// NewGrant joins an epoch and its secret.
func NewGrant(epoch Epoch, secret string) Grant {
	return Grant(strconv.FormatInt(int64(epoch), 10) + "." + secret)
}

// Epoch returns the epoch that the grant claims, or 0 if it names none.
func (g Grant) Epoch() Epoch {
	text, _, _ := strings.Cut(string(g), ".")
	n, err := strconv.ParseUint(text, 10, 53)
	if err != nil || text[0] == '0' {
		return 0
	}
	return Epoch(n)
}

// Secret returns the part after the first dot.
func (g Grant) Secret() string {
	_, secret, _ := strings.Cut(string(g), ".")
	return secret
}

// SecretHash returns the SHA-256 of the secret's text in lower-case hex, which
// is all that a receiver stores.
func (g Grant) SecretHash() string {
	sum := sha256.Sum256([]byte(g.Secret()))
	return hex.EncodeToString(sum[:])
}

// Format prints the grant without its secret, whatever the verb.
func (g Grant) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, g.redacted()) }

// LogValue logs the grant without its secret.
func (g Grant) LogValue() slog.Value { return slog.StringValue(g.redacted()) }

func (g Grant) redacted() string { return strconv.FormatInt(int64(g.Epoch()), 10) + ".[secret]" }
