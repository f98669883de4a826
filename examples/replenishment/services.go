package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"
)

// webApp lets the merchant change a draft. Its login is exempt, so it needs no grant.
func webApp(db *pgxpool.Pool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		tag, err := db.Exec(r.Context(), `UPDATE drafts SET quantity = $3 WHERE store = $1 AND sku = $2 AND status = 'draft'`,
			r.FormValue("store"), r.FormValue("sku"), r.FormValue("quantity"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else if tag.RowsAffected() == 0 {
			http.Error(w, "there is no such draft, or it has been ordered", http.StatusConflict)
		}
	}
}

// supplier stands for a service that cannot be fenced, but takes an idempotency key.
type supplier struct {
	mu         sync.Mutex
	byKey      map[string]int
	quantities []string
}

func (s *supplier) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := r.FormValue("key")
	if s.byKey[key] == 0 {
		s.quantities = append(s.quantities, r.FormValue("quantity"))
		s.byKey[key] = len(s.quantities)
	}
	_, _ = fmt.Fprintf(w, "order-%d", s.byKey[key])
}

func (s *supplier) orders() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprint(s.quantities)
}

func post(ctx context.Context, address string, form url.Values) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4096))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}
