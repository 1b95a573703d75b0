package kube

import (
	"bufio"
	"bytes"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var newline = []byte("\n")

func (r *request) sendObject(form *form, code int, record *kinds.Record) error {
	if r.subresource == kinds.ScaleSubresource {
		scale, err := r.scaleOf(record)
		if err != nil {
			return err
		}

		form.kind, record = engine.ScaleKind, scale
	}

	if form.as == "" && !form.isLegacy() {
		return r.send(form, code, []byte(opening(form.kind.APIVersion(), form.kind.Kind)), record.Untyped())
	}

	body, err := collect(func(out *bufio.Writer) error { return form.writeOne(out, record, true) })
	if err != nil {
		return err
	}

	return r.send(form, code, body)
}

func (r *request) sendSuccess(form *form, details *metav1.StatusDetails) error {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess, Details: details,
	}
	if r.legacy {
		status = legacy.Status(status)
	}

	encoded, err := document.Encode(status)
	if err != nil {
		return err
	}

	return r.send(form, http.StatusOK, encoded)
}

// sendAnswer sends a reply that is stored nowhere.
func (r *request) sendAnswer(form *form, code int, answer []byte) error {
	if r.legacy {
		answer = legacy.JSON(answer)
	}

	return r.send(form, code, answer)
}

func (r *request) scaleOf(record *kinds.Record) (*kinds.Record, error) {
	parent, err := r.kind.Decode(record)
	if err != nil {
		return nil, err
	}

	scale, err := r.kind.Scale.Of(parent)
	if err != nil {
		return nil, err
	}

	return engine.ScaleKind.Present(scale), nil
}

func (r *request) sendList(form *form, meta metav1.ListMeta, items []*kinds.Record) error {
	if r.legacy {
		meta.SetSelfLink(r.Request().URL.EscapedPath())
	}

	size := 0
	for _, record := range items {
		size += len(record.JSON)
	}

	if err := r.reserveToRestyle(form, size); err != nil {
		return err
	}

	write := func(out *bufio.Writer) error { return form.writeList(out, meta, items) }

	return pipeline.Stream(r, form.mediaType(), size, func(out *bufio.Writer) error {
		if !form.yaml && !form.pretty {
			defer out.WriteByte('\n')

			return write(out)
		}

		body, err := collect(write)
		if err == nil {
			body, err = form.restyle(body)
		}

		out.Write(body)

		return err
	})
}

// send answers with the JSON that the parts make up, restyled if the client asked for that.
func (r *request) send(form *form, code int, parts ...[]byte) error {
	if !form.yaml && !form.pretty {
		return pipeline.Send(r, code, document.JSON, append(parts, newline)...)
	}

	if err := r.reserveToRestyle(form, len(parts[len(parts)-1])); err != nil { // any before the last is an opening
		return err
	}

	body, err := form.restyle(bytes.Join(parts, nil))
	if err != nil {
		return err
	}

	return pipeline.Send(r, code, form.mediaType(), body)
}

// reserveToRestyle takes room for a reply that is held whole, and several times over.
func (r *request) reserveToRestyle(form *form, jsonBytes int) error {
	const prettyCopies, yamlCopies = 4, 32

	switch {
	case form.yaml:
		return pipeline.Reserve(r, yamlCopies*jsonBytes)
	case form.pretty:
		return pipeline.Reserve(r, prettyCopies*jsonBytes)
	default:
		return nil
	}
}

func (f *form) mediaType() string {
	if f.yaml {
		return document.YAML
	}

	return document.JSON
}

func (f *form) restyle(body jsontext.Value) ([]byte, error) {
	if f.yaml {
		return yaml.JSONToYAML(body)
	}

	err := body.Indent(jsontext.WithIndent("  "))

	return append(body, '\n'), err
}

func collect(write func(*bufio.Writer) error) ([]byte, error) {
	var body bytes.Buffer

	err := pipeline.Buffered(&body, write)

	return body.Bytes(), err
}
