package harness

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type agentReply struct {
	harness.AgentDetails

	PrefixedIdentifier string    `json:"prefixedIdentifier"`
	Level              string    `json:"scope"`
	CreatedAt          protoTime `json:"createdAt"`
	LastModifiedAt     protoTime `json:"lastModifiedAt"`
	// Namespace holds its applications.
	Namespace string      `json:"decklogNamespace"`
	Health    agentHealth `json:"health"`
}

func serveAgents(s *server) {
	serve(s, agentsPath, entities[harness.AgentDetails, agentReply]{
		collection: harness.Agents, show: showAgent, complete: connectAgents,
		read: func(call *pipeline.Call) (*harness.Request[harness.AgentDetails], error) {
			sent, err := readBody[harness.AgentDetails](call)
			if err != nil {
				return nil, err
			}

			return directoryRequest(call, harness.Agents, sent), nil
		},
	}, nothing)

	s.route("GET "+agentsPath, listAgents)
}

func showAgent(entity harness.Entity[harness.AgentDetails]) agentReply {
	return agentReply{
		entity.Body, entity.Prefixed(), levelOf(entity.Scope), protoTimeOf(entity.Created), protoTimeOf(entity.Modified),
		harness.Agents.NamespaceOf(entity.Identity), disconnected,
	}
}

func levelOf(scope harness.Scope) string {
	switch {
	case scope.Project != "":
		return "PROJECT"
	case scope.Org != "":
		return "ORG"
	default:
		return "ACCOUNT"
	}
}

// listAgents shows those of the scope itself, unless ignoreScope asks for those within it too.
func listAgents(call *pipeline.Call) error {
	fits := func(parameter, value string) bool {
		wanted := call.QueryParam(parameter)

		return wanted == "" || wanted == value || strings.HasSuffix(wanted, "_UNSET")
	}

	listed, err := searchDirectory(call, harness.Agents, showAgent, func(entity *harness.Entity[harness.AgentDetails]) bool {
		agent := &entity.Body

		return (agent.Scope == scopeOf(call) || call.QueryParam("ignoreScope") == "true") &&
			fits("identifier", agent.Identifier) &&
			fits("name", agent.Name) && fits("type", agent.Type) && fits("scope", levelOf(agent.Scope)) &&
			!slices.ContainsFunc(call.QueryParams()["tags"], func(tag string) bool {
				key, wanted, hasValue := strings.Cut(tag, ":")
				value, tagged := agent.Tags[key]

				return tag != "" && (!tagged || hasValue && value != wanted)
			})
	})
	if err != nil {
		return err
	}

	connectAgents(call, listed.Content)

	return send(call, listed)
}

type mappingReply struct {
	harness.Address
	harness.Times

	ArgoProject          string `json:"argoProjectName"`
	AutoCreateServiceEnv bool   `json:"autoCreateServiceEnv"`
}

func showMapping(entity harness.Entity[harness.Mapping]) mappingReply {
	return mappingReply{entity.Address, entity.Times, entity.Body.ArgoProject, entity.Body.AutoCreateServiceEnv}
}

func serveMappings(s *server) {
	const path = gitOpsRoot + "/api/v2/agents/:agent/appprojectsmapping"

	serve(s, path, entities[harness.Mapping, mappingReply]{
		collection: harness.Mappings, show: showMapping,
		read: func(call *pipeline.Call) (*harness.Request[harness.Mapping], error) {
			sent, err := readBody[harness.Mapping](call)
			if err != nil {
				return nil, err
			}

			address := addressOf(call)
			address.Scope = scopeIn(call, sent.Scope)

			return &harness.Request[harness.Mapping]{Address: address, Body: *sent}, nil
		},
	}, nothing)

	s.route("GET "+path, listMappings)
}

// listMappings answers with one mapping if its Argo project is named, which is how the provider imports.
func listMappings(call *pipeline.Call) error {
	listed, err := harness.Mappings.List(call.Reader(), addressOf(call))
	if err != nil {
		return err
	}

	name, all := call.QueryParam("argoProjectName"), []mappingReply{}

	for _, entity := range listed {
		if all = append(all, showMapping(entity)); entity.Body.ArgoProject == name {
			return send(call, showMapping(entity))
		}
	}

	if name != "" {
		return apierrors.NewNotFound(schema.GroupResource{Resource: "mapping of Argo project"}, name)
	}

	return send(call, map[string][]mappingReply{"appProjectMappings": all})
}
