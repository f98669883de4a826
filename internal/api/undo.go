package api

import (
	"net/http"
	"reflect"

	"github.com/picket/picket/wire"
)

type undoQuery struct {
	WaitMs int64 `query:"wait_ms" doc:"How long to wait for its end, up to 60000"`
}

func undoStateRoute() *route {
	return &route{id: "undo-state", method: http.MethodGet, path: "/v1/undo/{id}", summary: "Read an undo's progress or result",
		query: reflect.TypeFor[undoQuery](), reply: reflect.TypeFor[wire.Undo](),
		serve: func(c *call) error {
			var q undoQuery
			if err := c.parseQuery(&q); err != nil {
				return err
			}
			return c.reply(c.server.UndoState(c.r.Context(), c.id, c.name, q.WaitMs))
		}}
}
