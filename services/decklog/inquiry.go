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
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/services/gateway/history/changes"
)

// aboutMoments ends the help of each command that takes one.
const aboutMoments = "A moment is a position, an RFC 3339 time, a date or an age such as 2h.\n"

// inquiry holds the flags that log, blame and diff share, and the parameters of the request that they make.
type inquiry struct {
	clientOptions

	namespace, output, colour string
	everywhere, status        bool
	fields                    []string

	query url.Values
}

func (q *inquiry) addTo(command *cobra.Command) {
	q.addOutput(command, reportFormats)
	q.addNamespace(command)
	command.Flags().StringArrayVar(&q.fields, "field", nil,
		"only the field at this `path` and those below it, such as spec.source.targetRevision; may be repeated")
	command.Flags().BoolVar(&q.status, "status", false, "include the fields of status")
	offer(command, "field", cobra.NoFileCompletions)
	onlyWhenTyped(command, "field")
}

// addOutput adds the flags that find the server and shape its answer.
func (q *inquiry) addOutput(command *cobra.Command, formats []string) {
	flags := command.Flags()
	q.addClient(command)
	flags.StringVarP(&q.output, "output", "o", "text", "`format`: "+strings.Join(formats, ", "))
	flags.StringVar(&q.colour, "color", "auto", "`when` to use colour: "+strings.Join(colourChoices, ", "))

	q.query = url.Values{}
	offer(command, "output", cobra.FixedCompletions(formats, cobra.ShellCompDirectiveNoFileComp))
	offer(command, "color", cobra.FixedCompletions(colourChoices, cobra.ShellCompDirectiveNoFileComp))
}

// addNamespace is for a command that takes KIND/NAME.
func (q *inquiry) addNamespace(command *cobra.Command) {
	command.Flags().StringVarP(&q.namespace, "namespace", "n", "", "`name` of the namespace; the kubeconfig's if unset")
	command.ValidArgsFunction = q.completeObject
	offer(command, "namespace", q.completeNamespace)
	onlyWhenTyped(command, "namespace")
}

func (q *inquiry) addAllNamespaces(command *cobra.Command) {
	command.Flags().BoolVarP(&q.everywhere, "all-namespaces", "A", false, "every namespace, and what is in none")
	onlyWhenTyped(command, "all-namespaces")
}

// addParameter adds a flag that is sent as the query parameter of the same name.
func (q *inquiry) addParameter(command *cobra.Command, name, usage string, suggestions ...string) {
	command.Flags().Func(name, usage, func(value string) error {
		// An unset shell variable must not widen the question.
		if value == "" {
			return errors.New("it is empty")
		}
		q.query.Add(name, value)
		return nil
	})
	offer(command, name, cobra.FixedCompletions(suggestions, cobra.ShellCompDirectiveNoFileComp))
	onlyWhenTyped(command, name)
}

// begin reads KIND, KIND/NAME or KIND NAME, and the flags.
func (q *inquiry) begin(command *cobra.Command, args []string) (*client, *report, error) {
	out, err := newReport(command, q.output, q.colour)
	if err != nil {
		return nil, nil, err
	}
	out.namespaces = q.everywhere

	if len(args) > 0 {
		kind, name, named := strings.Cut(strings.Join(args, "/"), "/")
		if kind == "" || named && (name == "" || strings.Contains(name, "/")) {
			return nil, nil, fmt.Errorf("expected KIND, KIND/NAME or KIND NAME; see `%s --help`", command.CommandPath())
		}
		if q.query.Set("kind", kind); named {
			q.query.Set("name", name)
		}
	}
	q.query["field"] = q.fields
	q.setIf("status", q.status)

	server, err := q.connect()
	return server, out, err
}

// connect finds the server, and with it the namespace.
func (q *inquiry) connect() (*client, error) {
	server, err := q.dial()
	if err == nil && !q.everywhere {
		if q.query.Set("namespace", server.namespace); q.namespace != "" {
			q.query.Set("namespace", q.namespace)
		}
	}
	return server, err
}

func (q *inquiry) setIf(parameter string, set bool) {
	if set {
		q.query.Set(parameter, "true")
	}
}

// where ends a message that nothing was found, if the namespace was not the user's own choice.
func (q *inquiry) where() string {
	if q.everywhere || q.namespace != "" {
		return ""
	}
	return " For a namespaced kind, only " + printable(q.query.Get("namespace")) + " was searched; see -n."
}

// errCutShort wraps the reason why an answer that had begun did not reach its end.
var errCutShort = errors.New("the answer was cut short")

// inquire prints each result of a request as it arrives. What it has printed stays valid if the stream breaks.
func inquire[Result any](ctx context.Context, c *client, address string, out *report, show layout[Result]) error {
	stream, err := c.openAnswer(ctx, address)
	if err != nil {
		return err
	}
	defer stream.Close()

	if err := out.begin(show.columns); err != nil {
		return err
	}
	for lines := bufio.NewReaderSize(stream, 64<<10); ; {
		if lines.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) && len(line) == 0 {
			return out.Flush()
		}
		if err != nil {
			err = fmt.Errorf("%w: %w", errCutShort, err)
		} else {
			err = takeLine(out, line, show)
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
}

func takeLine[Result any](out *report, line []byte, show layout[Result]) error {
	var (
		notice changes.Notice
		result Result
	)
	if err := errors.Join(json.Unmarshal(line, &notice), json.Unmarshal(line, &result)); err != nil {
		return fmt.Errorf("decode the answer: %w", err)
	}
	switch {
	case notice.Error != nil:
		return fmt.Errorf("%w: %w", errCutShort, refusal{code: int(notice.Error.Code), message: notice.Error.Message})
	case notice.Warning != "":
		return out.warn([]string{notice.Warning})
	default:
		return printResult(out, line, result, show)
	}
}

func (c *client) openAnswer(ctx context.Context, address string) (io.ReadCloser, error) {
	response, err := c.open(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	if response.StatusCode == http.StatusOK && mediaType == changes.MediaType {
		return response.Body, nil
	}
	defer response.Body.Close()

	// The second is what a Kubernetes cluster says of a path that it does not have.
	refused := readRefusal(response)
	if refused.code == http.StatusOK || refused.message == "the server could not find the requested resource" {
		return nil, c.notDecklog("/history/v1")
	}
	return nil, c.explain(refused)
}
