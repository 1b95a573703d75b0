package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/decklog/decklog/projections/history"
)

var (
	reportFormats = []string{"text", "json", "yaml", "csv"}
	colourChoices = []string{"auto", "always", "never"}
)

// layout says how one type of result looks as text and as CSV. JSON and YAML show what the server sent.
type layout[Result any] struct {
	text    func(*report, Result)
	columns []string
	rows    func(Result) [][]string
	// seen, if set, hears of each result in any format.
	seen func(Result)
}

// report prints results. They hold text that other users wrote, which must stay text wherever it ends up.
type report struct {
	*bufio.Writer

	remarks  io.Writer
	format   string
	coloured bool
	// namespaces shows each object's.
	namespaces bool
	count      int
}

func newReport(command *cobra.Command, format, colour string) (*report, error) {
	if !slices.Contains(reportFormats, format) {
		return nil, fmt.Errorf("--output must be one of: %s", strings.Join(reportFormats, ", "))
	}
	if !slices.Contains(colourChoices, colour) {
		return nil, fmt.Errorf("--color must be one of: %s", strings.Join(colourChoices, ", "))
	}
	file, isFile := command.OutOrStdout().(*os.File)
	suits := isFile && term.IsTerminal(int(file.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	return &report{
		Writer: bufio.NewWriter(command.OutOrStdout()), remarks: command.ErrOrStderr(),
		format: format, coloured: colour == "always" || colour == "auto" && suits,
	}, nil
}

func (r *report) begin(columns []string) error {
	if r.format != "csv" {
		return nil
	}
	return history.WriteCSV(r.Writer, columns)
}

// remark tells the person, and keeps out of what a program reads.
func (r *report) remark(text string) error {
	if err := r.Flush(); err != nil {
		return err
	}
	_, err := fmt.Fprintln(r.remarks, text)
	return err
}

func (r *report) warn(warnings []string) error {
	for _, warning := range warnings {
		if err := r.remark("Warning: " + printable(warning)); err != nil {
			return err
		}
	}
	return nil
}

// unlessAny remarks that there were no results.
func (r *report) unlessAny(text string) error {
	if r.count > 0 {
		return nil
	}
	return r.remark(text)
}

func printResult[Result any](r *report, line []byte, result Result, show layout[Result]) (err error) {
	switch r.format {
	case "json":
		r.line(printableJSON(bytes.TrimSpace(line)))
	case "yaml":
		err = r.writeYAML(line)
	case "csv":
		err = history.WriteCSV(r.Writer, show.rows(result)...)
	default:
		show.text(r, result)
	}
	if r.count++; show.seen != nil {
		show.seen(result)
	}
	return err
}

func (r *report) line(parts ...string) {
	for _, part := range parts {
		r.WriteString(part)
	}
	r.WriteByte('\n')
}

// printableJSON escapes what JSON lets stand and a terminal would obey, such as C1 controls and changes of direction.
// In compact JSON those can only be inside a string, so the value stays the same.
func printableJSON(compact []byte) string {
	var safe strings.Builder
	for _, character := range string(compact) {
		if unicode.IsPrint(character) {
			safe.WriteRune(character)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, character) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	return safe.String()
}

func (r *report) writeYAML(line []byte) error {
	var tree map[string]any
	if err := json.Unmarshal(line, &tree); err != nil {
		return fmt.Errorf("decode the answer: %w", err)
	}
	r.line("---")
	encoder := yaml.NewEncoder(r)
	encoder.SetIndent(2)
	if err := encoder.Encode(tree); err != nil {
		return fmt.Errorf("print as YAML: %w", err)
	}
	return encoder.Close()
}

// ink is a terminal's code for a colour.
type ink string

const (
	boldInk   ink = "1"
	faintInk  ink = "2"
	redInk    ink = "31"
	greenInk  ink = "32"
	yellowInk ink = "33"
	cyanInk   ink = "36"
)

// paint makes text printable, and colours it.
func (r *report) paint(colour ink, text string) string {
	if !r.coloured {
		return printable(text)
	}
	return "\x1b[" + string(colour) + "m" + printable(text) + "\x1b[0m"
}
