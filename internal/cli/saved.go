package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/picket/picket/internal/files"
)

const (
	envConfigDir = "PICKET_CONFIG_DIR"
	savedVersion = 1
)

// saved holds the tokens of one ledger, in a file named after that ledger's id,
// so that no other ledger's can replace them.
type saved struct {
	Version int    `json:"version"`
	Ledger  string `json:"ledger"`
	// URLs were named by the user, and ServedAt is where picket serve last listened.
	URLs     []string `json:"urls,omitempty"`
	ServedAt string   `json:"served_at,omitempty"`

	Operator savedToken `json:"operator,omitzero"`
	Worker   savedToken `json:"worker,omitzero"`
	// Replaced are kept for their owner, and never sent.
	Replaced []savedToken `json:"replaced,omitempty"`
}

type savedToken struct {
	Name  string `json:"name"`
	Token string `json:"token"`
}

func (s saved) at(url string) bool { return url == s.ServedAt || slices.Contains(s.URLs, url) }

// keyring is the folder of saved tokens. Each URL belongs to one ledger at most.
type keyring struct {
	dir     string
	entries []saved
}

func openKeyring() (*keyring, error) {
	dir := os.Getenv(envConfigDir)
	if dir == "" {
		base, err := os.UserConfigDir()
		if err != nil {
			return &keyring{}, nil // no home, as in a container: nothing is saved
		}
		dir = filepath.Join(base, "picket")
	}
	k := &keyring{dir: filepath.Join(dir, "tokens")}
	files, err := os.ReadDir(k.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the saved tokens: %w; set PICKET_TOKEN or %s", err, envConfigDir)
	}
	for _, file := range files {
		if strings.HasSuffix(file.Name(), ".json") && !strings.HasPrefix(file.Name(), ".") {
			entry, err := readSaved(filepath.Join(k.dir, file.Name()))
			if err != nil {
				return nil, err
			}
			k.entries = append(k.entries, entry)
		}
	}
	return k, nil
}

func readSaved(path string) (entry saved, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return entry, err
	}
	if text, err = files.Decode(text); err == nil {
		err = json.Unmarshal(text, &entry)
	}
	if entry.Version > savedVersion {
		return entry, fmt.Errorf("%s has version %d and this build reads version %d; upgrade Picket, or set PICKET_TOKEN", path, entry.Version, savedVersion)
	}
	if err != nil || entry.Version < 1 || entry.Ledger == "" {
		return entry, fmt.Errorf("the saved tokens in %s are damaged; move that file away, or set PICKET_TOKEN", path)
	}
	return entry, nil
}

// forURLs returns the entry that may be sent to every one of urls.
func (k *keyring) forURLs(urls []string) (saved, bool) {
	for _, entry := range k.entries {
		if !slices.ContainsFunc(urls, func(url string) bool { return !entry.at(url) }) {
			return entry, true
		}
	}
	return saved{}, false
}

// forLedger returns a ledger's entry, which is blank if nothing is saved.
func (k *keyring) forLedger(id string) (saved, bool) {
	for _, entry := range k.entries {
		if entry.Ledger == id {
			return entry, true
		}
	}
	return saved{Ledger: id}, false
}

func (k *keyring) path(entry saved) string {
	return filepath.Join(k.dir, url.QueryEscape(entry.Ledger)+".json")
}

func (k *keyring) save(entry saved) error {
	if k.dir == "" {
		return fmt.Errorf("there is no configuration folder; set %s", envConfigDir)
	}
	entry.Version = savedVersion
	text, err := json.MarshalIndent(entry, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	if err := files.ReplaceWith(k.path(entry), append(text, '\n')); err != nil {
		return err
	}
	k.entries = append(slices.DeleteFunc(k.entries, func(e saved) bool { return e.Ledger == entry.Ledger }), entry)
	return nil
}

// vacate notes that url now leads to this ledger. Other ledgers keep their
// tokens, which are no longer sent there.
func (k *keyring) vacate(url, ledger string) error {
	for _, entry := range slices.Clone(k.entries) {
		if entry.Ledger == ledger || !entry.at(url) {
			continue
		}
		entry.URLs = slices.DeleteFunc(entry.URLs, func(u string) bool { return u == url })
		if entry.ServedAt == url {
			entry.ServedAt = ""
		}
		if err := k.save(entry); err != nil {
			return err
		}
	}
	return nil
}
