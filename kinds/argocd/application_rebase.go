package argocd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// editable is the part of an application that an update sets.
type editable struct {
	Metadata struct {
		Labels      map[string]string `json:"labels,omitempty"`
		Annotations map[string]string `json:"annotations,omitempty"`
		Finalizers  []string          `json:"finalizers,omitempty"`
	} `json:"metadata"`
}

func editableOf(application *kinds.Object) (document.Tree, error) {
	var part editable

	part.Metadata.Labels, part.Metadata.Annotations = application.Labels, OwnAnnotations(application)
	part.Metadata.Finalizers = application.Finalizers

	normal := application.Clone()
	normalise(normal)

	tree, err := document.TreeOf(&part)
	if err == nil {
		tree["spec"] = normal.Content["spec"]
	}

	return tree, err
}

// rebase turns an edit of an earlier version into the same edit of the live one, so that it undoes nothing that has
// happened since. It is a conflict if both have changed one field, to different values.
func (c *applicationCommand) rebase(wanted *kinds.Object) error {
	conflict := func(reason string) error {
		return apierrors.NewConflict(c.kind.GroupResource(), wanted.Name,
			fmt.Errorf("%s; get the application again, and apply your changes to that", reason))
	}

	if c.Base == nil {
		if sameIntent(wanted, c.live) {
			return nil
		}

		return conflict(fmt.Sprintf("it is not known what has changed since resourceVersion %.30s", wanted.ResourceVersion))
	}

	base, err := c.kind.Decode(&kinds.Record{JSON: c.Base.Bytes()})
	if err != nil {
		return err
	}

	var versions [3]document.Tree

	for i, version := range []*kinds.Object{base, wanted, c.live} {
		if versions[i], err = editableOf(version); err != nil {
			return err
		}
	}

	var both clashes

	merged, _ := both.merge("", versions[0], versions[1], versions[2]).(document.Tree)
	if len(both) > 0 {
		return conflict(fmt.Sprintf("%s changed after resourceVersion %s", strings.Join(both, ", "), wanted.ResourceVersion))
	}

	result, _, err := kinds.FromTree(merged)
	if err != nil {
		return err
	}

	wanted.Labels, wanted.Annotations, wanted.Finalizers = result.Labels, result.Annotations, result.Finalizers
	wanted.Content["spec"] = result.Content["spec"]

	return nil
}

// clashes are the paths of fields that two edits set to different values.
type clashes []string

// absent stands for a field that is not there, which is not the same as a null. No document holds it, since it is not UTF-8.
const absent = "\xff"

func fieldOf(tree document.Tree, name string) document.Value {
	if value, found := tree[name]; found {
		return value
	}

	return absent
}

// merge returns base with the changes of both mine and theirs. A list is one field.
func (c *clashes) merge(path string, base, mine, theirs document.Value) document.Value {
	switch {
	case document.Equal(mine, base) || document.Equal(mine, theirs):
		return theirs
	case document.Equal(theirs, base):
		return mine
	}

	myTree, iHave := mine.(document.Tree)
	theirTree, theyHave := theirs.(document.Tree)

	// To take away the last label is not to take away the place for labels, as it is with a source or a policy.
	if (!iHave || !theyHave) && path != ".metadata.labels" && path != ".metadata.annotations" {
		*c = append(*c, path[1:])

		return theirs
	}

	baseTree, _ := base.(document.Tree)
	names := slices.AppendSeq(slices.Collect(maps.Keys(myTree)), maps.Keys(theirTree))
	slices.Sort(names)

	merged := document.Tree{}

	for _, name := range slices.Compact(names) {
		value := c.merge(path+"."+name, fieldOf(baseTree, name), fieldOf(myTree, name), fieldOf(theirTree, name))
		if value != absent {
			merged[name] = value
		}
	}

	return merged
}
