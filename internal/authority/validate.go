package authority

import (
	"encoding/json"
	"regexp"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

// Limits on text, in bytes.
const (
	maxName   = 128
	maxKey    = 256
	maxReason = 2000
	maxResult = 16 << 10
)

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]*$`)

// ValidName checks the name of a token, a target or an action.
func ValidName(field, name string) error {
	if err := ValidKey(field, name, maxName); err != nil {
		return err
	}
	if !namePattern.MatchString(name) {
		return fence.Errorf(fence.Invalid, "%s %q must start with a letter or digit, and go on with those or . _ @ -", field, name)
	}
	return nil
}

// ValidKey checks one line of text that is not empty.
func ValidKey(field, text string, limit int) error {
	if err := validText(field, text, limit); err != nil {
		return err
	}
	if text == "" {
		return fence.Errorf(fence.Invalid, "%s is missing", field)
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return fence.Errorf(fence.Invalid, "%s contains a control character", field)
	}
	return nil
}

func optionalKey(field, text string) error {
	if text == "" {
		return nil
	}
	return ValidKey(field, text, maxKey)
}

func validText(field, text string, limit int) error {
	if len(text) > limit {
		return fence.Errorf(fence.Invalid, "%s is %d bytes long; the limit is %d", field, len(text), limit)
	}
	if !utf8.ValidString(text) {
		return fence.Errorf(fence.Invalid, "%s is not valid UTF-8", field)
	}
	return nil
}

func validReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return fence.Errorf(fence.Invalid, "reason is missing; say why, for the evidence")
	}
	return validText("reason", reason, maxReason)
}

func validResult(result json.RawMessage) error {
	if len(result) > maxResult {
		return fence.Errorf(fence.TooLarge, "result is %d bytes long; the limit is %d", len(result), maxResult)
	}
	if len(result) > 0 && (!json.Valid(result) || !utf8.Valid(result)) {
		return fence.Errorf(fence.Invalid, "result is not valid JSON")
	}
	return nil
}

// ValidMillis checks a duration in milliseconds. Zero stands for the default, and passes.
func ValidMillis(field string, ms int64, low, high time.Duration) error {
	if ms != 0 && (ms < low.Milliseconds() || ms > high.Milliseconds()) {
		return fence.Errorf(fence.Invalid, "%s is %d; it must be from %d to %d (%v to %v)", field, ms, low.Milliseconds(), high.Milliseconds(), low, high)
	}
	return nil
}

func millis(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }

func oneOf(field, value string, allowed ...string) error {
	for _, ok := range allowed {
		if value == ok {
			return nil
		}
	}
	return fence.Errorf(fence.Invalid, "%s is %.40q; it must be one of: %s", field, value, strings.Join(allowed, ", "))
}

// PageSize checks a list's limit and applies the default.
func PageSize(limit int) (int, error) {
	if limit < 0 || limit > wire.MaxPage {
		return 0, fence.Errorf(fence.Invalid, "limit is %d; it must be from 1 to %d", limit, wire.MaxPage)
	}
	if limit == 0 {
		return wire.DefaultPage, nil
	}
	return limit, nil
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// NotNegative refuses a negative number, naming its field.
func NotNegative(field string, n int64) error {
	if n < 0 {
		return fence.Errorf(fence.Invalid, "%s is %d; it must not be negative", field, n)
	}
	return nil
}
