package image

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

// tagsWidth is how much room the tags of a stream get in its row.
const tagsWidth = 40

func streamColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		kinds.StringColumn("Image Repository", "Where images are pushed to.", func(record *kinds.Record) string {
			return cmp.Or(record.Get("status.publicDockerImageRepository").Str, record.Get("status.dockerImageRepository").Str)
		}),
		kinds.StringColumn("Tags", "The tags, those that moved last first.", tagsCell),
		updatedColumn("status.tags.#.items.0.created"),
	}
}

func streamTagColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(), referenceColumn("image.dockerImageReference"), updatedColumn("metadata.creationTimestamp"),
		idColumn(),
	}
}

func streamImageColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(), updatedColumn("metadata.creationTimestamp"), referenceColumn("image.dockerImageReference").Wide(),
		idColumn(),
	}
}

func tagColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		kinds.StringColumn("Spec", "How the tag gets its image.", specCell),
		kinds.StringColumn("Status", "What the tag points at.", func(record *kinds.Record) string {
			if id := record.Get("status.items.0.image").Str; id != "" {
				return "image/" + id
			}

			return cmp.Or(record.Get("status.items.0.dockerImageReference").Str, record.Get("spec.from.name").Str)
		}),
		kinds.IntegerColumn("History", "The entries in its history.", func(record *kinds.Record) int64 {
			return record.Get("status.items.#").Int()
		}),
		updatedColumn("status.items.0.created"),
	}
}

func referenceColumn(path string) kinds.Column {
	return kinds.TextColumn("Image Reference", "The image's pull spec.", path, "")
}

func idColumn() kinds.Column {
	return kinds.TextColumn("Image Name", "The image's id.", "image.metadata.name", "").Wide()
}

// updatedColumn shows how long ago the latest of the times at a path was.
func updatedColumn(path string) kinds.Column {
	column := kinds.StringColumn("Updated", "When a tag last moved.", nil)
	column.Cell = func(record *kinds.Record, now time.Time) document.Value {
		var latest time.Time

		for _, moved := range record.Get(path).Array() {
			if moved.Time().After(latest) {
				latest = moved.Time()
			}
		}

		if latest.IsZero() {
			return ""
		}

		return units.HumanDuration(now.Sub(latest)) + " ago"
	}

	return column
}

func tagsCell(record *kinds.Record) string {
	tags := record.Get("status.tags.#.[tag,items.0.created]").Array()
	slices.SortStableFunc(tags, func(a, b gjson.Result) int { return strings.Compare(b.Get("1").Str, a.Get("1").Str) })

	var cell string

	for i, tag := range tags {
		switch name := tag.Get("0").Str; {
		case i == 0:
			cell = name
		case len(cell)+len(name) >= tagsWidth:
			return fmt.Sprintf("%s + %d more...", cell, len(tags)-i)
		default:
			cell += "," + name
		}
	}

	return cell
}

func specCell(record *kinds.Record) string {
	spec := typed.Read[imagev1.ImageTag](record).Spec
	stream, _ := splitTagName(record.Key.Namespace, record.Key.Name)

	switch {
	case spec == nil || spec.From == nil:
		if record.Get("status.items.0").Exists() {
			return "Push"
		}

		return ""
	case tracked(emptyStream(stream), spec) != "":
		return "Track"
	case spec.ImportPolicy.Scheduled:
		return "Scheduled"
	case spec.Reference:
		return "Ref"
	default:
		return "Tag"
	}
}
