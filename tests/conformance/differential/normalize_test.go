package differential

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const asBefore = "<as before>"

// object is any JSON object, with nothing lost to a Go type.
type object = map[string]any

// normalizeReply replaces, in place, what may differ between two correct servers: uids, times,
// versions, allocated addresses and the wording of errors. Whether each is present still counts.
// before is the collection as it stood before the operation.
func normalizeReply(body object, before map[string]*unstructured.Unstructured) object {
	items, isList := body["items"].([]any)
	switch {
	case body["kind"] == "Status":
		normalizeStatus(body)
	case isList:
		metadata := child(body, "metadata")
		mask(metadata, "resourceVersion", "continue")
		if metadata["continue"] == "" {
			delete(metadata, "continue")
		}
		for _, item := range objects(items) {
			normalizeItem(item, before)
		}
	default:
		normalizeItem(body, before)
	}
	return body
}

// ownerIndex is in the causes of the later release only.
var ownerIndex = regexp.MustCompile(`(ownerReferences)\[\d+\]`)

// normalizeStatus reduces the causes to the set of their fields, since the peer is of another
// release than the libraries that word and classify decklog's.
func normalizeStatus(status object) {
	mask(status, "message")
	details := child(status, "details")
	mask(details, "uid")
	if causes := objects(details["causes"]); causes != nil {
		fields := make([]string, len(causes))
		for i, cause := range causes {
			fields[i], _ = cause["field"].(string)
			fields[i] = ownerIndex.ReplaceAllString(fields[i], "$1")
		}
		// The later release repeats a fraction in an integer field as a cause without a field.
		fields = slices.DeleteFunc(fields, func(field string) bool { return field == "<nil>" })
		slices.Sort(fields)
		details["causes"] = slices.Compact(fields)
	}
}

// normalizeItem keeps of a uid and a version whether the operation changed them, so that a write
// which should have been a no-op still shows.
func normalizeItem(item object, before map[string]*unstructured.Unstructured) object {
	metadata := child(item, "metadata")
	var earlier object
	if previous := before[fmt.Sprint(metadata["name"])]; previous != nil {
		earlier = child(previous.Object, "metadata")
	}
	for _, key := range []string{"uid", "resourceVersion"} {
		if value, present := metadata[key]; present && value == earlier[key] {
			metadata[key] = asBefore
		} else if present {
			metadata[key] = "<new>"
		}
	}
	mask(metadata, "creationTimestamp", "deletionTimestamp")

	// Managers are listed in order of time, so their order goes with it.
	if entries, present := metadata["managedFields"]; present {
		sorted := objects(entries)
		slices.SortFunc(sorted, func(a, b object) int { return strings.Compare(managerKey(a), managerKey(b)) })
		for _, entry := range sorted {
			mask(entry, "time")
		}
		metadata["managedFields"] = sorted
	}
	maskAllocations(child(item, "spec"))
	excuseTrafficPolicy(item)
	return item
}

func managerKey(entry object) string {
	return fmt.Sprintf("%v %v %v", entry["manager"], entry["operation"], entry["subresource"])
}

func maskAllocations(service object) {
	if service["clusterIP"] != "None" {
		mask(service, "clusterIP")
		addresses, _ := service["clusterIPs"].([]any)
		for i := range addresses {
			addresses[i] = "<clusterIP>"
		}
	}
	mask(service, "healthCheckNodePort")
	for _, port := range objects(service["ports"]) {
		mask(port, "nodePort")
	}
}

func mask(o object, keys ...string) {
	for _, key := range keys {
		if value := o[key]; value != nil && value != "" {
			o[key] = "<" + key + ">"
		}
	}
}

// child returns the object under a key, or nil.
func child(o object, key string) object {
	nested, _ := o[key].(object)
	return nested
}

// objects returns the objects in a JSON array, or nothing for any other value.
func objects(array any) []object {
	elements, _ := array.([]any)
	var found []object
	for _, element := range elements {
		if o, ok := element.(object); ok {
			found = append(found, o)
		}
	}
	return found
}
