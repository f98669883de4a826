package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/internal/ledger"
	"github.com/picket/picket/internal/ledger/sqlite"
	"github.com/picket/picket/internal/target"
	"github.com/picket/picket/internal/witness"
	"github.com/picket/picket/internal/witness/file"
)

// DefaultData is the data folder unless another is given.
const DefaultData = "picket-data"

// Backends lists what a build can use beyond the SQLite ledger and the file
// witness. The maps are by URL scheme.
type Backends struct {
	Ledgers   map[string]LedgerBackend
	Witnesses map[string]func(location string) (witness.Witness, error)
	Drivers   []target.Driver
}

// LedgerBackend is one kind of ledger.
type LedgerBackend struct {
	Create func(ctx context.Context, location string) (ledger.Ledger, error)
	Open   func(ctx context.Context, location string) (ledger.Ledger, error)
	Exists func(ctx context.Context, location string) (bool, error)
	// Remove, if set, undoes Create after a failed init.
	Remove func(ctx context.Context, location string) error
}

// Store says where an installation keeps its state.
type Store struct {
	// Data is the data folder, [DefaultData] if empty.
	Data string
	// Witness is a file or URL. If empty it is the one that the data folder
	// remembers, or else the file beside it, DATA.witness.
	Witness string
	// Ledger is the URL of a ledger that several servers share, in place of the
	// data folder. It needs Witness.
	Ledger   string
	Backends Backends
	// FirstToken, if set, is the token that [Init] gives the first admin.
	FirstToken string
}

// OpenWitness opens the store's witness without locking it.
func (s Store) OpenWitness() (witness.Witness, error) {
	p, err := s.resolve()
	if err != nil {
		return nil, err
	}
	return p.openWitness(p.witness)
}

// places is a Store with its defaults filled in.
type places struct {
	ledger      string // the data folder, or a URL if shared
	shared      bool
	backend     LedgerBackend
	witness     string
	openWitness func(string) (witness.Witness, error)
	// unremembered is true if the data folder alone would lead to another witness.
	unremembered bool
}

func (s Store) resolve() (places, error) {
	p := places{witness: s.Witness}
	locate := s.locateFolder
	if s.Ledger != "" {
		locate = s.locateShared
	}
	if err := locate(&p); err != nil {
		return p, err
	}
	if kind := scheme(p.witness); kind != "" {
		if p.openWitness = s.Backends.Witnesses[kind]; p.openWitness == nil {
			return p, fmt.Errorf("the witness must be a file's path or a URL with one of the schemes %v, not %s://",
				slices.Sorted(maps.Keys(s.Backends.Witnesses)), kind)
		}
		return p, nil
	}
	if strings.Contains(p.witness, "://") || strings.Contains(p.witness, "password=") {
		return p, errors.New("the witness is neither a file's path nor a URL of the form scheme://host/name")
	}
	p.openWitness = file.Open
	if !p.shared && inside(p.ledger, p.witness) {
		return p, fmt.Errorf("the witness %s is inside the data folder %s, so a restore would roll both back unnoticed; "+
			"keep it elsewhere, best on another volume", p.witness, p.ledger)
	}
	return p, nil
}

func (s Store) locateShared(p *places) error {
	backend, ok := s.Backends.Ledgers[scheme(s.Ledger)]
	if !ok {
		return fmt.Errorf("--ledger must be a URL with one of the schemes %v; for a folder use --data",
			slices.Sorted(maps.Keys(s.Backends.Ledgers)))
	}
	if s.Witness == "" {
		return errors.New("--ledger needs --witness: one that every server reaches, and that is not backed up with the ledger")
	}
	p.ledger, p.shared, p.backend = s.Ledger, true, backend
	return nil
}

func (s Store) locateFolder(p *places) (err error) {
	if strings.Contains(s.Data, "://") {
		return errors.New("--data must be a folder; for a ledger's URL use --ledger")
	}
	if p.ledger, err = filepath.Abs(cmp.Or(s.Data, DefaultData)); err != nil {
		return err
	}
	p.backend = LedgerBackend{Create: sqlite.Create, Open: sqlite.Open, Exists: sqlite.Exists}
	implied, err := impliedWitness(p.ledger)
	if s.Witness == "" {
		p.witness = implied
		return err
	}
	if !strings.Contains(s.Witness, "://") {
		if p.witness, err = filepath.Abs(s.Witness); err != nil {
			return err
		}
	}
	p.unremembered = p.witness != implied
	return nil
}

const (
	settingsFile    = "witness-location.json"
	settingsVersion = 1
)

type settings struct {
	Version int    `json:"version"`
	Witness string `json:"witness"`
}

func impliedWitness(data string) (string, error) {
	path := filepath.Join(data, settingsFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return data + ".witness", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the data folder: %w", err)
	}
	var s settings
	err = json.Unmarshal(text, &s)
	if s.Version > settingsVersion {
		return "", fmt.Errorf("%s has version %d and this build reads version %d; upgrade Picket", path, s.Version, settingsVersion)
	}
	if err != nil || s.Version < 1 || s.Witness == "" {
		return "", fmt.Errorf("%s is damaged; name the witness with --witness", path)
	}
	return s.Witness, nil
}

// remember writes the witness's location, which may hold a password, for the owner alone.
func (p places) remember() error {
	text, err := json.Marshal(settings{Version: settingsVersion, Witness: p.witness})
	if err != nil {
		return err
	}
	return files.ReplaceWith(filepath.Join(p.ledger, settingsFile), append(text, '\n'))
}

var schemePattern = regexp.MustCompile(`^([a-zA-Z][a-zA-Z0-9+.-]+)://`)

// scheme returns a URL's scheme, or "" for a path.
func scheme(location string) string {
	if m := schemePattern.FindStringSubmatch(location); m != nil {
		return strings.ToLower(m[1])
	}
	return ""
}

// redact drops a URL's user and query. It does not parse, since the URLs that
// most need it are those with a password that breaks the syntax.
func redact(location string) string {
	kind := scheme(location)
	if kind == "" {
		return location
	}
	rest := location[len(kind+"://"):]
	at, query := strings.LastIndexByte(rest, '@'), strings.IndexAny(rest, "?#")
	if query < 0 {
		query = len(rest)
	}
	if at > query {
		return kind + "://…"
	}
	return kind + "://" + rest[at+1:query]
}

// inside reports whether path is dir or lies beneath it, through any links.
func inside(dir, path string) bool {
	within := func(dir, path string) bool {
		rel, err := filepath.Rel(dir, path)
		return err == nil && filepath.IsLocal(rel)
	}
	return within(dir, path) || within(realPath(dir), realPath(path))
}

// realPath resolves the links in as much of an absolute path as exists.
func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	parent := filepath.Dir(path)
	if parent == path {
		return path
	}
	return filepath.Join(realPath(parent), filepath.Base(path))
}
