package outside

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v2"

	"github.com/picket/picket/internal/clock"
	"github.com/picket/picket/internal/files"
	"github.com/picket/picket/wire"
)

const fileVersion = 1

type fileConfig struct {
	Version      int                 `yaml:"version"`
	Certificates []certificateConfig `yaml:"certificates"`
	OIDC         []oidcConfig        `yaml:"oidc"`
}

type mappingConfig struct {
	Name    string       `yaml:"name"`
	Subject string       `yaml:"subject"`
	Rules   []ruleConfig `yaml:"rules"`
}

type certificateConfig struct {
	Mapping mappingConfig `yaml:",inline"`
	CAFile  string        `yaml:"ca_file"`
}

type oidcConfig struct {
	Mapping   mappingConfig `yaml:",inline"`
	Issuer    string        `yaml:"issuer"`
	Audience  string        `yaml:"audience"`
	JWKSURL   string        `yaml:"jwks_url"`
	CAFile    string        `yaml:"ca_file"`
	TokenFile string        `yaml:"token_file"`
}

type ruleConfig struct {
	Match  map[string]string `yaml:"match"`
	Roles  []wire.Role       `yaml:"roles"`
	Scopes []string          `yaml:"scopes"`
	Logins map[string]string `yaml:"logins"`
}

// Load reads and checks an identities file. It contacts no issuer.
func Load(path string, clock clock.Clock, log *slog.Logger) (*Identities, error) {
	ids := &Identities{clock: clock, issuers: map[string]*tokenIssuer{}, verified: map[[sha256.Size]byte]verified{}}
	config, err := parse(path)
	if err == nil {
		err = ids.add(config, filepath.Dir(path), log)
	}
	if err != nil {
		return nil, fmt.Errorf("identities file %s: %w", path, err)
	}
	return ids, nil
}

var goType = regexp.MustCompile(` (in type|into) (\[\])?outside\.\w+`)

func parse(path string) (config fileConfig, err error) {
	text, err := files.ReadSmall(path)
	if err != nil {
		return config, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.SetStrict(true)
	err = decoder.Decode(&config)
	switch {
	case config.Version > fileVersion:
		return config, fmt.Errorf("it has version %d and this build reads version %d; upgrade Picket", config.Version, fileVersion)
	case err != nil && !errors.Is(err, io.EOF):
		return config, errors.New(goType.ReplaceAllString(err.Error(), ""))
	case config.Version != fileVersion:
		return config, fmt.Errorf("it must have the line version: %d", fileVersion)
	case !errors.Is(decoder.Decode(new(any)), io.EOF):
		return config, errors.New("it has more than one YAML document")
	}
	return config, nil
}

func (ids *Identities) add(config fileConfig, dir string, log *slog.Logger) error {
	taken := map[string]bool{}
	for i, c := range config.Certificates {
		c.CAFile = relativeTo(dir, c.CAFile)
		if err := ids.addAuthority(c, taken); err != nil {
			return fmt.Errorf("certificates[%d]: %w", i, err)
		}
	}
	for i, c := range config.OIDC {
		c.CAFile, c.TokenFile = relativeTo(dir, c.CAFile), relativeTo(dir, c.TokenFile)
		if err := ids.addIssuer(c, taken, log); err != nil {
			return fmt.Errorf("oidc[%d]: %w", i, err)
		}
	}
	return nil
}

func (ids *Identities) addAuthority(c certificateConfig, taken map[string]bool) error {
	m, err := c.Mapping.compile("cert", "cn", taken)
	if err != nil {
		return err
	}
	fields := []string{m.subject}
	for _, r := range m.rules {
		fields = slices.AppendSeq(fields, maps.Keys(r.match))
	}
	for _, field := range fields {
		if certificateFields[field] == nil {
			return fmt.Errorf("%q is not one of a certificate's fields %v", field, slices.Sorted(maps.Keys(certificateFields)))
		}
	}
	if c.CAFile == "" {
		return errors.New("ca_file is required")
	}
	if ids.clientCAs == nil {
		ids.clientCAs = x509.NewCertPool()
	}
	roots := x509.NewCertPool()
	ids.authorities = append(ids.authorities, certificateIssuer{m, roots})
	return readCAs(c.CAFile, roots, ids.clientCAs)
}

func readCAs(path string, pools ...*x509.CertPool) error {
	text, err := files.ReadSmall(path)
	if err != nil {
		return fmt.Errorf("ca_file: %w", err)
	}
	for _, pool := range pools {
		if !pool.AppendCertsFromPEM(text) {
			return fmt.Errorf("ca_file %s has no PEM certificate", path)
		}
	}
	return nil
}

func relativeTo(dir, path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
