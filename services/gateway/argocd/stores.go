package argocd

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func storeOf(call *pipeline.Call, of argocd.SecretType) argocd.Store {
	return argocd.Store{Namespace: installationOf(call), Type: of}
}

func repositories(call *pipeline.Call) argocd.Store { return storeOf(call, argocd.RepositorySecret) }
func clusters(call *pipeline.Call) argocd.Store     { return storeOf(call, argocd.ClusterSecret) }

// mayInStore takes ADDRESS or PROJECT/ADDRESS. What comes before the slash of a mere address names no project.
func mayInStore(reader kinds.Reader, store argocd.Store, action, object string) bool {
	project, address, _ := strings.Cut(object, "/")

	return store.Authorize(reader, action, project, address) == nil
}

// errNoPast is because the past of a Secret is guarded as that.
var errNoPast = apierrors.NewBadRequest("this is not served under /at/: read the Secrets or the AppProject there")

// ofThePresent makes a method of a function that cannot answer for an earlier moment.
func ofThePresent[Request, Reply any](
	answer func(*pipeline.Call, *Request) (Reply, error),
) func(*pipeline.Call, *Request) (message.JSON[Reply], error) {
	return func(call *pipeline.Call, request *Request) (message.JSON[Reply], error) {
		if call.Travels() {
			return nil, errNoPast
		}

		reply, err := answer(call, request)
		if err != nil {
			return nil, err
		}

		return message.Encode(&reply)
	}
}

// changeStore sends a command about a store, and returns its answer.
func changeStore[Reply, Payload any](
	call *pipeline.Call, store argocd.Store, action events.Action, payload *Payload, upsert bool,
) (message.JSON[Reply], error) {
	encoded, err := document.Encode(payload)
	if err != nil {
		return nil, err
	}

	command := events.Command{
		Action:    action,
		Target:    store.Key(),
		Options:   events.Options{Force: upsert, FieldManager: "argocd-server"},
		MediaType: document.JSON,
		Payload:   encoded,
	}

	if action == argocd.RegisterRepository || action == argocd.RegisterCluster {
		if err := TestConnection(call, store.Namespace, command); err != nil {
			return nil, err
		}
	}

	result, err := submitToInstallation(call, argocd.Registrations, command)
	if err != nil {
		return nil, err
	}

	return message.JSON[Reply]{result.Records[0].JSON}, nil
}

// listed returns a list of the present whose items, as in Argo CD, are null if there are none.
func listed[T any](call *pipeline.Call, items []T) (message.JSON[message.List[T]], error) {
	if call.Travels() {
		return nil, errNoPast
	}

	encoded := make([]message.JSON[T], len(items))

	for i := range items {
		var err error
		if encoded[i], err = message.Encode(&items[i]); err != nil {
			return nil, err
		}
	}

	return message.ListOf(metav1.ListMeta{}, encoded)
}
