package documents

import (
	"context"
	"errors"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

func attempt(p *Pending, current *wire.Revision) ([]byte, error) {
	change, err := p.Parse()
	if err != nil {
		return nil, err
	}
	return change.Apply(current)
}

func TestTheWriterDoesOnlyCheapWork(t *testing.T) {
	small, large := `{"a":`+zeros(1000)+`}`, `{"a":`+zeros(QuickBytes)+`}`
	for name, c := range map[string]struct {
		doc    string
		write  wire.Write
		costly bool
	}{
		"a small patch":               {small, patchOf(wire.MergePatch, `{"b":1}`), false},
		"a small PUT on a large one":  {large, putOf(small), false},
		"a large PUT":                 {small, putOf(large), true},
		"a large PUT that is invalid": {small, putOf(large + "x"), true},
		"a large patch":               {small, patchOf(wire.MergePatch, large), true},
		"a patch of a large document": {large, patchOf(wire.MergePatch, `{"b":1}`), true},
		"a small patch of many steps": {small, ops(`{"op":"copy","from":"","path":"/b"}`, `{"op":"copy","from":"","path":"/c"}`, `{"op":"copy","from":"","path":"/d"}`), true},
	} {
		current := &wire.Revision{Revision: 1, Body: []byte(c.doc)}
		p := NewPreparer().Begin("d", &c.write)
		got, err := attempt(&p, current)
		if errors.Is(err, ErrNotPrepared) != c.costly {
			t.Errorf("%s: got %v", name, err)
		}
		if c.costly {
			testserver.Check(t, p.Prepare(t.Context(), func() (*wire.Revision, error) { return current, nil }))
			got, err = attempt(&p, current)
		}
		var want []byte
		change, wantErr := Parse(c.write)
		if wantErr == nil {
			want, wantErr = change.Apply(current)
		}
		if string(got) != string(want) || fence.CodeOf(err) != fence.CodeOf(wantErr) {
			t.Errorf("%s: got %.40s, %v; want %.40s, %v", name, got, err, want, wantErr)
		}
	}
}

func TestAPreparedPatchFitsOneRevisionAndKeepsOtherWritesAway(t *testing.T) {
	preparer := NewPreparer()
	first := preparer.Begin("d", new(patchOf(wire.MergePatch, `{"b":1}`)))
	read := func() (*wire.Revision, error) { return &wire.Revision{Revision: 1, Body: []byte(`{}`)}, nil }
	testserver.Check(t, first.Prepare(t.Context(), read))
	_, err := attempt(&first, &wire.Revision{Revision: 2})
	testserver.Is(t, err, ErrNotPrepared)
	if body, err := attempt(&first, &wire.Revision{Revision: 1}); string(body) != `{"b":1}` {
		t.Errorf("on its own revision: %s, %v", body, err)
	}

	second, elsewhere := preparer.Begin("d", new(putOf("1"))), preparer.Begin("e", new(putOf("1")))
	_, err = attempt(&second, nil)
	testserver.Is(t, err, ErrNotPrepared)
	_, err = attempt(&elsewhere, nil)
	testserver.Check(t, err)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	testserver.Is(t, second.Prepare(gone, read), fence.RateLimited)
	first.Release()
	_, err = attempt(&second, nil)
	testserver.Check(t, err)
}
