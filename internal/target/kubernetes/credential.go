package kubernetes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/target/kubernetes/denial"
	"github.com/picket/picket/wire"
)

const (
	// tokenLifetime is the shortest that Kubernetes allows. The fence does not rely on it.
	tokenLifetime = 10 * time.Minute
	// accountGrace outlasts an account's tokens, so that a stale worker reads Picket's code, not a bare 401.
	accountGrace   = tokenLifetime + 5*time.Minute
	deletesPerPoll = 4
)

func digest(digits int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])[:digits]
}

// accountName differs even between grants that share an epoch in two histories.
// Its end lets the policy say out_of_scope; it allows nothing. Several scopes do not
// fit there, so such a grant ends like one on the root, and each object's holder refuses it.
func accountName(e fence.Entry) string {
	if e.Also.Len() > 0 {
		e.Scope = fence.Root
	}
	return fmt.Sprintf("%s%d-%s%s", denial.AccountPrefix, e.Epoch, digest(16, e.SecretHash), accountSuffix(e.Scope))
}

func accountSuffix(scope fence.Scope) string { return "-" + digest(8, string(scope)) }

func (a address) accountUsers() string { return "system:serviceaccount:" + a.namespace + ":" }

func (a address) grantUsers() string { return a.accountUsers() + denial.AccountPrefix }

func (a address) grantGroup() string { return "system:serviceaccounts:" + a.namespace }

// Credential returns a token of the grant's account, which it creates on first use.
func (t *Target) Credential(ctx context.Context, entry fence.Entry) (wire.Credential, error) {
	s, err := t.load(ctx)
	if err != nil {
		return wire.Credential{}, err
	}
	account, covered := accountName(entry), s.covered(entry)
	switch {
	case s.Seal != target.Unsealed:
		return wire.Credential{}, fence.Errorf(fence.ReceiverSealed, "The target %s is sealed, and issues no credential until it is admitted.", s.Name)
	case len(covered) > 0 && s.grant(account) == nil:
		return wire.Credential{}, fence.Errorf(fence.StaleOrUnknownEpoch, "No grant with epoch %d is open at the target %s.", entry.Epoch, s.Name)
	}
	credential, err := t.endpoint()
	if err != nil {
		return wire.Credential{}, err
	}
	credential.Target = s.Name
	for _, o := range covered {
		credential.Namespace = cmp.Or(credential.Namespace, o.Namespace)
		credential.Resources = append(credential.Resources, o.Resource)
	}
	if credential.Token, credential.ExpiresAt, err = t.token(ctx, account); err != nil {
		return wire.Credential{}, fmt.Errorf("issuing a token for the account %s: %w", account, err)
	}
	return credential, nil
}

func (t *Target) endpoint() (wire.Credential, error) {
	api, err := t.connect()
	if err != nil {
		return wire.Credential{}, err
	}
	c := wire.Credential{Kind: wire.Kubernetes, Server: cmp.Or(t.server, api.config.Host), CAData: api.config.CAData}
	if t.server == "" {
		c.ServerName = api.config.ServerName
	}
	if len(c.CAData) == 0 && api.config.CAFile != "" {
		c.CAData, err = os.ReadFile(api.config.CAFile)
	}
	return c, err
}

func (t *Target) token(ctx context.Context, account string) (string, time.Time, error) {
	t.mu.Lock()
	t.accounts[account] = t.now()
	t.mu.Unlock()
	accounts := t.own("serviceaccounts")
	err := t.post(ctx, accounts, tree{"metadata": t.metadata(account), "automountServiceAccountToken": false}, nil)
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return "", time.Time{}, err
	}
	var reply struct {
		Status struct {
			Token   string    `json:"token"`
			Expires time.Time `json:"expirationTimestamp"`
		} `json:"status"`
	}
	err = t.post(ctx, accounts+"/"+account+"/token", tree{"spec": tree{"expirationSeconds": int(tokenLifetime.Seconds())}}, &reply)
	return reply.Status.Token, reply.Status.Expires, err
}

// sweepAccounts deletes a few accounts whose grants and tokens have ended. It is
// only tidiness, so a failure waits for the next listing.
func (t *Target) sweepAccounts(ctx context.Context, s *state) {
	now := t.now()
	t.mu.Lock()
	relist := now.Sub(t.listedAt) > accountGrace
	if relist {
		t.listedAt = now
	}
	var due []string
	for account, used := range t.accounts {
		if len(due) < deletesPerPoll && now.Sub(used) > accountGrace && s.grant(account) == nil {
			due = append(due, account)
			delete(t.accounts, account)
		}
	}
	t.mu.Unlock()
	eachObject(ctx, due, func(ctx context.Context, account string) {
		_ = t.delete(ctx, t.own("serviceaccounts")+"/"+account, nil)
	})
	if !relist {
		return
	}
	items, _ := t.listOwn(ctx, t.own("serviceaccounts"))
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, item := range items {
		if _, known := t.accounts[item.Name]; !known && strings.HasPrefix(item.Name, denial.AccountPrefix) {
			t.accounts[item.Name] = now
		}
	}
}
