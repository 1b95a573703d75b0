package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"
	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// ParseYAML reads a body that holds exactly one YAML document, by the rules that kubectl uses. Documents that
// are empty, or only comments, do not count.
func ParseYAML(data []byte) (Document, error) {
	text, err := ToUTF8(data)
	if err != nil {
		return Document{}, err
	}

	// Nearly every server-side apply is JSON, which YAML's parser reads far more slowly.
	if LooksLikeJSON(text) {
		return parseJSON(text)
	}

	if countMarks(text) > MaxValues {
		return Document{}, fmt.Errorf("YAML may have %d commas, colons and other marks of values: send JSON", MaxValues)
	}

	text, root, err := onlyDocument(text)
	if err != nil {
		return Document{}, err
	}

	survey := yamlSurvey{anchored: map[*yamlnodes.Node]extent{}}
	if err := survey.visit(root, "", 0); err != nil {
		return Document{}, err
	}

	converted, err := yaml.YAMLToJSON(text)
	if err != nil {
		return Document{}, fmt.Errorf("invalid YAML: %w", err)
	}

	parsed, err := parseJSON(converted)
	parsed.Duplicates = survey.duplicates

	return parsed, err
}

// LooksLikeJSON reports whether a body of YAML is JSON, which is read with far less memory.
func LooksLikeJSON(text []byte) bool {
	return jsontext.Value(text).IsValid(jsontext.AllowDuplicateNames(true))
}

// countMarks counts the marks that can begin or part values, since the parser builds them all before any can be
// counted. Such a mark inside a string counts too.
func countMarks(text []byte) (marks int) {
	for _, mark := range []string{",", "[", "{", "- ", "-\n", "-\r", ": ", ":\n", ":\r", "? ", "?\n", "?\r"} {
		marks += bytes.Count(text, []byte(mark))
	}

	return marks
}

// onlyDocument returns the text from the start of its one document, and that document's root.
func onlyDocument(text []byte) (only []byte, root *yamlnodes.Node, err error) {
	stream := yamlnodes.NewDecoder(bytes.NewReader(text))

	for first := true; ; first = false {
		var next yamlnodes.Node

		switch err := stream.Decode(&next); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, nil, errors.New("the body is empty")
		case errors.Is(err, io.EOF):
			return only, root, nil
		case err != nil:
			return nil, nil, fmt.Errorf("invalid YAML: %w", err)
		case len(next.Content) == 0 || next.Content[0].Tag == "!!null":
		case root != nil:
			return nil, nil, errors.New("the body holds several YAML documents; send one object at a time")
		case first:
			only, root = text, next.Content[0]
		default:
			lines := bytes.SplitN(text, []byte("\n"), next.Line)
			only, root = lines[len(lines)-1], next.Content[0]
		}
	}
}

// yamlSurvey measures a document as it would be with its aliases expanded, before anything expands them.
type yamlSurvey struct {
	extent

	// anchored has the extent of each node that aliases can name, so that none is walked twice.
	anchored   map[*yamlnodes.Node]extent
	duplicates []string
}

type extent struct{ bytes, nodes int }

func (s *yamlSurvey) visit(node *yamlnodes.Node, path string, depth int) error {
	before := s.extent

	if known, ok := s.anchored[node]; ok {
		s.extent = extent{before.bytes + known.bytes, before.nodes + known.nodes}
	} else if err := s.walk(node, path, depth); err != nil {
		return err
	}

	if node.Anchor != "" {
		s.anchored[node] = extent{s.bytes - before.bytes, s.nodes - before.nodes}
	}

	// Keys are nodes too.
	if s.bytes > 2*MaxBytes || s.nodes > 2*MaxValues {
		return fmt.Errorf("with its aliases expanded, the document is over the limit of %d bytes or %d values",
			MaxBytes, MaxValues)
	}

	return nil
}

func (s *yamlSurvey) walk(node *yamlnodes.Node, path string, depth int) error {
	s.bytes, s.nodes = s.bytes+1+len(node.Value), s.nodes+1

	// An alias that contains itself ends here too.
	if depth > 2*MaxDepth {
		return errTooDeep
	}

	switch node.Kind {
	case yamlnodes.AliasNode:
		return s.visit(node.Alias, path, depth+1)
	case yamlnodes.MappingNode:
		return s.visitMapping(node, path, depth)
	default:
		for i, item := range node.Content {
			if err := s.visit(item, fmt.Sprintf("%.200s[%d]", path, i), depth+1); err != nil {
				return err
			}
		}

		return nil
	}
}

func (s *yamlSurvey) visitMapping(node *yamlnodes.Node, path string, depth int) error {
	seen := map[string]bool{}

	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		place := fmt.Sprintf("%.200s", child(path, key.Value))

		if seen[key.Value] && key.Tag != "!!merge" && len(s.duplicates) < maxDuplicates {
			s.duplicates = append(s.duplicates, place)
		}

		seen[key.Value] = true

		if err := s.visit(key, path, depth+1); err != nil {
			return err
		}

		if err := s.visit(value, place, depth+1); err != nil {
			return err
		}
	}

	return nil
}
