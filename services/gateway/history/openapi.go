package history

import (
	_ "embed"
	"net/http"
	"sync"

	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// DescriptionPath is under /openapi, which every user may read.
const DescriptionPath = "/openapi/history/v1"

//go:embed openapi.yaml
var descriptionYAML []byte

var description = sync.OnceValues(func() ([]byte, error) { return yaml.YAMLToJSON(descriptionYAML) })

func describe(call *pipeline.Call) error {
	if err := call.Authorize(kinds.Access{Verb: "get", Path: DescriptionPath}); err != nil {
		return err
	}

	encoded, err := description()
	if err != nil {
		return err
	}

	return pipeline.Send(call, http.StatusOK, document.JSON, encoded)
}
