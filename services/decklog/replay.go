package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"
)

const (
	eventsPath = "/history/v1/events"
	jsonLines  = "application/x-ndjson"
)

func replayCommand() *cobra.Command {
	var (
		o     clientOptions
		after uint64
	)
	command := &cobra.Command{
		Use:   "replay",
		Short: "Print the log as JSON lines",
		Long:  "Print the log as JSON lines, one event to a line, oldest first.\n" + findsServer,
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := o.dial()
			if err != nil {
				return err
			}
			stream, err := server.openEvents(command.Context(), after)
			if err != nil {
				return err
			}
			defer stream.Close()
			return copyEvents(command.OutOrStdout(), stream, after)
		},
	}
	o.addClient(command.Flags())
	command.Flags().Uint64Var(&after, "after", 0, "print only the events after this `position`")
	return command
}

func (c *client) openEvents(ctx context.Context, after uint64) (io.ReadCloser, error) {
	response, err := c.open(ctx, http.MethodGet, eventsPath+"?after="+strconv.FormatUint(after, 10), nil)
	if err != nil {
		return nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode == http.StatusOK && mediaType == jsonLines {
		return response.Body, nil
	}
	defer response.Body.Close()

	switch response.StatusCode {
	case http.StatusOK, http.StatusNotFound:
		return nil, fmt.Errorf("%s is not decklog: it does not serve %s.\n%s", c.server, eventsPath, c.advice)
	case http.StatusUnauthorized, http.StatusForbidden:
		// A Kubernetes cluster, too, says this of a path that it does not have.
		return nil, fmt.Errorf("%s refuses these credentials, or is not decklog: %w.\n%s",
			c.server, readRefusal(response), c.advice)
	default:
		return nil, fmt.Errorf("%s answers %w", c.server, readRefusal(response))
	}
}

// copyEvents prints only whole lines, so what it has printed stays valid when the stream breaks.
func copyEvents(out io.Writer, stream io.Reader, after uint64) error {
	lines, printed := bufio.NewReader(stream), bufio.NewWriter(out)
	var last []byte
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			if len(line) == 0 {
				return printed.Flush()
			}
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return errors.Join(printed.Flush(),
				fmt.Errorf("the log was cut short: %w; continue with --after %s", err, resumePoint(last, after)))
		}
		if _, err := printed.Write(line); err != nil {
			return fmt.Errorf("print the log: %w", err)
		}
		last = line
	}
}

func resumePoint(lastLine []byte, after uint64) json.Number {
	var event struct {
		Position json.Number `json:"position"`
	}
	if json.Unmarshal(lastLine, &event) != nil {
		return json.Number(strconv.FormatUint(after, 10))
	}
	return event.Position
}
