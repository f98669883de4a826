package notify

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/wire"
)

const (
	sendTimeout  = 10 * time.Second
	secretPrefix = "whsec_"
	// minSecretBytes is the least that Standard Webhooks allows.
	minSecretBytes = 24
)

// A redirect is not followed, since only an admin may say where messages go.
var client = &http.Client{Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// NewSecret returns a signing secret in the form that the Standard Webhooks libraries take.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // never fails
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Endpoint is where messages go.
type Endpoint struct {
	url    *url.URL
	signer *webhooks.Webhook // nil for Slack
}

// NewEndpoint checks a URL and, for a webhook, its secret. It connects to nothing.
func NewEndpoint(format, address, secret string) (e Endpoint, err error) {
	if e.url, err = url.Parse(address); err != nil || e.url.Scheme != "http" && e.url.Scheme != "https" || e.url.Hostname() == "" {
		return e, fence.Errorf(fence.Invalid, "the notification's URL must be of the form https://HOST/PATH")
	}
	if format == wire.FormatSlack {
		return e, nil
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, secretPrefix))
	if err != nil || len(key) < minSecretBytes {
		return e, fence.Errorf(fence.Invalid, "the signing secret must be at least %d bytes in base64, with or without %s before it. Make one with: openssl rand -base64 32", minSecretBytes, secretPrefix)
	}
	e.signer, err = webhooks.NewWebhookRaw(key)
	return e, err
}

// Address returns the part of the URL that is no secret.
func (e Endpoint) Address() string { return e.url.Scheme + "://" + e.url.Host }

// Send makes one attempt, and returns nil if the endpoint took the message. A repeat must have the same id.
func (e Endpoint) Send(ctx context.Context, id string, m wire.Message) error {
	var payload any = m
	if e.signer == nil {
		payload = forSlack(m)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL cannot be requested")
	}
	request.Header.Set("Content-Type", wire.JSON)
	request.Header.Set("User-Agent", "picket")
	if e.signer != nil {
		now := time.Now()
		signature, _ := e.signer.Sign(id, now, body) // never fails
		request.Header.Set(webhooks.HeaderWebhookID, id)
		request.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
		request.Header.Set(webhooks.HeaderWebhookSignature, signature)
	}
	reply, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s did not answer: %w", e.Address(), errors.Unwrap(err)) // the outer error repeats the URL
	}
	_ = reply.Body.Close()
	switch reply.StatusCode / 100 {
	case 2:
		return nil
	case 3:
		return fmt.Errorf("%s answered %d, and redirects are not followed; give the final URL", e.Address(), reply.StatusCode)
	}
	return fmt.Errorf("%s answered %d %s", e.Address(), reply.StatusCode, http.StatusText(reply.StatusCode))
}
