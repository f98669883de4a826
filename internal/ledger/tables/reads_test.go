package tables

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/picket/picket/internal/testserver"
)

func TestLongReadsTakeTurnsAndShortOnesPassThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		running, errEnded := make(chan struct{}, 16), errors.New("ended")
		r := NewReader(func(ctx context.Context, _ string, args ...any) ([]Row, error) {
			if args[2] == int64(page) {
				running <- struct{}{}
				<-ctx.Done()
			}
			return nil, errEnded
		})
		for range cap(running) {
			go func() { _, _ = r.Documents(t.Context(), "/", "", page) }()
		}
		if synctest.Wait(); len(running) != 1 {
			t.Errorf("%d long reads have a connection", len(running))
		}
		_, err := r.Documents(t.Context(), "/", "", 101)
		testserver.Is(t, err, errEnded)
	})
}
