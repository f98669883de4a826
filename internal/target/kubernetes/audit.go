package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const (
	changeVerbs = "update patch delete deletecollection"
	maxNamed    = 20
)

// dependents are what a controller makes from an object. They carry no fence.
var dependents = map[string][]power{
	"apps/deployments":  {{group: "apps", resource: "replicasets"}, {resource: "pods"}},
	"apps/replicasets":  {{resource: "pods"}},
	"apps/statefulsets": {{resource: "pods"}},
	"apps/daemonsets":   {{resource: "pods"}},
	"batch/cronjobs":    {{group: "batch", resource: "jobs"}, {resource: "pods"}},
	"batch/jobs":        {{resource: "pods"}},
}

// builtInGroups are the API server's own groups, less their ending .k8s.io. Custom
// resources may have that ending too, as those of the Gateway API do.
var builtInGroups = strings.Fields(`admissionregistration apiextensions apiregistration authentication authorization certificates
	coordination discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling
	storage storagemigration`)

func mayBeCustom(group string) bool {
	short, ours := strings.CutSuffix(group, ".k8s.io")
	return strings.Contains(group, ".") && (!ours || !slices.Contains(builtInGroups, short))
}

type auditor struct {
	*Target
	self     string
	access   []access
	findings []wire.Finding
	// powerful holds the identities that can get around a fence, trusted ones included.
	powerful map[string]bool
}

// Audit checks each object afresh, and reads the cluster's RBAC for rights that
// lead around the fence. In the hands of a workload such a right is a gap; in
// those of a person or group, who may be an administrator, a note.
func (t *Target) Audit(ctx context.Context, protections []wire.Protection) ([]wire.Finding, error) {
	s, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	a := &auditor{Target: t, powerful: map[string]bool{groupPrefix + "system:masters": true}}
	if a.self, err = t.whoAmI(ctx); err != nil {
		return nil, err
	}
	if a.access, err = t.readRBAC(ctx); err != nil {
		return nil, err
	}
	var audited []protected
	for _, p := range protections {
		if o := s.Objects[p.Resource]; o != nil && !o.Stray && sameProtection(o.Protection, p) {
			a.object(ctx, s, o)
			a.around(o.protected)
			audited = append(audited, o.protected)
		} else {
			a.add(wire.Gap, "policy", p.Resource, "The cluster has no record of this protection.", "Protect the object again.")
		}
	}
	a.installation()
	a.impersonators(audited)
	a.grantAccounts(s)
	a.add(wire.Note, "restore", "", "After a restore of etcd, the grants that were open in the copy work again until Picket seals the target.",
		"Run picket target seal before workers can reach a restored cluster.")
	return a.findings, ctx.Err()
}

func (a *auditor) add(severity, check, resource, detail, fix string) {
	a.findings = append(a.findings, wire.Finding{Severity: severity, Check: check, Resource: resource, Detail: detail, Fix: fix})
}

func (a *auditor) object(ctx context.Context, s *state, o *object) {
	if problem, _ := a.verify(ctx, o.protected); problem != "" {
		a.add(wire.Gap, "policy", o.Resource, "It is not guarded: "+problem+".", "Protect the object again.")
	}
	if trouble := a.trouble(o); trouble != "" && (o.Restored || !o.Confirmed) {
		a.add(wire.Gap, "fence", o.Resource, "Picket cannot vouch for it: "+trouble+".", "")
	} else if live, err := a.read(ctx, o.protected); err != nil {
		a.add(wire.Gap, "fence", o.Resource, "Picket cannot vouch for it: "+describe(err)+".", "")
	} else if live == nil {
		a.add(wire.Note, "fence", o.Resource, "It does not exist, and only an exempt identity may create it.", "Unprotect it, create it and protect it again.")
	} else {
		a.usable(ctx, s, o.protected, live)
	}
	if o.Mode == wire.Observe {
		a.add(wire.Gap, "mode", o.Resource, "It is only observed: every write passes, under any grant or none.", "Protect it with --mode enforce.")
	}
	for _, who := range o.Exempt {
		severity := wire.Note
		if group, ok := strings.CutPrefix(who, groupPrefix); ok && slices.Contains(everyone, group) {
			severity = wire.Gap
		}
		a.add(severity, "exemption", o.Resource, who+" writes it without a grant, also under a hold.", "Make sure that no worker can act as "+who+".")
	}
	if o.Group == "" && o.Plural == "secrets" {
		a.add(wire.Note, "read", o.Resource, "Every grant at this target can read it, whatever its scope, until its token expires.",
			"Protect it through a target of its own, with another namespace.")
	}
}

// usable looks for writers that the protection keeps out by mistake.
func (a *auditor) usable(ctx context.Context, s *state, p protected, live *unstructured.Unstructured) {
	stalls, err := a.stalls(ctx, s, p, live)
	if err != nil {
		a.add(wire.Note, "controller", p.Resource, "Its controllers were not checked: "+describe(err)+".", "")
	}
	for _, found := range stalls {
		a.add(wire.Note, "controller", p.Resource, found.cause, found.fix)
	}
	for s := range a.holders([]power{p.patchPower()}) {
		if a.includesGrants(s) {
			return
		}
	}
	a.add(wire.Note, "access", p.Resource, "No grant can write it, because its role is not bound to the grants' accounts.", "Protect the object again.")
}

// around looks for who can act on an object without writing it.
func (a *auditor) around(p protected) {
	name := denial.PolicyName(p.Resource)
	a.who("policy_access", p.Resource, "change or delete its admission policy or binding", nil,
		power{admissionGroup, policies, "", name, changeVerbs}, power{admissionGroup, bindings, "", name, changeVerbs})
	for _, d := range dependents[p.Group+"/"+p.Plural] {
		a.who("dependents", p.Resource, "change or delete its "+d.resource+", which have no fence", p.Exempt,
			power{d.group, d.resource, p.Namespace, anyName, changeVerbs})
	}
	if mayBeCustom(p.Group) {
		a.who("definition", p.Resource, "change or delete its CustomResourceDefinition, which deletes it without admission", p.Exempt,
			power{"apiextensions.k8s.io", "customresourcedefinitions", "", p.Plural + "." + p.Group, changeVerbs})
	}
}

func (a *auditor) installation() {
	a.who("state_access", "", "change Picket's state, and with that any fence", nil, power{"", "configmaps", a.namespace, stateName, changeVerbs})
	a.who("credential_access", "", "obtain the token of any grant, directly or by running a pod in "+a.namespace, nil, tokenPowers(a.namespace, anyName)...)
	a.who("impersonation", "", "impersonate a grant or an exempt identity", nil,
		append(impersonateAccount(a.namespace, anyName), power{"", "users", "", anyName, "impersonate"})...)
	a.who("escalation", "", "give themselves any right", nil, power{rbacGroup, "clusterroles", "", anyName, "escalate bind"})
}

// impersonators looks for who can act as a powerful identity or an exempt one.
// It comes after the checks that find the powerful ones.
func (a *auditor) impersonators(audited []protected) {
	a.actors("", "act as an identity that can get around a fence", slices.Sorted(maps.Keys(a.powerful)), a.powerful, func(string) bool { return false })
	for _, p := range audited {
		rest := slices.DeleteFunc(slices.Clone(p.Exempt), func(who string) bool { return a.powerful[who] })
		a.actors(p.Resource, "act as an exempt identity, and so write it under a hold", rest, maps.Clone(a.powerful), p.exempts)
	}
}

// who reports those that have any of the powers, apart from the trusted ones.
func (a *auditor) who(check, resource, what string, trusted []string, powers ...power) {
	named := suspects{}
	for s, x := range a.holders(powers) {
		if check != "dependents" { // those leave the object and its fence as they are
			a.powerful[s.name()] = true
		}
		if a.suspect(s) && !slices.Contains(trusted, s.name()) {
			named.add(s, x.String())
		}
	}
	a.report(check, resource, what, named)
}

// holders yields each subject that has any of the powers, with the binding that gives it.
func (a *auditor) holders(powers []power) iter.Seq2[subject, access] {
	return func(yield func(subject, access) bool) {
		for _, x := range a.access {
			if !slices.ContainsFunc(powers, x.allows) {
				continue
			}
			for _, s := range x.Subjects {
				if !yield(s, x) {
					return
				}
			}
		}
	}
}

func (a *auditor) suspect(s subject) bool { return !s.controlPlane() && s.name() != a.self }

// suspects lists, for each severity, the subjects that a finding names.
type suspects map[string][]string

func (named suspects) add(s subject, through string) {
	named[s.severity()] = append(named[s.severity()], s.name()+" (through "+through+")")
}

func (a *auditor) report(check, resource, what string, named suspects) {
	for _, severity := range []string{wire.Gap, wire.Note} {
		if len(named[severity]) > 0 {
			a.add(severity, check, resource, "These can "+what+": "+someOf(named[severity])+".", "Remove that right from any that a worker can act as.")
		}
	}
}

// grantAccounts looks for anything that a grant's token may write besides the protected objects.
func (a *auditor) grantAccounts(s *state) {
	var through []string
	for _, x := range a.access {
		if !slices.ContainsFunc(x.Subjects, a.includesGrants) {
			continue
		}
		if slices.ContainsFunc(x.rules, func(r policyRule) bool { return r.writes() && !r.onlyProtected(s, x.Metadata.Namespace) }) {
			through = append(through, x.String())
		}
	}
	if len(through) > 0 {
		a.add(wire.Gap, "grant_access", "", "A grant's token, also an ended one, can write objects that have no fence, through "+someOf(through)+".",
			"Bind those roles to the accounts that need them, not to a group that includes "+a.grantGroup()+".")
	}
}

func (a *auditor) includesGrants(s subject) bool {
	return s.Kind == "Group" && (slices.Contains(everyone, s.Name) || s.Name == a.grantGroup()) || strings.HasPrefix(s.name(), a.grantUsers())
}

func someOf(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func (t *Target) whoAmI(ctx context.Context) (string, error) {
	var review struct {
		Status struct {
			UserInfo struct {
				Username string `json:"username"`
			} `json:"userInfo"`
		} `json:"status"`
	}
	if err := t.post(ctx, "/apis/authentication.k8s.io/v1/selfsubjectreviews", tree{}, &review); err != nil {
		return "", fmt.Errorf("asking the cluster who Picket is: %w", err)
	}
	return cmp.Or(review.Status.UserInfo.Username, "unknown"), nil
}
