package build

import (
	"cmp"
	"time"

	"github.com/docker/go-units"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

func configColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		strategyColumn(),
		kinds.StringColumn("From", "What is built, or the image of a custom builder.", func(record *kinds.Record) string {
			return cmp.Or(record.Get("spec.strategy.customStrategy.from.name").Str, sourceCell(record))
		}),
		kinds.IntegerColumn("Latest", "The number of the latest build.", func(record *kinds.Record) int64 {
			return record.Get("status.lastVersion").Int()
		}),
	}
}

func buildColumns() []kinds.Column {
	return []kinds.Column{
		kinds.NameColumn(),
		strategyColumn(),
		kinds.StringColumn("From", "What is built.", sourceCell),
		kinds.StringColumn("Status", "The phase, and the reason for it.", func(record *kinds.Record) string {
			if reason := record.Get("status.reason").Str; reason != "" {
				return record.Get("status.phase").Str + " (" + reason + ")"
			}

			return record.Get("status.phase").Str
		}),
		sinceStart("Started", "How long ago the build began to run.", func(_ *kinds.Record, elapsed time.Duration) string {
			return units.HumanDuration(elapsed) + " ago"
		}),
		sinceStart("Duration", "How long it ran, or has so far.", func(record *kinds.Record, elapsed time.Duration) string {
			if record.Get("status.completionTimestamp").Exists() {
				elapsed = time.Duration(record.Get("status.duration").Int())
			}

			return elapsed.Truncate(time.Second).String()
		}),
	}
}

func strategyColumn() kinds.Column {
	return kinds.TextColumn("Type", "The build strategy.", "spec.strategy.type", "")
}

// sinceStart is a column that is empty until a build has started.
func sinceStart(name, description string, cell func(record *kinds.Record, elapsed time.Duration) string) kinds.Column {
	return kinds.Column{
		TableColumnDefinition: metav1.TableColumnDefinition{Name: name, Type: "string", Description: description},
		Cell: func(record *kinds.Record, now time.Time) document.Value {
			if start := record.Get("status.startTimestamp"); start.Exists() {
				return cell(record, now.Sub(start.Time()))
			}

			return ""
		},
	}
}

// sourceCell words a source as "Git@main", "Binary" or "Dockerfile,Git@1a2b3c4".
func sourceCell(record *kinds.Record) string {
	const fullCommit, shortCommit = 40, 7

	source, revision := record.Get("spec.source"), record.Get("spec.revision.git.commit").Str
	if len(revision) >= fullCommit {
		revision = revision[:shortCommit]
	}

	var cell string

	switch hasDockerfile := source.Get("dockerfile").Exists(); {
	case source.Get("binary").Exists():
		cell = "Binary"
	case source.Get("git").Exists() && hasDockerfile:
		cell = "Dockerfile,Git"
	case source.Get("git").Exists():
		cell = "Git"
	case hasDockerfile:
		return "Dockerfile"
	default:
		return ""
	}

	if revision = cmp.Or(revision, source.Get("git.ref").Str); revision != "" {
		return cell + "@" + revision
	}

	return cell
}
