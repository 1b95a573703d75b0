package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
)

const (
	eventsPath = "/history/v1/events"
	jsonLines  = "application/x-ndjson"
)

// followInterval is how often a follower asks for more. Each request is authorized anew, and has its events signed.
const followInterval = 500 * time.Millisecond

type replayOptions struct {
	clientOptions

	after          uint64
	from, to, file string
	follow, state  bool
}

func replayCommand() *cobra.Command {
	var o replayOptions
	command := &cobra.Command{
		Use:   "replay",
		Short: "Print the log as JSON lines",
		Long: "Print the log as JSON lines, one event to a line, oldest first. The whole of it is an export that\n" +
			"`decklog verify --file` can check. A moment is a position, an RFC 3339 time, a date or an age such as 2h.\n" +
			findsServer,
		Example: "  decklog replay > log.jsonl\n  decklog replay --from 10m -f\n" +
			"  decklog replay --state --file log.jsonl --to 2027-01-02",
		RunE: func(command *cobra.Command, _ []string) error { return o.run(command) },
	}
	flags := command.Flags()
	o.addClient(command)
	flags.Uint64Var(&o.after, "after", 0, "print only the events after this `position`")
	flags.StringVar(&o.from, "from", "", "print only the events after this `moment`")
	flags.StringVar(&o.to, "to", "", "stop at this `moment`")
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing events as they happen")
	flags.BoolVar(&o.state, "state", false, "print the objects that the events leave, instead of the events")
	flags.StringVar(&o.file, "file", "", "with --state, read this `export`, or - for standard input, instead of a server")
	onlyWhenTyped(command, "after", "from", "to")
	return command
}

func (o *replayOptions) run(command *cobra.Command) error {
	switch {
	case o.follow && o.to != "":
		return errors.New("--follow has no end, so it cannot go with --to")
	case o.state && (o.follow || o.from != "" || o.after != 0):
		return errors.New("--state folds the log from its start, so it cannot go with --from, --after or --follow")
	case o.file != "" && !o.state:
		return errors.New("--file needs --state: the file holds the events already")
	case o.file != "":
		return o.foldFile(command)
	}

	server, err := o.dial()
	if err != nil {
		return err
	}
	for ctx := command.Context(); ; {
		if err := o.printOnce(command, server); !o.follow || (err != nil && ctx.Err() == nil) {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(followInterval):
		}
	}
}

// printOnce prints what the server has now, and moves the options on to what follows.
func (o *replayOptions) printOnce(command *cobra.Command, server *client) error {
	query := url.Values{"after": {strconv.FormatUint(o.after, 10)}, "from": {o.from}, "to": {o.to}}
	response, err := server.openAs(command.Context(), eventsPath+"?"+query.Encode(), jsonLines)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	if o.state {
		return printState(command, response.Body, func(*events.Event) bool { return true })
	}
	if err := copyEvents(command.OutOrStdout(), response.Body, &o.after); err != nil || !o.follow {
		return err
	}
	through, err := strconv.ParseUint(response.Header.Get("Decklog-Through"), 10, 63)
	if err != nil {
		return fmt.Errorf("%s does not say where its log ends, so it cannot be followed", server.server)
	}
	o.after, o.from = max(o.after, through), ""
	return nil
}

// openAs returns the response to a GET, if that is a success of the given media type.
func (c *client) openAs(ctx context.Context, path, wanted string) (*http.Response, error) {
	response, err := c.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode == http.StatusOK && mediaType == wanted {
		return response, nil
	}
	defer response.Body.Close()

	switch response.StatusCode {
	case http.StatusOK, http.StatusNotFound:
		return nil, c.notDecklog(response.Request.URL.Path)
	case http.StatusUnauthorized, http.StatusForbidden:
		// A Kubernetes cluster, too, says this of a path that it does not have.
		return nil, fmt.Errorf("%s refuses these credentials, or is not decklog: %w.\n%s",
			c.server, readRefusal(response), c.advice)
	default:
		return nil, fmt.Errorf("%s answers %w", c.server, readRefusal(response))
	}
}

// copyEvents prints only whole lines, so what it has printed stays valid when the stream breaks. It moves after
// on to the last of them.
func copyEvents(out io.Writer, stream io.Reader, after *uint64) error {
	lines, printed := bufio.NewReaderSize(stream, 64<<10), bufio.NewWriterSize(out, 64<<10)
	var last []byte
	for {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			*after = max(*after, gjson.GetBytes(last, "position").Uint())
		}
		if errors.Is(err, io.EOF) {
			if len(line) == 0 {
				return printed.Flush()
			}
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			return errors.Join(printed.Flush(),
				fmt.Errorf("the log was cut short: %w; continue with --after %d", err, *after))
		}
		if _, err := printed.Write(line); err != nil {
			return fmt.Errorf("print the log: %w", err)
		}
		last = line
	}
}
