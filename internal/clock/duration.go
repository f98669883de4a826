package clock

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// ParseDuration is [time.ParseDuration] with days, and nothing below zero.
func ParseDuration(text string) (time.Duration, error) {
	var days uint64
	if before, after, ok := strings.Cut(text, "d"); ok {
		var err error
		if days, err = strconv.ParseUint(before, 10, 16); err != nil {
			return 0, errDuration
		}
		if text = after; text == "" {
			text = "0"
		}
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d > math.MaxInt64-time.Duration(days)*Day {
		return 0, errDuration
	}
	return time.Duration(days)*Day + d, nil
}

var errDuration = errors.New("give a duration with its unit, such as 500ms, 15s, 2h or 30d")
