package legacy

import (
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// ErrBeta is the answer to the version that came before v1.
var ErrBeta = errors.New("v1beta3 is not served: convert the object to v1 and send it to " + Prefix)

// Read turns an object that was sent in the legacy form into the modern one, in place.
func (Form) Read(kind *kinds.Kind, object *kinds.Object, change kinds.LegacyChange) error {
	switch {
	case !kind.HasLegacyPath():
		return nil
	case object.APIVersion == "v1beta3":
		return ErrBeta
	case object.APIVersion == Version:
		object.APIVersion = kind.APIVersion()
	}

	switch kind.Kind {
	case deploymentConfig:
		return readDropped(kind, object, change)
	case buildConfig:
		readTriggers(object, change.Before)
	}

	return nil
}

func readDropped(kind *kinds.Kind, object *kinds.Object, change kinds.LegacyChange) error {
	config := fields{sent: object.Content, patched: change.Patched}

	if change.Before != nil {
		before, err := document.ParseJSON(JSON(change.Before.JSON))
		if err != nil {
			return err
		}

		config.before, _ = before.Value.(document.Tree)
	}

	spec := config.child("spec")
	readPod(spec.child("template").child("spec"))

	if problem := readPercent(object, spec.child("strategy").child("rollingParams")); problem != nil {
		return apierrors.NewInvalid(kind.GroupKind(), object.Name, field.ErrorList{problem})
	}

	return nil
}

// fields are those at one place in an object, as they were sent and as they stood before. Either may be nil.
type fields struct {
	sent, before document.Tree
	patched      bool
}

func (f fields) child(name string) fields {
	f.sent, _ = f.sent[name].(document.Tree)
	f.before, _ = f.before[name].(document.Tree)

	return f
}

// olderWins settles two spellings of one setting. A client is shown both and changes the one that it knows, so
// the one that has changed counts. If both have, it is the newer.
func (f fields) olderWins(older, newer string) bool {
	isSet := func(name string) bool { return f.sent[name] != nil && f.sent[name] != "" }
	hasChanged := func(name string) bool { return !document.Equal(f.sent[name], f.before[name]) }

	if !f.patched && isSet(older) != isSet(newer) {
		return isSet(older)
	}

	return hasChanged(older) && !hasChanged(newer)
}

// rename leaves a setting under its newer name only.
func (f fields) rename(older, newer string, convert func(document.Value) document.Value) {
	if f.sent != nil && f.olderWins(older, newer) {
		f.sent[newer] = convert(f.sent[older])
	}

	delete(f.sent, older)
}

func readPod(pod fields) {
	unchanged := func(value document.Value) document.Value { return value }

	pod.rename("host", "nodeName", unchanged)
	pod.rename("serviceAccount", "serviceAccountName", unchanged)

	earlier := map[string]document.Tree{}

	for _, volume := range treesIn(pod.before["volumes"]) {
		name, _ := volume["name"].(string)
		earlier[name] = volume
	}

	for _, volume := range treesIn(pod.sent["volumes"]) {
		name, _ := volume["name"].(string)
		fields{volume, earlier[name], pod.patched}.rename("metadata", "downwardAPI", downwardVolume)
	}
}

// downwardVolume passes on what has the wrong shape, for the schema to refuse.
func downwardVolume(metadata document.Value) document.Value {
	source, _ := metadata.(document.Tree)

	for _, file := range treesIn(source["items"]) {
		if name, ok := file["name"]; ok {
			file["path"] = name
			delete(file, "name")
		}
	}

	return metadata
}

func treesIn(list document.Value) (trees []document.Tree) {
	items, _ := list.([]document.Value)

	for _, item := range items {
		if tree, ok := item.(document.Tree); ok {
			trees = append(trees, tree)
		}
	}

	return trees
}

func readPercent(object *kinds.Object, rolling fields) *field.Error {
	const name = "updatePercent"

	defer delete(rolling.sent, name)
	delete(object.Annotations, percentAnnotation)

	percent, isWhole := rolling.sent[name].(int64)
	if sent := rolling.sent[name]; sent != nil && (!isWhole || percent == 0 || percent < -100 || percent > 100) {
		return field.Invalid(field.NewPath("spec", "strategy", "rollingParams", name), sent,
			"must be a whole number between -100 and 100, and not 0")
	}

	// What an earlier percentage has set goes with it.
	if was, ok := rolling.before[name].(int64); ok && was != percent && (isWhole || rolling.patched) {
		if successor, value := successorOf(was); rolling.sent[successor] == value {
			delete(rolling.sent, successor)
			delete(rolling.before, successor)
		}
	}

	if !isWhole {
		return nil
	}

	successor, value := successorOf(percent)
	if rolling.olderWins(name, successor) {
		rolling.sent[successor] = value
	}

	if rolling.sent[successor] == value {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, percentAnnotation, strconv.FormatInt(percent, 10))
	}

	return nil
}

// Merging has a strategic merge patch treat a metadata volume as its successor.
func (Form) Merging(modern strategicpatch.LookupPatchMeta) strategicpatch.LookupPatchMeta {
	return merging{modern}
}

type merging struct{ strategicpatch.LookupPatchMeta }

// LookupPatchMetadataForStruct implements [strategicpatch.LookupPatchMeta].
func (m merging) LookupPatchMetadataForStruct(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, meta, err := m.LookupPatchMeta.LookupPatchMetadataForStruct(key)
	if err != nil && key == "metadata" {
		inner, meta, err = m.LookupPatchMeta.LookupPatchMetadataForStruct("downwardAPI")
	}

	return merging{inner}, meta, err
}

// LookupPatchMetadataForSlice implements [strategicpatch.LookupPatchMeta].
func (m merging) LookupPatchMetadataForSlice(key string) (strategicpatch.LookupPatchMeta, strategicpatch.PatchMeta, error) {
	inner, meta, err := m.LookupPatchMeta.LookupPatchMetadataForSlice(key)

	return merging{inner}, meta, err
}
