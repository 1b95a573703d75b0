// Package history serves the log itself.
package history

import (
	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/gateway/history/changes"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Register adds the routes under /history/v1, and their description. What follows the log ends when stopping is closed.
func Register(router *echo.Echo, front *pipeline.Pipeline, record *log.Log, stopping <-chan struct{}) {
	router.GET(DescriptionPath, front.Handle(describe))
	changes.Register(router, front, record, stopping)
	changes.RegisterUndo(router, front, record)
	changes.RegisterErase(router, front, record)
	registerLedger(router, front, record.ForThePast())
}
