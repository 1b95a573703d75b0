package harness

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// configured are the parts of a reply in which a member that the mock did not send would show up in the next plan.
var configured = regexp.MustCompile(`^\.app\.spec\b|\.(labels|annotations|tags)$`)

// differences lists where a reply lacks a value of the mock's, or adds to a part that is configured.
func differences(path string, want, got any) (found []string) {
	wanted, isObject := want.(object)
	sent, bothAre := got.(object)
	if !isObject || !bothAre {
		if !reflect.DeepEqual(want, got) {
			return []string{fmt.Sprintf("%s is %#v, want %#v", path, got, want)}
		}
		return nil
	}

	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		// The provider never reads it back.
		if path+"."+name != ".app.metadata.clusterName" {
			found = append(found, differences(path+"."+name, wanted[name], sent[name])...)
		}
	}
	for name, value := range sent {
		if _, expected := wanted[name]; !expected && !mayBeAdded(path, name) {
			found = append(found, fmt.Sprintf("%s.%s is %#v, and was not asked for", path, name, value))
		}
	}
	return found
}

func mayBeAdded(path, name string) bool {
	switch path + "." + name {
	case ".app.spec.project":
		return true
	case ".app.metadata.labels", ".app.metadata.annotations", ".app.metadata.finalizers",
		".repoIdentifier", ".repoIdentifiers", ".skipRepoValidation":
		return false
	default:
		return !configured.MatchString(path)
	}
}

// models are the types into which the provider's SDK decodes.
type models struct {
	Routes []struct{ Method, Path, Response string }
	Models map[string]map[string]string
	Enums  map[string][]string
}

var parameter = regexp.MustCompile(`\{[^}]+\}`)

// check fails for a value of a type that the SDK would drop, or stop at.
func (m *models) check(t *testing.T, sent request, reply object) {
	t.Helper()
	for _, route := range m.Routes {
		pattern := "^/gateway" + parameter.ReplaceAllString(route.Path, "[^/]*") + "$"
		if route.Method == sent.Method && regexp.MustCompile(pattern).MatchString(sent.Path) {
			for _, problem := range m.misfits("", route.Response, reply) {
				t.Errorf("%s %s: %s", sent.Method, sent.Path, problem)
			}
			return
		}
	}
	t.Errorf("%s %s is no route of the reference", sent.Method, sent.Path)
}

func (m *models) misfits(path, typeName string, value any) (found []string) {
	itemType, isList := strings.CutPrefix(typeName, "[]")
	entryType, isMap := strings.CutPrefix(typeName, "map[string]")
	fields, isModel := m.Models[typeName]
	items, gotList := value.([]any)
	members, gotObject := value.(object)

	switch {
	case isList && gotList:
		for i, item := range items {
			found = append(found, m.misfits(fmt.Sprint(path, ".", i), itemType, item)...)
		}
	case (isMap || isModel) && gotObject:
		for name, member := range members {
			if isMap {
				found = append(found, m.misfits(path+"."+name, entryType, member)...)
			} else if fields[name] != "" {
				found = append(found, m.misfits(path+"."+name, fields[name], member)...)
			}
		}
	case value != nil && !m.fits(typeName, value):
		found = []string{fmt.Sprintf("%s is %#v, which is no %s", path, value, typeName)}
	}
	return found
}

func (m *models) fits(typeName string, value any) bool {
	switch value := value.(type) {
	case string:
		_, notWhole := strconv.ParseInt(value, 10, 64)
		_, notTime := time.Parse(time.RFC3339, value)
		return typeName == "any" || typeName == "string" || slices.Contains(m.Enums[typeName], value) ||
			typeName == "int64-string" && notWhole == nil || typeName == "rfc3339" && notTime == nil
	case float64:
		return typeName == "any" || (typeName == "int32" || typeName == "int64") && value == math.Trunc(value)
	case bool:
		return typeName == "any" || typeName == "boolean"
	default:
		return typeName == "any"
	}
}
