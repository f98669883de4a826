package pgconnect

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrStandby is why a connection passed over a host.
var ErrStandby = errors.New("the server is a standby, whose answers may be out of date; name the primary in the URL")

// hostTimeout is how long to wait for one host of several. It is well under the
// time allowed for renewing a lease, so that a silent host does not hide the next.
const hostTimeout = time.Second

// PrimaryOnly makes connections go to whichever of the URL's hosts is the
// primary. Checking once is enough: a primary must restart to become a standby.
func PrimaryOnly(config *pgconn.Config) {
	asked := config.ValidateConnect // the URL's target_session_attrs
	config.ValidateConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		switch err := pgconn.ValidateConnectTargetSessionAttrsPrimary(ctx, conn); {
		case errors.Is(err, pgconn.ErrStandbyConnection):
			return ErrStandby
		case err != nil || asked == nil:
			return err
		}
		err := asked(ctx, conn)
		if errors.Is(err, pgconn.ErrReadOnlyConnection) {
			// A primary with default_transaction_read_only still takes BEGIN READ WRITE. This
			// call's error makes pgx come back to it if no other host is better.
			return pgconn.ValidateConnectTargetSessionAttrsPreferStandby(ctx, conn)
		}
		return err
	}
	another := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ConnectTimeout == 0 && slices.ContainsFunc(config.Fallbacks, another) {
		config.ConnectTimeout = hostTimeout
	}
}
