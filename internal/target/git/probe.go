package git

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/picket/picket"
	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/drill"
	"github.com/picket/picket/internal/runner"
	"github.com/picket/picket/wire"
)

// probe is the drill's scratch branch. Its value is the message of its one commit.
type probe struct {
	*repository
	drill.Scratch
	format format
	ref    string
}

// OpenProbe is the [drill.Opener] for Git.
func OpenProbe(ctx context.Context, s drill.Scratch) (drill.Probe, error) {
	if err := s.Confirm(ctx, Driver, "repository"); err != nil {
		return nil, fmt.Errorf("%w; give a URL that works here with --target-url", err)
	}
	r, err := open(s.URL)
	if err != nil {
		return nil, err
	}
	listed, err := r.list(ctx, stateRef)
	return &probe{r, s, formatOf(listed[stateRef]), branchRefs + "picket-drill-" + s.ID}, err
}

func (p *probe) String() string { return "the branch " + p.ref + " of " + p.address }

// Create leaves the branch to the first write.
func (p *probe) Create(context.Context) (*wire.ProtectRequest, error) {
	return &wire.ProtectRequest{Resource: p.ref, Scope: string(p.Scope)}, nil
}

func (p *probe) Remove(ctx context.Context) error { return p.gitPush(ctx, nil, nil, "") }

func (p *probe) Write(ctx context.Context, w drill.Worker, value string) error {
	return p.gitPush(ctx, &w, nil, value)
}

var refusalCode = regexp.MustCompile(`\[remote rejected\] \(([a-z_]+)\)`)

// gitPush forces a value onto the branch, or deletes that if the value is empty. With a worker it goes through the helper.
func (p *probe) gitPush(ctx context.Context, w *drill.Worker, config [][2]string, value string) error {
	s, err := p.scratch(p.format)
	if err != nil {
		return err
	}
	defer s.remove()
	c, refspec := p.format.commit(value, nil, time.Now()), ":"+p.ref
	if value != "" {
		refspec = "+" + c.id + refspec
	}
	if err := s.store(c); err != nil {
		return err
	}
	cmd := s.command(ctx, append(config, [2]string{"remote.picket-drill.url", p.url}), "push", "--porcelain", "--no-signed", "picket-drill", refspec)
	if w != nil {
		var told setting
		if w.Credential != nil {
			told.add(*w.Credential)
		}
		var cleanUp func()
		if cmd.Env, cleanUp, err = withHelper(ctx, runner.Setenv(cmd.Env, picket.EnvGrant, string(w.Grant)), told); err != nil {
			return err
		}
		if cleanUp != nil {
			defer cleanUp()
		}
	}
	out, _, err := run(ctx, cmd)
	if m := refusalCode.FindStringSubmatch(out); err != nil && m != nil {
		return fence.Errorf(fence.Code(m[1]), "%v", err)
	}
	return err
}

func (p *probe) Read(ctx context.Context) (string, error) {
	s, err := p.scratch(p.format)
	if err != nil {
		return "", err
	}
	defer s.remove()
	if err := s.fetch(ctx, false, p.ref+"*"); err != nil { // a pattern may match nothing
		return "", err
	}
	objects, err := s.read(ctx, p.ref)
	if err != nil {
		return "", err
	}
	_, message, _ := strings.Cut(string(objects[0].data), "\n\n")
	return strings.TrimSpace(message), nil
}

func (p *probe) Detours(stale drill.Worker) []drill.Detour {
	try := func(w *drill.Worker, config [][2]string, value string) func(context.Context) error {
		return func(ctx context.Context) error { return p.gitPush(ctx, w, config, value) }
	}
	return []drill.Detour{
		{Name: "a push with no grant", Try: try(&drill.Worker{}, nil, "detour")},
		{Name: "a deletion of the branch", Try: try(&stale, nil, "")},
		{Name: "a push to a remote with a pushurl", Try: try(&stale, [][2]string{{"remote.picket-drill.pushurl", p.url}}, "detour")},
		{Name: "a push that avoids the helper", Try: try(nil, nil, "detour")},
	}
}

// Obstruct takes the scratch branch's protection out of the repository. Stalling a push would hold up every grant.
func (p *probe) Obstruct(ctx context.Context, _ drill.Worker) (func(context.Context) error, error) {
	err := p.Unprotect(ctx, wire.Protection{Resource: p.ref})
	if refusal, ok := errors.AsType[refused](err); ok && strings.Contains(string(refusal), string(fence.Forbidden)) {
		return nil, drill.CannotStage("the hook lets only the server change the fence")
	}
	return nil, err
}

func (p *probe) Copy(context.Context) (drill.Store, error) {
	return nil, drill.CannotStage("a repository cannot tell that it is a copy; a restored one takes old grants until Picket next polls it")
}
