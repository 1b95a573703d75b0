package argocd

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// What Argo CD's policies can speak of. The answer about anything that decklog does not have is no.
var (
	policyResources = []string{
		"clusters", "projects", "applications", "applicationsets", "repositories", "write-repositories", "certificates",
		"accounts", "gpgkeys", "logs", "exec", "extensions",
	}
	policyActions = []string{"get", "create", "update", "delete", "sync", "rollback", "override", "action", "invoke"}
	plainActions  = policyActions[:4]
)

func canI(call *pipeline.Call, request *message.CanIRequest) (message.JSON[message.CanIResponse], error) {
	switch {
	case !slices.Contains(policyActions, request.Action):
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%v does not contain %.100s", policyActions, request.Action))
	case !slices.Contains(policyResources, request.Resource):
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%v does not contain %.100s", policyResources, request.Resource))
	case may(call, request.Resource, request.Action, request.Subresource):
		return message.Encode(&message.CanIResponse{Value: "yes"})
	default:
		return message.Encode(&message.CanIResponse{Value: "no"})
	}
}

func may(call *pipeline.Call, resource, action, object string) bool {
	reader := call.Reader()

	if resource == "applications" {
		return mayOnApplication(reader, action, object)
	}

	if !slices.Contains(plainActions, action) {
		return false
	}

	switch resource {
	case "logs":
		key, project := applicationNamed(object)

		return action == "get" && mayOnApplication(reader, action, object) &&
			argocd.ReadLogs.Authorize(reader, key, project) == nil
	case "projects":
		return argocd.AuthorizeProject(reader, action, projectKey(call, object)) == nil
	case "clusters":
		return mayInStore(reader, clusters(call), action, object)
	case "repositories":
		return mayInStore(reader, repositories(call), action, object)
	case "write-repositories":
		return mayInStore(reader, storeOf(call, argocd.WriteRepositorySecret), action, object)
	case "accounts":
		return action == "get" && maySeeAccount(call, object) ||
			action == "update" && oauth.AuthorizePassword(reader, object) == nil
	default:
		return false
	}
}

func mayOnApplication(reader kinds.Reader, action, object string) bool {
	switch action {
	case "action", "invoke":
		return false
	case "rollback":
		action = argocd.SyncVerb
	}

	key, project := applicationNamed(object)

	return argocd.Authorize(reader, action, key, project) == nil
}

// applicationNamed takes PROJECT/NAME or PROJECT/NAMESPACE/NAME. A star for the namespace asks about all of them.
func applicationNamed(object string) (key events.Key, project string) {
	key = events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace}

	project, name, _ := strings.Cut(object, "/")
	if key.Name = name; strings.Contains(name, "/") {
		key.Namespace, key.Name, _ = strings.Cut(name, "/")
	}

	return key, project
}
