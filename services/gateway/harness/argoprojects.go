package harness

import (
	"regexp"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type argoProject struct {
	Metadata argoProjectMetadata `json:"metadata"`
	Spec     jsontext.Value      `json:"spec,omitzero"`
}

type argoProjectMetadata struct {
	Name            string            `json:"name"`
	Namespace       string            `json:"namespace,omitzero"`
	UID             string            `json:"uid,omitzero"`
	ResourceVersion string            `json:"resourceVersion,omitzero"`
	Generation      int64             `json:"generation,omitzero,string"`
	Created         protoTime         `json:"creationTimestamp,omitzero"`
	Labels          map[string]string `json:"labels,omitempty"`
	Annotations     map[string]string `json:"annotations,omitempty"`
	Finalizers      []string          `json:"finalizers,omitempty"`
}

// The only integers in a project's spec are the times of its tokens, which Harness sends as strings. A quote within a
// string is escaped, so neither pattern can match there.
var (
	bareTokenTime   = regexp.MustCompile(`([{,]"(?:iat|exp)"):(\d+)`)
	quotedTokenTime = regexp.MustCompile(`([{,]\s*"(?:iat|exp)")\s*:\s*"(\d+)"`)
)

func serveArgoProjects(s *server) {
	const path = agentPath + "/projects"

	serve(s, path, entities[harness.ArgoProject, argoProject]{
		collection: harness.ArgoProjects, read: readArgoProject, show: showArgoProject,
	}, nothing)

	s.route("GET "+path, func(call *pipeline.Call) error {
		listed, err := harness.ArgoProjects.List(call.Reader(), addressOf(call))
		if err != nil {
			return err
		}

		items := make([]argoProject, len(listed))
		for i, entity := range listed {
			items[i] = showArgoProject(entity)
		}

		return send(call, map[string][]argoProject{"items": items})
	})
}

func readArgoProject(call *pipeline.Call) (*harness.Request[harness.ArgoProject], error) {
	sent, err := readBody[struct {
		Project argoProject `json:"project"`
		Upsert  bool        `json:"upsert"`
	}](call)
	if err != nil {
		return nil, err
	}

	metadata := &sent.Project.Metadata

	return &harness.Request[harness.ArgoProject]{Address: addressOf(call), Force: sent.Upsert, Body: harness.ArgoProject{
		Metadata: metav1.ObjectMeta{
			Name: metadata.Name, ResourceVersion: metadata.ResourceVersion,
			Labels: metadata.Labels, Annotations: metadata.Annotations, Finalizers: metadata.Finalizers,
		},
		Spec: quotedTokenTime.ReplaceAll(sent.Project.Spec, []byte("$1:$2")),
	}}, nil
}

func showArgoProject(entity harness.Entity[harness.ArgoProject]) argoProject {
	stored := &entity.Body.Metadata

	return argoProject{
		argoProjectMetadata{
			stored.Name, stored.Namespace, string(stored.UID), stored.ResourceVersion, stored.Generation,
			protoTimeOf(entity.Created), stored.Labels, stored.Annotations, stored.Finalizers,
		},
		bareTokenTime.ReplaceAll(entity.Body.Spec, []byte(`$1:"$2"`)),
	}
}
