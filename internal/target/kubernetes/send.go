package kubernetes

import (
	"context"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target/kubernetes/denial"
)

// newAccountWait is how long an API server may take to learn of a grant's new account.
const newAccountWait = 3 * time.Second

// Send makes an approved request as the grant's own account, never as Picket's. So admission
// judges it exactly as it would the worker's.
func (t *Target) Send(ctx context.Context, entry fence.Entry) error {
	s, err := t.load(ctx)
	if err != nil {
		return err
	}
	path := ""
	for _, o := range s.covered(entry) {
		if o.Resource == entry.Request.Path {
			path = o.path()
		}
	}
	if path == "" {
		return fence.Errorf(fence.OutOfScope, "%s is no longer protected within %s, so nothing was sent.", entry.Request.Path, entry.Scope)
	}
	api, err := t.asGrant(ctx, entry)
	if err != nil {
		return err
	}
	_ = await(ctx, newAccountWait, func() error {
		err = api.rest.Verb(http.MethodPatch).AbsPath(path).MaxRetries(2).SetHeader("Content-Type", jsonPatch).Body([]byte(entry.Request.Body)).Do(ctx).Error()
		if apierrors.IsUnauthorized(err) {
			return err
		}
		return nil
	})
	if err == nil {
		return nil
	}
	if d, denied := denial.Find(err.Error()); denied {
		return fence.Errorf(d.Code, "%s", d.Detail)
	}
	if apierrors.IsInvalid(err) {
		return fence.Errorf(fence.PreconditionFailed, "The cluster refused the patch; its field may no longer have the old value: %s", whyInvalid(err))
	}
	return err
}

// asGrant returns a client that has the grant's token, and none of Picket's credentials.
func (t *Target) asGrant(ctx context.Context, entry fence.Entry) (*client, error) {
	credential, err := t.Credential(ctx, entry)
	if err != nil {
		return nil, err
	}
	own, err := t.connect()
	if err != nil {
		return nil, err
	}
	config := rest.AnonymousClientConfig(own.config)
	config.BearerToken = credential.Token
	return newClient(config)
}
