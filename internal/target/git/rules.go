package git

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	branchRefs = "refs/heads/"
	// branchVariable stands in a scope template for what the * of the pattern matched.
	branchVariable = "branch"
)

// match returns what the * at the end of a pattern matches in a ref's name.
func match(pattern, ref string) (rest string, ok bool) {
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		return strings.CutPrefix(ref, prefix)
	}
	return "", pattern == ref
}

func overlap(a, b string) bool {
	_, covers := match(a, strings.TrimSuffix(b, "*"))
	_, covered := match(b, strings.TrimSuffix(a, "*"))
	return covers || covered
}

// protection returns the protection of a ref, or nil. No two protections overlap.
func (s *state) protection(ref string) *wire.Protection {
	for i, p := range s.Protections {
		if _, ok := match(p.Resource, ref); ok {
			return &s.Protections[i]
		}
	}
	return nil
}

// scopeOf returns the scope of a branch under its protection. A slash in its name nests.
func scopeOf(p *wire.Protection, ref string) (fence.Scope, error) {
	rest, _ := match(p.Resource, ref)
	segments := strings.Split(rest, "/")
	for i := range segments {
		segments[i] = fence.Segment(segments[i])
	}
	scope, err := fence.ParseScope(strings.ReplaceAll(p.Scope, "{"+branchVariable+"}", strings.Join(segments, "/")))
	if err != nil || !utf8.ValidString(ref) {
		return "", fence.Errorf(fence.OutOfScope, "No grant can cover %.200q: its name must be UTF-8, and give a scope of at most %d bytes and %d segments. Choose another name.",
			ref, fence.MaxScopeBytes, fence.MaxScopeSegments)
	}
	return scope, nil
}

// command is one ref that a push asks to change. An absent side has the zero id.
type command struct{ old, new, ref string }

// pusher is whoever sends a push.
type pusher struct {
	grant fence.Grant
	// login is known only to the hook.
	login string
}

// verdict is what the fence makes of a push.
type verdict struct {
	// moves are those of the protected branches that the grant covers.
	moves []move
	// rejection is set if the push must not go through, and observed if only observe mode lets it.
	rejection, observed error
	// scope is that of the branch that was rejected, if it has one.
	scope fence.Scope
}

// judge is the check that the helper and the hook share. It says nothing of the moment when the push commits.
func (v *view) judge(by pusher, commands []command, now time.Time) (result verdict) {
	if v.Seal != "" && v.Position == (fence.Position{}) && len(v.Protections) == 0 { // it may replace one that was lost
		return fenceGone(commands)
	}
	epoch := by.grant.Epoch()
	known := fence.State{Sealed: v.Seal != ""}
	if v.refs[grantRef(epoch)] != "" && v.refs[closingRef(epoch)] == "" {
		known.Open = v.grant(epoch)
	}
	for _, c := range commands {
		p := v.protection(c.ref)
		if p == nil || by.grant == "" && slices.Contains(p.Exempt, by.login) {
			continue
		}
		scope, err := scopeOf(p, c.ref)
		if err == nil {
			err = v.check(known, by, scope, now)
		}
		switch {
		case err == nil:
			result.moves = append(result.moves, move{Ref: c.ref, Resource: p.Resource, Scope: scope, Old: idOrNone(c.old), New: idOrNone(c.new)})
		case p.Mode == wire.Observe:
			result.observed = cmp.Or(result.observed, err)
		default:
			return verdict{rejection: err, scope: scope}
		}
	}
	return result
}

func (s *state) check(known fence.State, by pusher, scope fence.Scope, now time.Time) error {
	attempt := fence.Attempt{Grant: by.grant, Scope: scope}
	if open := known.Open; open != nil {
		if attempt.Executor = open.Executor; open.Login != "" && by.login != "" && by.login != open.Login {
			attempt.Executor = "the login " + by.login
		}
	}
	if fence.Check(known, attempt, now) == nil {
		return nil // an undo's grant is open under a hold, so holds only choose the code
	}
	known.Held = slices.ContainsFunc(s.Holds, func(held fence.Scope) bool { return held.Covers(scope) })
	return fence.Check(known, attempt, now)
}

func idOrNone(id string) string {
	if isZero(id) {
		return ""
	}
	return id
}

func isOwn(ref string) bool { return strings.HasPrefix(strings.ToLower(ref)+"/", ownRefs) }

var errOwnRefs = fence.Errorf(fence.Forbidden, "Only Picket changes %s*, which is the fence. Push branches and tags by name, and not with --mirror.", ownRefs)

// fenceGone is the verdict of a repository whose protections are unknown.
func fenceGone(commands []command) verdict {
	if !slices.ContainsFunc(commands, func(c command) bool { return strings.HasPrefix(c.ref, branchRefs) }) {
		return verdict{}
	}
	return verdict{rejection: errFenceGone}
}

var errFenceGone = fence.Errorf(fence.ReceiverSealed, "The repository has lost its fence, as after a restore or a push with --mirror. It takes no push to a branch until an operator adds the target again.")
