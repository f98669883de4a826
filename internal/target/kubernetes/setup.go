package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

const (
	serverAccount = "picket-server"
	reviewGroup   = "authorization.k8s.io"
)

// power is a right in RBAC's terms. Verbs are separated by spaces, and an empty
// namespace means the whole cluster.
type power struct{ group, resource, namespace, name, verbs string }

// needs is all that Picket must be allowed, apart from getting and patching the protected objects.
func (a address) needs() []power {
	return []power{
		{"", "configmaps", a.namespace, "", "get list create update delete deletecollection"},
		{"", "serviceaccounts", a.namespace, "", "list create delete deletecollection"},
		{"", "serviceaccounts/token", a.namespace, "", "create"},
		{admissionGroup, policies, "", "", "get list"},
		{admissionGroup, bindings, "", "", "get list"},
		{rbacGroup, "roles", "", "", "get list"},
		{rbacGroup, "rolebindings", "", "", "get list"},
		{rbacGroup, "clusterroles", "", "", "get list"},
		{rbacGroup, "clusterrolebindings", "", "", "get list"},
		{reviewGroup, "subjectaccessreviews", "", "", "create"},
	}
}

func setupScript(text string) (string, error) {
	a, err := parseAddress(text)
	if err != nil {
		return "", err
	}
	rules := map[string][]tree{}
	for _, need := range a.needs() {
		rules[need.namespace] = append(rules[need.namespace], rule(need.group, need.resource, need.verbs))
	}
	subject := tree{"kind": "ServiceAccount", "namespace": a.namespace, "name": serverAccount}
	account := a.manifest("", "ServiceAccount", "serviceaccounts", a.namespace, serverAccount, nil)
	account.SetLabels(nil) // the label marks the accounts that Picket deletes
	manifests := []*manifest{a.manifest("", "Namespace", "namespaces", "", a.namespace, nil), account}
	manifests = append(manifests, a.role(a.namespace, serverAccount, rules[a.namespace], subject)...)
	manifests = append(manifests, a.role("", serverAccount+"-"+a.namespace, rules[""], subject)...)
	return render("Apply with kubectl apply -f -, and run Picket as the service account "+serverAccount+".", manifests)
}

// Setup creates the namespace and the state. A state without an owner, which
// Seal leaves where it found none, goes to the first who asks.
func (t *Target) Setup(ctx context.Context, owner target.Owner) error {
	if err := t.checkRights(ctx); err != nil {
		return err
	}
	s, err := t.load(ctx)
	if errors.Is(err, target.ErrNotInstalled) {
		if err = t.create(ctx, owner); err == nil || apierrors.IsAlreadyExists(err) {
			s, err = t.load(ctx)
		}
	}
	if err == nil && s.Ledger == "" {
		s.Ledger, s.Name = owner.Ledger, owner.Name
		err = t.save(ctx, s)
	}
	if err == nil && s.owner() != owner {
		return invalid("the fence in the namespace %s belongs to the target %s of the ledger %s; uninstall it, or add &namespace=OTHER to the URL",
			t.namespace, s.Name, s.Ledger)
	}
	return err
}

func (t *Target) create(ctx context.Context, owner target.Owner) error {
	guarded, err := t.guarded(ctx)
	if apierrors.IsNotFound(err) {
		return invalid("the cluster does not serve ValidatingAdmissionPolicy in %s/v1, which came with Kubernetes 1.30", admissionGroup)
	}
	if err != nil {
		return err
	}
	s := newState(owner)
	s.adopt(guarded) // an earlier state may have left them open
	if err = t.save(ctx, s); absent(err, t.namespace) {
		if err := t.post(ctx, "/api/v1/namespaces", tree{"metadata": t.metadata(t.namespace)}, nil); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating the namespace %s: %w", t.namespace, err)
		}
		err = t.save(ctx, s)
	}
	if err == nil {
		_, err = t.settle(ctx, s, s.resources())
	}
	return err
}

func (t *Target) checkRights(ctx context.Context) error {
	var missing []string
	for _, need := range t.needs() {
		for verb := range strings.FieldsSeq(need.verbs) {
			need.verbs = verb
			allowed, err := t.allowed(ctx, "", need)
			if fence.CodeOf(err) != "" {
				return err
			}
			if err != nil {
				return fmt.Errorf("asking the cluster what Picket may do: %w", err)
			}
			if !allowed {
				missing = append(missing, verb+" "+need.resource)
			}
		}
	}
	if len(missing) > 0 {
		return fence.Errorf(fence.Forbidden, "Picket's identity in the cluster may not: %s. "+
			"picket target add --print-yaml prints an account with the roles that it needs.", strings.Join(missing, ", "))
	}
	return nil
}

// allowed asks about one verb, for a grant's user or, with none, for Picket itself.
func (t *Target) allowed(ctx context.Context, grantUser string, p power) (bool, error) {
	resource, subresource, _ := strings.Cut(p.resource, "/")
	spec := tree{"resourceAttributes": tree{"group": p.group, "resource": resource, "subresource": subresource,
		"namespace": p.namespace, "name": p.name, "verb": p.verbs}}
	reviews := "selfsubjectaccessreviews"
	if grantUser != "" {
		reviews, spec["user"], spec["groups"] = "subjectaccessreviews", grantUser, []string{t.grantGroup()}
	}
	var review struct {
		Status struct {
			Allowed bool `json:"allowed"`
		} `json:"status"`
	}
	err := t.post(ctx, groupPath(reviewGroup, "v1")+"/"+reviews, tree{"spec": spec}, &review)
	return review.Status.Allowed, err
}

// Uninstall leaves the namespace and Picket's own account, which a team may have made.
func (t *Target) Uninstall(ctx context.Context) error {
	all, err := t.everyProtection(ctx)
	if err != nil {
		return err
	}
	for _, p := range all {
		if err := t.Unprotect(ctx, p.Protection); err != nil {
			return err
		}
	}
	for _, plural := range []string{"serviceaccounts", "configmaps"} {
		if err := t.delete(ctx, t.own(plural), url.Values{"labelSelector": {t.selector()}}); err != nil {
			return fmt.Errorf("deleting Picket's %s: %w", plural, err)
		}
	}
	return nil
}
