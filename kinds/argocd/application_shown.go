package argocd

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/structural"
)

// NoAgentCondition is the type of the condition that an application is shown with, and never stored with, while no
// agent serves it.
const NoAgentCondition = "NoAgentWarning"

// NoAgent returns the refusal of something, such as "a refresh", that only an application's agent could provide.
func NoAgent(application *kinds.Record, wanted string) error {
	reason := fmt.Sprintf("no agent serves application %s/%s, and it takes one for %s",
		application.Key.Namespace, application.Key.Name, wanted)

	if application.Get("operation").Exists() {
		reason += "; the sync that was asked for is recorded, and waits for an agent unless it is terminated"
	}

	return FailedPrecondition(reason)
}

// promised is a member that Argo CD's clients count on, because it is a struct in theirs.
type promised struct {
	name string
	// empty is its JSON if it is not stored. Without that it stays absent, and only has members of its own promised.
	empty   string
	members []promised
}

func promisedObject(name string, members ...promised) promised {
	return promised{name, "{" + string(appendMembers(nil, members)) + "}", members}
}

func appendMembers(out []byte, members []promised) []byte {
	for _, member := range members {
		if member.empty == "" {
			continue
		}

		if len(out) > 0 {
			out = append(out, ',')
		}

		out = append(append(append(append(out, '"'), member.name...), `":`...), member.empty...)
	}

	return out
}

var (
	promisedOperation = promised{name: "operation", members: []promised{promisedObject("initiatedBy"), promisedObject("retry")}}
	promisedStatus    = []promised{
		promisedObject("sync", promised{name: "status", empty: `""`}, promisedObject("comparedTo",
			promisedObject("source", promised{name: "repoURL", empty: `""`}), promisedObject("destination"))),
		promisedObject("health"), promisedObject("summary"), promisedObject("sourceHydrator"),
		{name: "operationState", members: []promised{promisedOperation}},
	}
)

// Shown returns an application as Argo CD's API sends it: without apiVersion and kind, with the members that are always
// there and, unless an agent serves it, with the condition that none does. Those are spliced into the stored bytes, once
// for each version.
func Shown(application *kinds.Record, served bool) message.JSON[message.Application] {
	if served {
		return kinds.Derived(application, func(record *kinds.Record) *servedSplice {
			return (*servedSplice)(spliced(record, true))
		}).parts
	}

	return kinds.Derived(application, func(record *kinds.Record) *splice { return spliced(record, false) }).parts
}

// ShownOnce is [Shown] for a caller that makes something else of it. Nothing is kept with the record.
func ShownOnce(application *kinds.Record, served bool) []byte {
	return spliced(application, served).parts.Bytes()
}

// servedSplice is kept with a record apart from the splice that has the condition.
type servedSplice splice

// splice is a stored application being cut up, from front to back.
type splice struct {
	stored []byte
	// done is how much of it is in parts.
	done  int
	parts message.JSON[message.Application]
}

func spliced(record *kinds.Record, served bool) *splice {
	s := &splice{stored: record.JSON, done: len(record.JSON) - len(record.Untyped())}
	s.parts = append(s.parts, []byte("{"))

	condition := `{"type":"` + NoAgentCondition + `","message":"No agent serves this application, so nothing compares ` +
		`or syncs it","lastTransitionTime":"` + record.Get("metadata.creationTimestamp").Str + `"}`

	if operation := record.Get("operation"); operation.IsObject() {
		s.complete(operation, promisedOperation.members)
	}

	members := promisedStatus
	if !served {
		members = append(slices.Clip(members), promised{name: "conditions", empty: "[" + condition + "]"})
	}

	if status := record.Get("status"); status.IsObject() {
		s.complete(status, members)
	} else {
		s.insert(len(s.stored)-1, []byte(`,"status":`+promisedObject("status", members...).empty))
	}

	s.parts = slices.Clip(append(s.parts, s.stored[s.done:]))

	return s
}

func (s *splice) insert(at int, text []byte) {
	s.parts, s.done = append(s.parts, s.stored[s.done:at], text), at
}

// complete gives an object the members that it lacks. To a list that it has, it adds the items of the empty one.
func (s *splice) complete(object gjson.Result, members []promised) {
	lacking := slices.Clone(members)

	object.ForEach(func(name, value gjson.Result) bool {
		if i := slices.IndexFunc(lacking, func(member promised) bool { return member.name == name.Str }); i >= 0 {
			if empty := lacking[i].empty; value.IsArray() {
				s.extend(value, []byte(empty[1:len(empty)-1]))
			} else if lacking[i].members != nil {
				s.complete(value, lacking[i].members)
			}

			lacking = slices.Delete(lacking, i, i+1)
		}

		return true
	})

	s.extend(object, appendMembers(nil, lacking))
}

// extend adds to the end of an object or a list.
func (s *splice) extend(container gjson.Result, text []byte) {
	if len(text) == 0 {
		return
	}

	if len(container.Raw) > len("{}") {
		text = append([]byte(","), text...)
	}

	s.insert(container.Index+len(container.Raw)-1, text)
}

// applicationSchema drops the condition that [Shown] adds, by whichever API a client sends it back.
type applicationSchema struct{ *structural.Schema }

// Conform implements [kinds.Schema].
func (s applicationSchema) Conform(object *kinds.Object) ([]string, error) {
	isShownOnly := func(condition document.Value) bool {
		tree, _ := condition.(document.Tree)

		return tree["type"] == NoAgentCondition
	}

	status, _ := object.Content["status"].(document.Tree)

	if conditions, _ := status["conditions"].([]document.Value); slices.ContainsFunc(conditions, isShownOnly) {
		status, conditions = maps.Clone(status), slices.DeleteFunc(slices.Clone(conditions), isShownOnly)
		object.Content["status"], status["conditions"] = status, conditions

		if len(conditions) == 0 {
			delete(status, "conditions")
		}
	}

	return s.Schema.Conform(object)
}
