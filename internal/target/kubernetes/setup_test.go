package kubernetes

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/testserver"
	"github.com/picket/picket/wire"
)

// leastAccount applies the set-up YAML, and returns the token of the account in it.
func (s *site) leastAccount() string {
	script, err := Driver.SetupScript(s.url("unused"))
	s.must(err)
	s.kubectl(script, "apply", "-f", "-")
	token := s.Token(s.t, s.own, serverAccount)
	probe := s.connect(s.url(s.KubeconfigFor(s.t, token)))
	testserver.Eventually(s.t, "the roles to apply", func() bool { return probe.checkRights(s.t.Context()) == nil })
	return token
}

func TestInAPodWithTheLeastRightsAndPrintedYAML(t *testing.T) {
	s := newSite(t)
	server, _ := url.Parse(s.URL)
	t.Setenv("KUBERNETES_SERVICE_HOST", server.Hostname())
	t.Setenv("KUBERNETES_SERVICE_PORT", server.Port())
	defer func(dir string) { podCredentials = dir }(podCredentials)
	podCredentials = filepath.Dir(s.file("token", s.leastAccount()))
	s.must(os.WriteFile(filepath.Join(podCredentials, "ca.crt"), s.CA, 0o600))
	r := s.rig("kubernetes://in-cluster?namespace=" + s.own)

	p, err := r.target.Plan(t.Context(), wire.Protection{Resource: r.configMap("limits"), Scope: "infra/limits"})
	r.must(err)
	r.wantText("--print-yaml", r.target.Protect(t.Context(), p))
	script, err := r.target.Script(t.Context(), p, false)
	r.must(err)
	r.kubectl(script, "apply", "-f", "-")
	r.protect(p.Resource, p.Scope)

	e := r.entry("infra")
	r.accepts(r.openEntry(e), "limits")
	if c, err := r.target.Credential(t.Context(), e); err != nil || c.Server != s.URL || string(c.CAData) != string(s.CA) || c.Namespace != s.ns {
		t.Fatalf("the credential is for %s in %s, %v", c.Server, c.Namespace, err)
	}
	token := r.approve("longer", changeRequest(p.Resource, "/data/retention", r.retention("limits"), "45"))
	r.must(r.set(token, "limits", "45"))
	r.hold("infra")
	r.wantApplied("longer", true)
	r.rejects(token, "limits", fence.ReceiverHeld)
	if _, err := r.target.Audit(t.Context(), r.watch.Protections); err != nil {
		t.Fatal(err)
	}
	r.must(r.target.Seal(t.Context(), "test"))

	r.wantText("--print-yaml", r.target.Unprotect(t.Context(), p))
	script, err = r.target.Script(t.Context(), p, true)
	r.must(err)
	r.kubectl(script, "delete", "-f", "-")
	r.must(r.target.Unprotect(t.Context(), p))
	r.must(r.target.Uninstall(t.Context()))
	testserver.Eventually(t, "the object to be free", func() bool { return r.set(r.AdminToken, "limits", "1") == nil })
	if left := r.kubectl("", "get", "serviceaccounts,configmaps", "-n", r.own, "-o", "name"); left != "serviceaccount/"+serverAccount+"\n" {
		t.Fatalf("left in the namespace: %s", left)
	}
}

// documented returns the code block of docs/kubernetes.md that contains text.
func documented(t *testing.T, text string) string {
	page, err := os.ReadFile("../../../docs/kubernetes.md")
	testserver.Check(t, err)
	for i, block := range strings.Split(string(page), "```") {
		if i%2 == 1 && strings.Contains(block, text) {
			_, code, _ := strings.Cut(block, "\n")
			return code
		}
	}
	t.Fatalf("no code block in the docs has %q", text)
	return ""
}

func TestTheDocumentedRolesLetPicketProtectByItself(t *testing.T) {
	s := newSite(t) // not in parallel: these roles would show in the others' audits
	r := s.rig(s.url(s.KubeconfigFor(t, s.leastAccount())))
	roles := strings.NewReplacer("namespace: picket", "namespace: "+s.own, "namespace: shop", "namespace: "+s.ns).Replace(documented(t, "name: picket-protect"))
	r.kubectl(roles, "apply", "-f", "-")
	defer r.kubectl(roles, "delete", "-f", "-")
	resource := r.configMap("limits")
	testserver.Eventually(t, "the roles to apply", func() bool {
		allowed, err := r.target.allowed(t.Context(), "", power{"", "configmaps", s.ns, "limits", "patch"})
		return allowed && err == nil
	})
	r.protect(resource, "infra/other")
	r.protect(resource, "infra/limits")
	r.accepts(r.open("infra/limits"), "limits")
	r.must(r.target.Uninstall(t.Context()))
}

func TestSetupNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const secret = "s3cret-token"
	for kubeconfig, want := range map[string]string{
		s.KubeconfigFor(t, s.Token(t, s.ns, "nobody")): "may not: get configmaps, list configmaps",
		s.KubeconfigFor(t, secret):                     "Unauthorized",
		filepath.Join(t.TempDir(), "absent"):           "cannot read the kubeconfig",
		s.file("empty", ""):                            "selects no cluster",
		s.file("broken", "users: "+secret):             "not a valid kubeconfig",
	} {
		err := s.connect(s.url(kubeconfig)).Setup(t.Context(), owner)
		if s.wantText(want, err); strings.Contains(err.Error(), secret) {
			t.Errorf("the error shows the token: %v", err)
		}
	}
	s.wantText("absent", s.connect(s.url(s.Kubeconfig)+"&context=absent").Setup(t.Context(), owner))
	s.wantText("only in a pod", s.connect("kubernetes://in-cluster").Setup(t.Context(), owner))
}

func TestBadURLs(t *testing.T) {
	for text, want := range map[string]string{
		"kubernetes://": "one source of credentials",
		"kubernetes://cluster.example?kubeconfig=f":       "one source of credentials",
		"kubernetes://in-cluster?kubeconfig=f":            "one source of credentials",
		"kubernetes://me:s3cret@in-cluster":               "not that of a cluster",
		"kubernetes:///etc/kubeconfig":                    "not that of a cluster",
		"kubernetes://in-cluster?token=s3cret":            `parameter "token"`,
		"kubernetes://?kubeconfig=a&kubeconfig=b":         "exactly one value",
		"kubernetes://?kubeconfig=%zz":                    "malformed",
		"kubernetes://in-cluster?namespace=../x":          "not a namespace's name",
		"kubernetes://in-cluster?namespace=default":       "needs its own",
		"kubernetes://in-cluster?server=http://s3cret@ab": "https://",
	} {
		_, err := Driver.Open(text)
		if fence.CodeOf(err) != fence.Invalid || !strings.Contains(err.Error(), want) || strings.Contains(err.Error()+Driver.Redact(text), "s3cret") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestBadProtections(t *testing.T) {
	r := newRig(t)
	good := r.configMap("limits")
	many := strings.Split("abcdefghijklmnopqrstuvwxyz0123456789", "")
	for want, p := range map[string]wire.Protection{
		"not KIND/NAMESPACE/NAME":  {Resource: "limits", Scope: "a"},
		"is not a kind":            {Resource: "../a/b", Scope: "a"},
		"not a namespace's name":   {Resource: "cm/A_B/limits", Scope: "a"},
		"name of one object":       {Resource: "cm/a/..", Scope: "a"},
		"has no kind gadget":       {Resource: "gadget/a/b", Scope: "a"},
		"lives in a namespace":     {Resource: "cm/limits", Scope: "a"},
		"has no namespace":         {Resource: "node/a/b", Scope: "a"},
		"cannot be read and patch": {Resource: "tokenreview/a", Scope: "a"},
		"no admission policy":      {Resource: "validatingadmissionpolicy/a", Scope: "a"},
		"Picket's own namespace":   {Resource: "cm/" + r.own + "/" + stateName, Scope: "a"},
		"has no {id}":              {Resource: good, Scope: "a/{id}"},
		"is empty":                 {Resource: good},
		"neither enforce":          {Resource: good, Scope: "a", Mode: "warn"},
		"the limit is 32":          {Resource: good, Scope: "a", Exempt: many},
		"not a user name":          {Resource: good, Scope: "a", Exempt: []string{"a\nb"}},
		"never exempt":             {Resource: good, Scope: "a", Exempt: []string{"group:" + r.target.grantGroup()}},
	} {
		_, err := r.target.Plan(t.Context(), p)
		r.want(fence.Invalid, err)
		r.wantText(want, err)
	}
}
