package tables

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/picket/picket/internal/ledger"
)

// SelectFormat returns the ledger's format: the number of its last migration.
const SelectFormat = "SELECT max(version_id) FROM migrations"

// CheckFormat refuses a format that the migrations do not know, and reports
// whether they would change it.
func CheckFormat(format int64, migrations fs.FS) (outdated bool, err error) {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	switch known := int64(len(names)); {
	case err != nil:
		return false, err
	case format < 1:
		return false, fmt.Errorf("%w: it has no format version. Restore it from a backup", ledger.ErrDamaged)
	case format > known:
		return false, fmt.Errorf("%w: it has format %d, and this one reads up to %d. Upgrade Picket", ledger.ErrNewer, format, known)
	default:
		return format < known, nil
	}
}

// Migrate brings a database to the newest format.
func Migrate(ctx context.Context, dialect goose.Dialect, db *sql.DB, migrations fs.FS) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(dialect, db, files, goose.WithTableName("migrations"), goose.WithDisableGlobalRegistry(true))
	if err == nil {
		_, err = provider.Up(ctx)
	}
	return err
}
