package argocd

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func serveRoleTokens(server *rpc.Server) {
	const service, path = "project.ProjectService/", "/api/v1/projects/{project}/roles/{role}/token"

	rpc.Unary(server, service+"CreateToken", createRoleToken, "POST "+path+" *")
	rpc.Unary(server, service+"DeleteToken", deleteRoleToken, "DELETE "+path+"/{iat}")
}

func createRoleToken(call *pipeline.Call, request *message.RoleTokenCreateRequest) (newToken, error) {
	project := projectKey(call, request.Project)

	lifetime, err := lifetimeFor(call, request.ExpiresIn, argocd.AuthorizeProject(call.Reader(), "update", project) == nil)
	if err != nil {
		return nil, err
	}

	claims := newClaims(argocd.RoleSubject(request.Project, request.Role), cmp.Or(request.ID, string(uuid.NewUUID())), lifetime)
	claims.IssuedAt = unusedSecond(call.Snapshot.Get(project), request.Role, claims.IssuedAt)
	token := claims.token()

	err = submitRoleToken(call, argocd.IssueToken, project, argocd.RoleToken{
		Role: request.Role, TokenName: oauth.ObjectName(token),
		Entry: message.IssuedToken{ID: claims.ID, IssuedAt: claims.IssuedAt, Expires: claims.Expires},
	})
	if err != nil {
		return nil, err
	}

	return handOver(call, token)
}

// unusedSecond returns the latest, up to now, at which no token of a role was issued. The CLI deletes a token by that alone.
func unusedSecond(project *kinds.Record, roleName string, now int64) int64 {
	if project == nil {
		return now
	}

	used := map[int64]bool{}

	for _, role := range kinds.Parsed[message.Project](project).Spec.Roles {
		for _, entry := range role.JWTTokens {
			used[entry.IssuedAt] = used[entry.IssuedAt] || role.Name == roleName
		}
	}

	for used[now] {
		now--
	}

	return now
}

func deleteRoleToken(call *pipeline.Call, request *message.RoleTokenDeleteRequest) (message.JSON[message.Empty], error) {
	err := submitRoleToken(call, argocd.RevokeToken, projectKey(call, request.Project),
		argocd.RoleToken{Role: request.Role, Entry: message.IssuedToken{ID: request.ID, IssuedAt: request.IssuedAt}})
	if err != nil {
		return nil, err
	}

	return message.Encode(&message.Empty{})
}

func submitRoleToken(call *pipeline.Call, action events.Action, project events.Key, token argocd.RoleToken) error {
	payload, err := document.Encode(&token)
	if err != nil {
		return err
	}

	result, err := submitToInstallation(call, argocd.Projects, events.Command{
		Action: action, Target: project, MediaType: document.JSON, Payload: payload,
		Options: events.Options{FieldManager: "argocd-server"},
	})
	if err == nil && result.Repeated && action == argocd.IssueToken {
		return pipeline.ErrShownOnce
	}

	return err
}
