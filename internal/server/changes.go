package server

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/auth"
	"github.com/picket/picket/internal/authority"
	"github.com/picket/picket/wire"
)

const (
	// changesTimeout bounds the reading of one receiver's part of a page.
	changesTimeout = 2 * time.Minute
	// familyTries bounds how often a page is read again because its supervisor delegated meanwhile.
	familyTries = 5
)

// Changes lists what grants have changed, and with a wait follows the receivers until there is a change.
func (s *Server) Changes(ctx context.Context, id auth.Identity, q wire.ChangeQuery) (wire.ChangeList, error) {
	parts, err := read(s, ctx, id, func(st *step) ([]fence.Scope, error) { return st.Visible(id, "changes", q.Scope, authority.Staff...) })
	limit, badLimit := authority.PageSize(q.Limit)
	at, badAfter := parseCursors(q.After)
	if err = cmp.Or(err, badLimit, badAfter, authority.ValidMillis("wait_ms", q.WaitMs, 0, maxEventWait)); err != nil {
		return wire.ChangeList{}, err
	}
	sel, err := s.selectChanges(ctx, id, parts, q)
	if err != nil {
		return wire.ChangeList{}, err
	}
	wait, cancel := context.WithTimeout(ctx, time.Duration(q.WaitMs)*time.Millisecond)
	defer cancel()
	for {
		list, next, err := s.wholePage(ctx, sel, at, limit, q.After == "")
		if err != nil || len(list.Changes) > 0 || s.isDraining() || !sleep(wait, sel.interval) {
			return list, err
		}
		at = next
	}
}

// wholePage reads a page again if the selected family has grown, since its cursors may have passed the new member's changes.
func (s *Server) wholePage(ctx context.Context, sel *selection, at cursors, limit int, count bool) (wire.ChangeList, cursors, error) {
	for range familyTries {
		receivers, unrecorded, err := s.receivers(ctx, sel)
		if err != nil {
			return wire.ChangeList{}, nil, err
		}
		for _, r := range receivers {
			sel.interval = max(sel.interval, s.pollInterval(r.history))
		}
		list, next, err := readPage(ctx, sel, receivers, at, limit, count)
		if err != nil {
			return list, nil, err
		}
		if grown, err := s.addDescendants(ctx, sel); err != nil || !grown {
			list.Unrecorded = unrecorded
			return list, next, err
		}
	}
	return wire.ChangeList{}, nil, fence.Errorf(fence.Unavailable, "That grant delegates faster than its changes can be read. Try again, or select by its scope.")
}

func readPage(ctx context.Context, sel *selection, receivers []receiver, at cursors, limit int, count bool) (wire.ChangeList, cursors, error) {
	list := wire.ChangeList{Changes: []wire.Change{}, Unreadable: []wire.Unreadable{}}
	next := cursors{}
	maps.Copy(next, at)
	for _, r := range receivers {
		err := r.addTo(ctx, &list, sel, next, limit, count)
		if fence.CodeOf(err) == fence.Invalid || err != nil && r.name == wire.DocumentsReceiver {
			return wire.ChangeList{}, nil, err
		}
		if err != nil {
			list.Unreadable = append(list.Unreadable, wire.Unreadable{Target: r.name, Detail: fence.DetailOf(err)})
		}
	}
	list.Next = next.String()
	return list, next, nil
}

// addTo adds the receiver's counts, and its next changes unless an earlier receiver still has more.
func (r receiver) addTo(ctx context.Context, list *wire.ChangeList, sel *selection, at cursors, limit int, count bool) error {
	if r.trouble != nil {
		return r.trouble
	}
	ctx, cancel := context.WithTimeout(ctx, changesTimeout)
	defer cancel()
	if room := limit - len(list.Changes); room > 0 && !list.More {
		changes, next, err := r.Changes(ctx, sel.Selection, at[r.name], room)
		if err != nil {
			return err
		}
		for i := range changes {
			changes[i].Target = r.name
		}
		if list.Changes, at[r.name] = append(list.Changes, changes...), next; len(changes) == 0 {
			return nil
		}
	}
	if !list.More {
		further, _, err := r.Changes(ctx, sel.Selection, at[r.name], 1)
		if list.More = len(further) > 0; err != nil {
			return err
		}
	}
	if !count {
		return nil
	}
	counts, err := r.CountChanges(ctx, sel.Selection)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fence.Errorf(fence.TooLarge, "Counting the changes at %s takes more than %v. Select fewer, by scope, epoch or time.", r.name, changesTimeout)
	}
	list.Counts = append(list.Counts, r.named(counts)...)
	return err
}

// named fills in the receiver of some counts.
func (r receiver) named(counts []wire.ChangeCount) []wire.ChangeCount {
	for i := range counts {
		counts[i].Target = r.name
	}
	return append([]wire.ChangeCount{}, counts...)
}

// cursors has each receiver's own cursor, by its name.
type cursors map[string]string

func (c cursors) String() string {
	text, _ := json.Marshal(map[string]string(c))
	return base64.RawURLEncoding.EncodeToString(text)
}

func parseCursors(after string) (c cursors, _ error) {
	if text, err := base64.RawURLEncoding.DecodeString(after); after != "" && (err != nil || json.Unmarshal(text, &c) != nil) {
		return nil, fence.Errorf(fence.Invalid, "after is not the next of an earlier page")
	}
	return c, nil
}
