package legacy

import (
	"bufio"
	"bytes"
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
)

const metadataOpener = `"metadata":{`

// Write writes an object of a kind that has a legacy path. It copies the stored bytes and decodes none.
func Write(out *bufio.Writer, kind *kinds.Kind, record *kinds.Record) {
	out.WriteString(`{"apiVersion":"` + Version + `","kind":"`)
	out.WriteString(kind.Kind)
	out.WriteString(`",` + metadataOpener + `"selfLink":"` + Prefix + "/")

	// A namespace is a DNS label, and an escaped name holds nothing that JSON would escape.
	if kind.Namespaced {
		out.WriteString("namespaces/")
		out.WriteString(record.Key.Namespace)
		out.WriteByte('/')
	}

	out.WriteString(kind.Plural)
	out.WriteByte('/')
	out.WriteString(url.PathEscape(record.Key.Name))
	out.WriteByte('"')

	if hasDroppedFields(kind.Kind, record) {
		record = &kinds.Record{JSON: splice(record.JSON, droppedFields(record))}
	}

	rest := record.Untyped()[len(metadataOpener):]
	if rest[0] != '}' {
		out.WriteByte(',')
	}

	out.Write(rest)
}

// JSON returns the legacy form of any JSON that states its kind, without a selfLink. That is what a patch applies
// to, and what answers a request whose result is stored nowhere.
func JSON(modern []byte) []byte {
	record := &kinds.Record{JSON: modern}

	version := record.Get("apiVersion")
	if group, _, _ := strings.Cut(version.Str, "/"); !strings.HasSuffix(group, kinds.OpenShiftSuffix) {
		return modern
	}

	edits := []edit{{at: version.Index, removed: len(version.Raw), added: `"` + Version + `"`}}
	if hasDroppedFields(record.Get("kind").Str, record) {
		edits = append(edits, droppedFields(record)...)
	}

	return splice(modern, edits)
}

// edit replaces some bytes of a JSON text.
type edit struct {
	at, removed int
	added       string
}

// addMember puts a member first in an object that has others.
func addMember(object gjson.Result, name, value string) edit {
	return edit{at: object.Index + 1, added: `"` + name + `":` + value + ","}
}

// removeMember takes a member and one of its commas out of compact JSON, given its name and its value.
func removeMember(text []byte, name string, value gjson.Result) edit {
	from, to := value.Index-len(`"`+name+`":`), value.Index+len(value.Raw)

	if text[to] == ',' {
		to++
	} else if text[from-1] == ',' {
		from--
	}

	return edit{at: from, removed: to - from}
}

// splice applies edits that do not overlap.
func splice(text []byte, edits []edit) []byte {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.at, b.at) })

	const usuallyAdded = 256

	spliced, done := bytes.NewBuffer(make([]byte, 0, len(text)+usuallyAdded)), 0

	for _, edit := range edits {
		spliced.Write(text[done:edit.at])
		spliced.WriteString(edit.added)
		done = edit.at + edit.removed
	}

	spliced.Write(text[done:])

	return spliced.Bytes()
}
