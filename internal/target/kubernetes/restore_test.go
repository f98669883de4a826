package kubernetes

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
)

// backUp returns an object as a backup tool would send it back.
func (s *site) backUp(path string) string {
	var live tree
	s.must(json.Unmarshal([]byte(s.Admin(s.t, "GET", path, "")), &live))
	for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
		delete(live["metadata"].(tree), field)
	}
	text, _ := json.Marshal(live)
	return string(text)
}

func TestOneObjectRestoredAloneIsClosedAgainAndReported(t *testing.T) {
	r := newRig(t)
	resource := r.protect(r.configMap("limits"), "infra/limits", "admin").Resource
	r.protect(r.configMap("other"), "infra/other")
	path := r.path("configmaps", "limits")
	for way, restore := range map[string]func(copied, earlier string){
		"made anew": func(copied, earlier string) {
			r.Admin(t, "DELETE", path, "")
			r.Admin(t, "POST", r.path("configmaps", ""), copied)
			r.rejects(earlier, "limits", fence.OutOfScope) // another UID voids the fence at once
		},
		"in place, past admission": func(copied, earlier string) {
			r.want(fence.Forbidden, r.try(r.AdminToken, "PUT", path, "application/json", copied))
			r.Admin(t, "PUT", path+"?fieldManager="+fenceManager, copied)
			r.accepts(earlier, "limits") // the window
		},
	} {
		earlier := r.open("infra")
		copied := r.backUp(path)
		later := r.open("infra")
		restore(copied, earlier)
		r.observe()
		r.obstructed(resource)
		r.rejects(earlier, "limits", fence.ReceiverSealed)
		r.accepts(later, "other")

		r.target = r.connect(r.url(r.Kubeconfig))
		r.protect(resource, "infra/limits", "admin")
		if got := r.observe().Obstacles; len(got) != 1 || !strings.Contains(got[0].Detail, "restore") {
			t.Fatalf("%s: after a restart the obstacles are %+v", way, got)
		}
		r.install(target.Batch{Unseal: true, Reset: true})
		r.obstructed()
		r.rejects(earlier, "limits", fence.StaleOrUnknownEpoch)
		r.accepts(r.open("infra"), "limits")
	}
}

func TestSealClosesObjectsThatARestoredOrDeletedStateForgot(t *testing.T) {
	r := newRig(t)
	path := r.target.own("configmaps") + "/" + stateName
	copied, then := r.backUp(path), r.last.Position
	resource := r.configMap("limits")
	for _, lose := range []func(){
		func() {
			r.Admin(t, "PUT", path, copied)
			if got := r.observe().Position; got != then {
				t.Fatalf("the position is %v, want %v", got, then)
			}
			r.obstructed(resource)
		},
		func() {
			r.Admin(t, "DELETE", path, "")
			if _, err := r.target.Observe(t.Context(), r.watch); !errors.Is(err, target.ErrNotInstalled) {
				t.Fatalf("got %v, want ErrNotInstalled", err)
			}
		},
	} {
		r.protect(resource, "infra/limits")
		token := r.open("infra")
		r.accepts(token, "limits")
		lose()
		r.must(r.target.Seal(t.Context(), "behind"))
		r.rejects(token, "limits", fence.ReceiverSealed)
		r.must(r.target.Setup(t.Context(), owner))
		r.observe()
		r.install(target.Batch{Unseal: true, Reset: true})
		r.obstructed(resource)
	}
}

func TestADamagedOrNewerStateIsRefused(t *testing.T) {
	r := newRig(t)
	for content, want := range map[string]string{
		`{"format": 3, "objects": []}`:                       "has format 3",
		`{"format": 1, "boot": "x", "objects": {"a": null}}`: "damaged",
		`{"format": 1, "boo`:                                 "damaged",
		``:                                                   "damaged",
	} {
		patch, _ := json.Marshal(tree{"data": tree{stateKey: content}})
		r.Admin(t, "PATCH", r.target.own("configmaps")+"/"+stateName, string(patch))
		_, err := r.target.Observe(t.Context(), r.watch)
		r.wantText(want, err)
		r.wantText(want, r.target.Setup(t.Context(), owner))
	}
}
