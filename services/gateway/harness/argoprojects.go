package harness

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func serveArgoProjects(s *server) {
	const path = agentPath + "/projects"

	serve(s, path, entities[harness.ArgoProject, jsontext.Value]{
		collection: harness.ArgoProjects, read: readArgoProject, show: showArgoProject,
	}, nothing)

	s.route("GET "+path, func(call *pipeline.Call) error {
		listed, err := harness.ArgoProjects.List(call.Reader(), addressOf(call))
		if err != nil {
			return err
		}

		items := make([]jsontext.Value, len(listed))
		for i, entity := range listed {
			items[i] = showArgoProject(entity)
		}

		return send(call, map[string][]jsontext.Value{"items": items})
	})
}

func readArgoProject(call *pipeline.Call) (*harness.Request[harness.ArgoProject], error) {
	sent, err := readBody[struct {
		Project jsontext.Value `json:"project"`
		Upsert  bool           `json:"upsert"`
	}](call)
	if err != nil {
		return nil, err
	}

	if sent.Project.Kind() != '{' {
		return nil, apierrors.NewBadRequest("the body must have a project")
	}

	request := &harness.Request[harness.ArgoProject]{Address: addressOf(call), Force: sent.Upsert}

	project, err := wire.Of[message.Project]().FromHarness(sent.Project)
	if err == nil {
		err = json.Unmarshal(project, &request.Body)
	}

	if err != nil {
		return nil, apierrors.NewBadRequest("cannot read the project: " + err.Error())
	}

	return request, nil
}

func showArgoProject(entity harness.Entity[harness.ArgoProject]) jsontext.Value {
	encoded, _ := document.Encode(&entity.Body) // it was stored as JSON

	return wire.Of[message.Project]().AppendHarness(nil, encoded)
}
