package legacy

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
)

const metadataOpener = `"metadata":{`

// olderFields finds, by kind, the edits that show what today's type has dropped or keeps elsewhere.
var olderFields = map[string]func(*kinds.Record) []edit{deploymentConfig: droppedFields, buildConfig: triggeredImages}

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

	from := len(record.JSON) - len(record.Untyped()) + len(metadataOpener)
	if record.JSON[from] != '}' {
		out.WriteByte(',')
	}

	var edits []edit

	// They are found once, however many lists and watches show the record.
	if find := olderFields[kind.Kind]; find != nil {
		edits = *kinds.Derived(record, func(record *kinds.Record) *[]edit { return new(find(record)) })
	}

	splice(out, record.JSON, from, edits)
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
	if find := olderFields[record.Get("kind").Str]; find != nil {
		edits = inOrder(append(edits, find(record)...))
	}

	var shown bytes.Buffer

	splice(&shown, modern, 0, edits)

	return shown.Bytes()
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

func inOrder(edits []edit) []edit {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(a.at, b.at) })

	return edits
}

// buffer is a writer that keeps any failure for its owner.
type buffer interface {
	io.Writer
	io.StringWriter
}

// splice writes a text from some place on, with edits that are in order and do not overlap.
func splice(out buffer, text []byte, from int, edits []edit) {
	for _, edit := range edits {
		_, _ = out.Write(text[from:edit.at])
		_, _ = out.WriteString(edit.added)
		from = edit.at + edit.removed
	}

	_, _ = out.Write(text[from:])
}
