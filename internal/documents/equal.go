package documents

import (
	"math/big"
	"strings"
)

// equal is the equality of RFC 6902's test; want has no gaps. Its answer means
// nothing once the steps have run out.
func (e *editor) equal(got, want value) bool {
	if e.spend(1+(len(got.text)+len(want.text))/bytesPerStep) != nil {
		return false
	}
	switch {
	case got.container == nil && got == want:
		return true
	case got.isString() && want.isString():
		return unquote(got.text) == unquote(want.text)
	case got.isNumber() && want.isNumber():
		return e.equalNumbers(parseDecimal(got.text), parseDecimal(want.text))
	case got.container == nil || want.container == nil || got.object != want.object || got.len() != want.len():
		return false
	}
	for i, item := range want.items {
		if want.object {
			i = got.find(want.keys[i].name)
		}
		if i < 0 || !e.equal(got.items[i], item) {
			return false
		}
	}
	return true
}

// decimal is digits × 10^(exponent+shift). The power is never computed.
type decimal struct {
	negative bool
	digits   string // without zeros at either end, so empty for zero
	exponent string
	shift    int
}

func parseDecimal(text string) decimal {
	d := decimal{exponent: "0"}
	text, d.negative = strings.CutPrefix(text, "-")
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		text, d.exponent = text[:i], text[i+1:]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	trimmed := strings.TrimRight(whole+fraction, "0")
	d.digits, d.shift = strings.TrimLeft(trimmed, "0"), len(whole)-len(trimmed)
	return d
}

func (e *editor) equalNumbers(a, b decimal) bool {
	if a.digits != b.digits || a.digits == "" {
		return a.digits == b.digits
	}
	// Reading an integer takes time that grows with the square of its length.
	words := min((len(a.exponent)+len(b.exponent))/16, 1<<15)
	return a.negative == b.negative && e.spend(words*words) == nil && a.power().Cmp(b.power()) == 0
}

func (d decimal) power() *big.Int {
	n, _ := new(big.Int).SetString(d.exponent, 10)
	return n.Add(n, big.NewInt(int64(d.shift)))
}
