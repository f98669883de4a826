//go:build !unix

package daemon

import "math"

func maxFiles() int { return math.MaxInt32 }
