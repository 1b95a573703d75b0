// Package history serves the log itself.
package history

import (
	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Register adds the routes under /history/v1.
func Register(router *echo.Echo, front *pipeline.Pipeline, record *log.Log) {
	registerLedger(router, front, record.ForThePast())
}
