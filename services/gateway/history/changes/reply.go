package changes

import (
	"bufio"
	"context"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// MediaType is that of a reply: one JSON object to a line.
const MediaType = "application/x-ndjson"

// Notice is a line that is about the reply, and not one of its results.
type Notice struct {
	// Warning says what the reply leaves out.
	Warning string `json:"warning,omitempty"`
	// Error is the last line of a reply that could not go on.
	Error *metav1.Status `json:"error,omitempty"`
}

// WriteLine writes a result or a [Notice] as a line of [MediaType].
func WriteLine[T any](out *bufio.Writer, value T) error {
	encoded, err := document.Encode(value)
	if err == nil {
		_, err = out.Write(append(encoded, '\n'))
	}

	return err
}

// WriteWarnings writes a [Notice] for each.
func WriteWarnings(out *bufio.Writer, warnings []string) error {
	for _, warning := range warnings {
		if err := WriteLine(out, Notice{Warning: warning}); err != nil {
			return err
		}
	}

	return nil
}

// reply is an answer that has begun.
type reply struct {
	*bufio.Writer

	connection *http.ResponseController
}

// answer begins the reply. From then on a failure can only be told as a line.
func (r *request) answer(ctx context.Context, warnings []string, write func(reply) error) error {
	if err := pipeline.Reserve(r, pipeline.StreamBytes); err != nil {
		return err
	}

	return pipeline.Stream(r, MediaType, 0, func(buffer *bufio.Writer) error {
		r.Response().WriteHeader(http.StatusOK)

		out := reply{buffer, http.NewResponseController(r.Response().Writer)}

		err := WriteWarnings(out.Writer, warnings)
		if err == nil {
			err = write(out)
		}

		if err == nil || ctx.Err() != nil {
			return err
		}

		// If it was the connection that failed, there is nobody to tell and nothing to log.
		if err := out.Flush(); err != nil {
			return err
		}

		status := pipeline.Status(ctx, err)

		return WriteLine(out.Writer, Notice{Error: &status})
	})
}

// deliver sends what has been written without waiting for more.
func (out reply) deliver() error {
	if err := out.Flush(); err != nil {
		return err
	}

	return out.connection.Flush()
}
