package kube

import (
	"bufio"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/legacy"
)

// The functions here write JSON by copying stored bytes. They do not check their writes, since a bufio.Writer
// reports the first failure when it is flushed.

// opening starts an object. Neither name can hold a character that JSON would escape.
func opening(apiVersion, kind string) string {
	return `{"apiVersion":"` + apiVersion + `","kind":"` + kind + `",`
}

// writeOne writes a single object in the form. A watch repeats a table's columns only in its first event.
func (f *form) writeOne(out *bufio.Writer, record *kinds.Record, withColumns bool) error {
	switch f.as {
	case asTable:
		meta := metav1.ListMeta{ResourceVersion: record.Get("metadata.resourceVersion").Str}

		return f.writeTable(out, meta, []*kinds.Record{record}, withColumns)
	case asMetadata:
		f.writeMetadata(out, record)
	default:
		f.writeWhole(out, record)
	}

	return nil
}

func (f *form) isLegacy() bool { return f.legacy && f.kind.HasLegacyPath() }

func (f *form) apiVersion() string {
	if f.legacy {
		return legacy.APIVersion(f.kind)
	}

	return f.kind.APIVersion()
}

func (f *form) writeWhole(out *bufio.Writer, record *kinds.Record) {
	if f.isLegacy() {
		legacy.Write(out, f.kind, record)

		return
	}

	out.WriteString(opening(f.kind.APIVersion(), f.kind.Kind))
	out.Write(record.Untyped())
}

func (f *form) writeMetadata(out *bufio.Writer, record *kinds.Record) {
	out.WriteString(opening(f.metaVersion, asMetadata) + `"metadata":`)
	out.WriteString(record.Get("metadata").Raw)
	out.WriteByte('}')
}

func (f *form) writeList(out *bufio.Writer, meta metav1.ListMeta, items []*kinds.Record) error {
	if f.as == asTable {
		return f.writeTable(out, meta, items, true)
	}

	listOpening, itemOpening := opening(f.apiVersion(), f.kind.ListKind), opening(f.kind.APIVersion(), f.kind.Kind)

	if f.as == asMetadataList {
		listOpening = opening(f.metaVersion, asMetadataList)
	} else if f.kind.Schema.New() != nil {
		itemOpening = "{" // the items of a list that has a Go type do not repeat it
	}

	if err := writeField(out, listOpening+`"metadata":`, meta); err != nil {
		return err
	}

	out.WriteString(`,"items":[`)

	for i, record := range items {
		if i > 0 {
			out.WriteByte(',')
		}

		switch {
		case f.as == asMetadataList:
			f.writeMetadata(out, record)
		case f.legacy:
			f.writeWhole(out, record)
		default:
			out.WriteString(itemOpening)
			out.Write(record.Untyped())
		}
	}

	out.WriteString("]}")

	return nil
}

func (f *form) writeTable(out *bufio.Writer, meta metav1.ListMeta, rows []*kinds.Record, withColumns bool) error {
	var columns []metav1.TableColumnDefinition

	if withColumns {
		for _, column := range f.kind.Columns {
			columns = append(columns, column.TableColumnDefinition)
		}
	}

	if err := writeField(out, opening(f.metaVersion, asTable)+`"metadata":`, meta); err != nil {
		return err
	}

	if err := writeField(out, `,"columnDefinitions":`, columns); err != nil {
		return err
	}

	out.WriteString(`,"rows":[`)

	now := time.Now()

	for i, record := range rows {
		if i > 0 {
			out.WriteByte(',')
		}

		if err := f.writeRow(out, record, now); err != nil {
			return err
		}
	}

	out.WriteString("]}")

	return nil
}

func (f *form) writeRow(out *bufio.Writer, record *kinds.Record, now time.Time) error {
	cells := make([]document.Value, len(f.kind.Columns))
	for i, column := range f.kind.Columns {
		cells[i] = column.Cell(record, now)
	}

	if err := writeField(out, `{"cells":`, cells); err != nil {
		return err
	}

	out.WriteString(`,"object":`)

	switch f.include {
	case metav1.IncludeObject:
		f.writeWhole(out, record)
	case metav1.IncludeMetadata:
		f.writeMetadata(out, record)
	default:
		out.WriteString("null")
	}

	out.WriteByte('}')

	return nil
}

func writeField[T any](out *bufio.Writer, before string, value T) error {
	encoded, err := document.Encode(value)

	out.WriteString(before)
	out.Write(encoded)

	return err
}
