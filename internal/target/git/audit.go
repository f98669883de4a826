package git

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/picket/picket/internal/terminal"
	"github.com/picket/picket/wire"
)

// inForce goes by what the hook said to the driver's last push. After a hold that is the hold's own.
func (r *repository) inForce() string {
	switch said := r.hook.Load(); {
	case said == nil:
		return ""
	case strings.HasPrefix(*said, hookWhole):
		return "the hook, which checks every push."
	}
	return "only the helper, which fences pushes under picket run. A worker that avoids it is not stopped."
}

func (r *repository) Audit(ctx context.Context, protections []wire.Protection) (findings []wire.Finding, _ error) {
	add := func(severity, check, resource, detail, fix string) {
		findings = append(findings, wire.Finding{Severity: severity, Check: check, Resource: resource, Detail: detail, Fix: fix})
	}
	s, err := r.scratch(sha1Format)
	if err != nil {
		return nil, err
	}
	defer s.remove()
	listing, err := s.git(ctx, "ls-remote", "--symref", "--", r.url)
	if err != nil {
		return nil, err
	}
	listed := parseRefs(listing)
	v, err := r.fetchState(ctx, formatOf(listed[stateRef]))
	if err != nil {
		return nil, err
	}
	if err := r.push(ctx, v.format(), nil, update{ref: noRef}); err != nil { // it changes nothing, and a hook answers it
		return nil, err
	}
	exempt, hooked := strings.CutPrefix(*r.hook.Load(), hookWhole)
	install := "On a server of your own, install what this prints: picket target hook " + terminal.Quote(v.Name)
	switch said := *r.hook.Load(); {
	case said == "":
		add(wire.Gap, "hook", "", "Only the helper is in force. It fences every push under picket run, but a worker that avoids it, or uses another client than git, is not stopped.", install)
	case !hooked:
		add(wire.Gap, "hook", "", "Only the helper is in force, because the hook does not see every push: "+said+".", install)
	default:
		add(wire.Note, "hook", "", "The hook is in force, and checks every push. It does not see what is done on the server itself, such as a merge in a web page.", "")
		if exempt = strings.TrimSpace(exempt); exempt != "" {
			add(wire.Note, "exempt", "", "The hook lets these logins push anywhere without a grant: "+exempt+".", "")
		}
		if filepath.IsAbs(r.url) {
			add(wire.Note, "local", "", "Whoever pushes to a repository by its path can also write its files, and so bypass the hook.", "Let workers reach it only by SSH or HTTP.")
		}
	}
	for _, o := range v.obstacles(protections) {
		add(wire.Gap, "protection", o.Resource, "The protection is missing or altered in the repository.", fmt.Sprintf("picket protect %s %s", terminal.Quote(v.Name), terminal.Quote(o.Resource)))
	}
	for _, p := range protections {
		if p.Mode == wire.Observe {
			add(wire.Gap, "observe", p.Resource, "It is in observe mode, and rejects nothing.", fmt.Sprintf("picket protect %s %s --mode enforce", terminal.Quote(v.Name), terminal.Quote(p.Resource)))
		}
		if len(p.Exempt) > 0 && hooked {
			add(wire.Note, "exempt", p.Resource, "These logins push there without a grant: "+strings.Join(p.Exempt, ", ")+".", "")
		}
	}
	for line := range strings.Lines(listing) { // the helper cannot tell a symbolic ref, and the hook can
		link, symbolic := strings.CutPrefix(strings.TrimSpace(line), "ref: ")
		to, name, _ := strings.Cut(link, "\t")
		if p := v.protection(to); symbolic && p != nil && name != "HEAD" && !hooked {
			add(wire.Gap, "symbolic_ref", p.Resource, "A push to the symbolic ref "+name+" moves "+to+" without its grant.", "Delete it on the server: git symbolic-ref --delete "+terminal.Quote(name))
		}
	}
	return findings, nil
}
