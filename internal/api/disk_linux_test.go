package api_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/picket/picket/fence"
	"github.com/picket/picket/internal/daemon"
	"github.com/picket/picket/internal/testserver"
)

func TestAFullDiskShowsInReadinessAndMetricsUntilThereIsRoom(t *testing.T) {
	disk, fill := testserver.SmallDisk(t)
	w := start(t, func(c *daemon.Config) {
		c.Data, c.Witness = filepath.Join(disk, "data"), filepath.Join(t.TempDir(), "witness")
	})
	a, stranger := w.worker("a"), w.as("")
	grant := a.acquire("d")
	await := func(status int, metric string) {
		t.Helper()
		testserver.Eventually(t, metric, func() bool {
			return stranger.get("/readyz").status == status && strings.Contains(stranger.get("/metrics").body, "\n"+metric+"\n")
		})
	}
	await(200, "picket_disk_full 0")

	filler, big := fill(), `"`+strings.Repeat("x", 1<<19)+`"`
	a.put(grant, "d", big).refused(503, fence.Unavailable)
	await(503, "picket_disk_full 1")
	testserver.Eventually(t, "the reason", func() bool { return strings.Contains(stranger.get("/readyz").body, "disk is full, and") })

	testserver.Check(t, os.Remove(filler))
	await(200, "picket_disk_full 0")
	a.put(grant, "d", big).ok()
}
