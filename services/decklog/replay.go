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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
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
		Long: "Print the log as JSON lines, one event to a line, oldest first.\n" +
			"It finds the server as kubectl does. With no kubeconfig, or with --data-dir, it uses the local `decklog up`.",
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := o.findTarget()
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

func (t target) openEvents(ctx context.Context, after uint64) (io.ReadCloser, error) {
	client, err := rest.HTTPClientFor(t.config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	server, _, err := rest.DefaultServerUrlFor(t.config)
	if err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	address := server.JoinPath(eventsPath)
	address.RawQuery = "after=" + strconv.FormatUint(after, 10)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, fmt.Errorf("ask for the log: %w", err)
	}

	response, err := client.Do(request)
	if err != nil {
		return nil, fmt.Errorf("reach %s: %w\n%s", server, err, t.advice)
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode == http.StatusOK && mediaType == jsonLines {
		return response.Body, nil
	}
	defer response.Body.Close()

	switch response.StatusCode {
	case http.StatusOK, http.StatusNotFound:
		return nil, fmt.Errorf("%s is not decklog: it does not serve %s.\n%s", server, eventsPath, t.advice)
	case http.StatusUnauthorized, http.StatusForbidden:
		// A Kubernetes cluster, too, says this of a path that it does not have.
		return nil, fmt.Errorf("%s refuses these credentials, or is not decklog: %s.\n%s", server, complaint(response), t.advice)
	default:
		return nil, fmt.Errorf("%s answers %s", server, complaint(response))
	}
}

// complaint is the HTTP status, and the message if the body is a Kubernetes Status.
func complaint(response *http.Response) string {
	var status metav1.Status
	if json.NewDecoder(io.LimitReader(response.Body, maxComplaint)).Decode(&status) != nil || status.Message == "" {
		return response.Status
	}
	return response.Status + ": " + status.Message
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
