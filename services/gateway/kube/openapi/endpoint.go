package openapi

import (
	"net/http"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/decklog/decklog/kinds"
)

// addDeclared describes a subresource that takes or gives something other than objects.
func (e endpoint) addDeclared(
	paths map[string]spec.PathItem, path string, scope []spec.Parameter, declared *kinds.Endpoint,
) {
	item := spec.PathItemProps{Parameters: slices.Clip(scope)}
	segments := append(make([]string, 0, 1+len(declared.Path)), path)

	for _, segment := range declared.Path {
		segments = append(segments, "{"+segment.Name+"}")
		item.Parameters = append(item.Parameters, parameter("path", segment.Name, segment.Type, segment.Description))
	}

	options := make([]spec.Parameter, 0, len(declared.Query))
	for _, option := range declared.Query {
		options = append(options, query(option.Name, option.Type, option.Description))
	}

	read := operation{verb: "get", action: "connect", name: "connectGet", query: options}
	read.replies = map[int]*spec.Schema{http.StatusOK: spec.StringProperty()}

	if item.Get = e.operation(read); item.Get != nil {
		item.Get.Produces = []string{declared.Gives}
	}

	success := http.StatusOK
	if declared.Creates {
		success = http.StatusCreated
	}

	post := operation{verb: "create", action: "connect", name: "connectPost", query: options, body: spec.StringProperty()}
	post.replies = map[int]*spec.Schema{success: new(spec.Schema).Typed("object", "")}

	if item.Post = e.operation(post); item.Post != nil {
		item.Post.Consumes = []string{declared.Takes}
	}

	paths[strings.Join(segments, "/")] = spec.PathItem{PathItemProps: item}
}
