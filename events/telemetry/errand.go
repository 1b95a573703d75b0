package telemetry

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/google/uuid"
	"go.opentelemetry.io/otel/trace"
)

// CommandKey is the attribute under which every log line names a command.
const CommandKey = "command"

// Errand remembers the last command that was sent for one piece of work, such as a request.
type Errand struct {
	command atomic.Pointer[uuid.UUID]
}

type errandKey struct{}

// Follow returns a context under which the errand hears of each command, and log lines name it.
func (e *Errand) Follow(ctx context.Context) context.Context {
	return context.WithValue(ctx, errandKey{}, e)
}

// Command returns the id of the last command, or "" if there has been none.
func (e *Errand) Command() string {
	if id := e.command.Load(); id != nil {
		return id.String()
	}

	return ""
}

// Sending tells the context's errand, if it has one, of a command.
func Sending(ctx context.Context, id uuid.UUID) {
	if errand, ok := ctx.Value(errandKey{}).(*Errand); ok {
		errand.command.Store(&id)
	}
}

// WithIDs returns a handler that adds to each line the command and the trace that its context knows of.
func WithIDs(next slog.Handler) slog.Handler { return idHandler{next} }

type idHandler struct{ slog.Handler }

func (h idHandler) Handle(ctx context.Context, line slog.Record) error {
	line = line.Clone()

	if errand, ok := ctx.Value(errandKey{}).(*Errand); ok && errand.Command() != "" && !namesCommand(line) {
		line.AddAttrs(slog.String(CommandKey, errand.Command()))
	}

	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		line.AddAttrs(slog.String("trace", span.TraceID().String()))
	}

	return h.Handler.Handle(ctx, line)
}

func (h idHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return idHandler{h.Handler.WithAttrs(attributes)}
}

func (h idHandler) WithGroup(name string) slog.Handler { return idHandler{h.Handler.WithGroup(name)} }

func namesCommand(line slog.Record) bool {
	for attribute := range line.Attrs {
		if attribute.Key == CommandKey {
			return true
		}
	}

	return false
}
