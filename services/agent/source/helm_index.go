package source

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"
)

// index is what is needed of a repository's index.yaml: the releases of each chart.
type index map[string][]release

type release struct {
	Version string   `json:"version" yaml:"version"`
	Digest  string   `json:"digest"  yaml:"digest"`
	URLs    []string `json:"urls"    yaml:"urls"`
}

type indexFile struct {
	APIVersion string `json:"apiVersion" yaml:"apiVersion"`
	Entries    index  `json:"entries"    yaml:"entries"`
}

func (i index) size() int {
	size := 0

	for name, releases := range i {
		size += len(name) + 64

		for _, release := range releases {
			size += len(release.Version) + len(release.Digest) + 64
			for _, address := range release.URLs {
				size += len(address) + 16
			}
		}
	}

	return size
}

// A YAML parser needs some twenty times the size of its input, and indexes run to tens of megabytes. So one that is
// larger than a piece is cut between releases, and parsed a piece at a time.
const (
	indexPiece    = 1 << 20
	maxIndexPiece = 4 << 20
	maxReleases   = 500_000
)

// A parser's own error would quote the page, which need not be a repository's.
var errNoIndex = errors.New("index.yaml is not the index of a chart repository")

func readIndex(from io.Reader) (index, error) {
	buffered := bufio.NewReader(from)

	if start, _ := buffered.Peek(1); string(start) == "{" {
		return readJSONIndex(buffered)
	}

	cutter := indexCutter{whole: index{}}
	lines := bufio.NewScanner(buffered)
	lines.Buffer(nil, maxIndexPiece)

	for lines.Scan() {
		if err := cutter.add(lines.Bytes()); err != nil {
			return nil, err
		}
	}

	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("reading index.yaml: %w", err)
	}

	if err := cutter.parse(); err != nil {
		return nil, err
	}

	if !cutter.versioned && len(cutter.whole) == 0 {
		return nil, errNoIndex
	}

	return cutter.whole, nil
}

func readJSONIndex(from io.Reader) (index, error) {
	var file indexFile

	count := 0
	counting := json.UnmarshalFromFunc(func(*jsontext.Decoder, *release) error {
		if count++; count > maxReleases {
			return errTooManyReleases
		}

		return errors.ErrUnsupported // which has it decoded as usual
	})

	switch err := json.UnmarshalRead(from, &file, json.WithUnmarshalers(counting)); {
	case count > maxReleases:
		return nil, errTooManyReleases
	case errors.Is(err, ErrTooLarge):
		return nil, err
	case err != nil || file.APIVersion == "":
		return nil, errNoIndex
	}

	return file.Entries, nil
}

var errTooManyReleases = fmt.Errorf("%w: index.yaml has more than %d releases", ErrTooLarge, maxReleases)

// indexCutter follows the outline of an index by its indentation:
//
//	entries:
//	  chart:
//	  - version: 1.0.0
type indexCutter struct {
	whole     index
	releases  int
	versioned bool

	piece         []byte
	inEntries     bool
	chart         []byte // the line that names it
	chartIndent   int
	releaseIndent int // zero before a chart's first release
}

func (c *indexCutter) add(line []byte) error {
	content := bytes.TrimLeft(line, " ")
	indent := len(line) - len(content)
	item := bytes.HasPrefix(content, []byte("- "))

	switch {
	case len(content) == 0 || content[0] == '#':
	case indent == 0:
		c.inEntries, c.chart = bytes.HasPrefix(line, []byte("entries:")), nil
	case !c.inEntries:
	case c.chart == nil || indent == c.chartIndent && !item:
		c.chart, c.chartIndent, c.releaseIndent = bytes.Clone(line), indent, 0
	case item && (c.releaseIndent == 0 || indent == c.releaseIndent):
		c.releaseIndent = indent

		if len(c.piece) > indexPiece {
			if err := c.parse(); err != nil {
				return err
			}

			c.piece = fmt.Appendf(c.piece[:0], "entries:\n%s\n", c.chart)
		}
	}

	if c.piece = append(append(c.piece, line...), '\n'); len(c.piece) > maxIndexPiece {
		return tooLarge("a part of index.yaml that is no list of releases", maxIndexPiece)
	}

	return nil
}

func (c *indexCutter) parse() error {
	var file indexFile
	if yaml.Unmarshal(c.piece, &file) != nil {
		return errNoIndex
	}

	c.versioned = c.versioned || file.APIVersion != ""

	for name, releases := range file.Entries {
		c.whole[name] = append(c.whole[name], releases...)

		if c.releases += 1 + len(releases); c.releases > maxReleases {
			return errTooManyReleases
		}
	}

	return nil
}
