package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/picket/picket/fence"
)

//go:embed web
var files embed.FS

// contentTypes is fixed because the system's table may be wrong, and browsers then refuse a module.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) error {
	name = cmp.Or(name, "index.html")
	content, err := files.ReadFile("web/" + name)
	if err != nil || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return fence.Errorf(fence.NotFound, "The console has no such page. It starts at %s", Path)
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	// Browsers ask each time, so an upgrade never mixes old modules with new.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
