package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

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

type auditor struct {
	*Target
	self     string
	access   []access
	findings []wire.Finding
}

// Audit checks each object afresh, and reads the cluster's RBAC for rights that
// lead around the fence. In the hands of a workload such a right is a gap; in
// those of a person or group, who may be an administrator, a note.
func (t *Target) Audit(ctx context.Context, protections []wire.Protection) ([]wire.Finding, error) {
	s, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	a := &auditor{Target: t}
	if a.self, err = t.whoAmI(ctx); err != nil {
		return nil, err
	}
	if a.access, err = t.readRBAC(ctx); err != nil {
		return nil, err
	}
	for _, p := range protections {
		if o := s.Objects[p.Resource]; o != nil && !o.Stray && sameProtection(o.Protection, p) {
			a.object(ctx, o)
			a.around(o.protected)
		} else {
			a.add(wire.Gap, "policy", p.Resource, "The cluster has no record of this protection.", "Protect the object again.")
		}
	}
	a.installation()
	a.grantAccounts(s)
	a.add(wire.Note, "restore", "", "After a restore of etcd, the grants that were open in the copy work again until Picket seals the target.",
		"Run picket target seal before workers can reach a restored cluster.")
	return a.findings, ctx.Err()
}

func (a *auditor) add(severity, check, resource, detail, fix string) {
	a.findings = append(a.findings, wire.Finding{Severity: severity, Check: check, Resource: resource, Detail: detail, Fix: fix})
}

func (a *auditor) object(ctx context.Context, o *object) {
	if problem, _ := a.verify(ctx, o.protected); problem != "" {
		a.add(wire.Gap, "policy", o.Resource, "It is not guarded: "+problem+".", "Protect the object again.")
	}
	if trouble := a.trouble(o); trouble != "" && (o.Restored || !o.Confirmed) {
		a.add(wire.Gap, "fence", o.Resource, "Picket cannot vouch for it: "+trouble+".", "")
	} else if live, err := a.read(ctx, o.protected); err != nil {
		a.add(wire.Gap, "fence", o.Resource, "Picket cannot vouch for it: "+describe(err)+".", "")
	} else if live == nil {
		a.add(wire.Note, "fence", o.Resource, "It does not exist, and only an exempt identity may create it.", "Unprotect it, create it and protect it again.")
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

// around looks for who can act on an object without writing it.
func (a *auditor) around(p protected) {
	name := denial.PolicyName(p.Resource)
	a.who("policy_access", p.Resource, "change or delete its admission policy or binding", nil,
		power{admissionGroup, policies, "", name, changeVerbs}, power{admissionGroup, bindings, "", name, changeVerbs})
	for _, d := range dependents[p.Group+"/"+p.Plural] {
		a.who("dependents", p.Resource, "change or delete its "+d.resource+", which have no fence", p.Exempt,
			power{d.group, d.resource, p.Namespace, anyName, changeVerbs})
	}
	if strings.Contains(p.Group, ".") && !strings.HasSuffix(p.Group, ".k8s.io") {
		a.who("definition", p.Resource, "change or delete its CustomResourceDefinition, which deletes it without admission", p.Exempt,
			power{"apiextensions.k8s.io", "customresourcedefinitions", "", p.Plural + "." + p.Group, changeVerbs})
	}
}

func (a *auditor) installation() {
	a.who("state_access", "", "change Picket's state, and with that any fence", nil, power{"", "configmaps", a.namespace, stateName, changeVerbs})
	powers := []power{{"", "serviceaccounts/token", a.namespace, anyName, "create"}, {"", "secrets", a.namespace, "", "create"}}
	for kind := range dependents {
		group, plural, _ := strings.Cut(kind, "/")
		powers = append(powers, power{group, plural, a.namespace, "", "create"})
	}
	a.who("credential_access", "", "obtain the token of any grant, directly or by running a pod in "+a.namespace, nil,
		append(powers, power{"", "pods", a.namespace, "", "create"})...)
	a.who("impersonation", "", "impersonate a grant or an exempt identity", nil,
		power{"", "serviceaccounts", a.namespace, anyName, "impersonate"}, power{"", "users", "", anyName, "impersonate"})
	a.who("escalation", "", "give themselves any right", nil, power{rbacGroup, "clusterroles", "", anyName, "escalate bind"})
}

func (a *auditor) who(check, resource, what string, trusted []string, powers ...power) {
	names := map[string][]string{}
	for _, x := range a.access {
		if !slices.ContainsFunc(powers, x.allows) {
			continue
		}
		for _, s := range x.Subjects {
			if name := s.name(); !s.controlPlane() && name != a.self && !slices.Contains(trusted, name) {
				names[s.severity()] = append(names[s.severity()], name+" (through "+x.String()+")")
			}
		}
	}
	for _, severity := range []string{wire.Gap, wire.Note} {
		if len(names[severity]) > 0 {
			a.add(severity, check, resource, "These can "+what+": "+someOf(names[severity])+".", "Remove that right from any that a worker can act as.")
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
