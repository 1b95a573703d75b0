package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

// An Event has two sets of fields for its source, times and count: the first ones, and those that came with
// eventTime. These paths give the first of their members that is present.
const (
	eventComponentPath = "[source.component,reportingComponent].0"
	eventHostPath      = "[source.host,reportingInstance].0"
)

func eventKind() *kinds.Kind {
	fields := kinds.OwnPaths("involvedObject.apiVersion", "involvedObject.fieldPath", "involvedObject.kind",
		"involvedObject.name", "involvedObject.namespace", "involvedObject.resourceVersion", "involvedObject.uid",
		"reason", "reportingComponent", "type")
	fields["source"] = eventComponentPath

	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Event"),
		Plural:           "events",
		ShortNames:       []string{"ev"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[corev1.Event]{Validate: validateEvent, AnyFinalizer: true}),
		// Recorders name an Event after its object, and some objects have colons in their names.
		ValidateName: kinds.PathSegmentName,
		Fields:       fields,
		Indexed:      []string{"involvedObject.name"},
		Columns: []kinds.Column{
			sinceColumn("Last Seen", "The time since it last happened.",
				"series.lastObservedTime", "lastTimestamp", "firstTimestamp", "eventTime"),
			kinds.TextColumn("Type", "Normal or Warning.", "type", ""),
			kinds.TextColumn("Reason", "Why it happened, in one word.", "reason", ""),
			kinds.StringColumn("Object", "What it happened to.", eventObjectCell),
			kinds.TextColumn("Subobject", "The part of the object concerned.", "involvedObject.fieldPath", "").Wide(),
			kinds.StringColumn("Source", "Who reported it.", eventSourceCell).Wide(),
			kinds.StringColumn("Message", "What happened.", func(record *kinds.Record) string {
				return strings.TrimSpace(record.Get("message").Str)
			}),
			sinceColumn("First Seen", "The time since it first happened.", "firstTimestamp", "eventTime").Wide(),
			kinds.IntegerColumn("Count", "How often it happened.", func(record *kinds.Record) int64 {
				return cmp.Or(record.Get("series.count").Int(), record.Get("count").Int(), 1)
			}).DeclaredAsString().Wide(),
			kinds.NameColumn().Wide(),
		},
		CreatesOnReplace: true,
		Expires:          eventExpiry,
	}
}

// eventLifetime is how long an Event stays after it was last written, as in Kubernetes.
const eventLifetime = time.Hour

// eventExpiry goes by the times that the server has noted, since those in the Event itself are its sender's word.
func eventExpiry(record *kinds.Record) time.Time {
	written := record.Get("metadata.creationTimestamp").Time()

	for _, managed := range record.Get("metadata.managedFields.#.time").Array() {
		if managed.Time().After(written) {
			written = managed.Time()
		}
	}

	return written.Add(eventLifetime)
}

// sinceColumn shows the age of the first of some timestamps that is set.
func sinceColumn(name, description string, paths ...string) kinds.Column {
	return kinds.Column{
		TableColumnDefinition: metav1.TableColumnDefinition{Name: name, Type: "string", Description: description},
		Cell: func(record *kinds.Record, now time.Time) document.Value {
			var timestamp string
			for _, path := range paths {
				timestamp = cmp.Or(timestamp, record.Get(path).Str)
			}

			return kinds.Age(timestamp, now)
		},
	}
}

func eventObjectCell(record *kinds.Record) string {
	kind := strings.ToLower(record.Get("involvedObject.kind").Str)
	if name := record.Get("involvedObject.name").Str; name != "" {
		return kind + "/" + name
	}

	return kind
}

func eventSourceCell(record *kinds.Record) string {
	component := record.Get(eventComponentPath).Str
	if host := record.Get(eventHostPath).Str; host != "" {
		return component + ", " + host
	}

	return component
}

func validateEvent(event, _ *corev1.Event) field.ErrorList {
	involved := event.InvolvedObject.Namespace
	misplaced := field.Invalid(field.NewPath("involvedObject", "namespace"), involved, "does not match event.namespace")

	// Events about objects that have no namespace go to the default one.
	if event.EventTime.IsZero() {
		return typed.If(event.Namespace != cmp.Or(involved, metav1.NamespaceDefault), misplaced)
	}

	atMost := func(limit int) func(string) []string {
		return func(text string) []string {
			if len(text) > limit {
				return []string{validation.MaxLenError(limit)}
			}

			return nil
		}
	}

	return slices.Concat(
		typed.If(involved == "" && event.Namespace != metav1.NamespaceDefault && event.Namespace != metav1.NamespaceSystem,
			misplaced),
		typed.Required(field.NewPath("reportingComponent"), event.ReportingController),
		typed.Check(field.NewPath("reportingComponent"), event.ReportingController, validation.IsQualifiedName),
		typed.Required(field.NewPath("reportingInstance"), event.ReportingInstance, atMost(128)),
		typed.Required(field.NewPath("action"), event.Action, atMost(128)),
		typed.Required(field.NewPath("reason"), event.Reason, atMost(128)),
		typed.Check(field.NewPath("message"), event.Message, atMost(1024)),
	)
}
