package argocd

import (
	"slices"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// The phases of an operation. Failed is the cluster's or a hook's doing, and Error means that it could not be tried.
const (
	PhaseRunning     = "Running"
	PhaseTerminating = "Terminating"
	PhaseSucceeded   = "Succeeded"
	PhaseFailed      = "Failed"
	PhaseError       = "Error"
)

// IsUnderWay reports whether an agent has begun the operation that an application has.
func IsUnderWay(application *message.Application) bool {
	state := application.Status.OperationState

	return application.Operation != nil && state != nil && state.FinishedAt == nil && IsOf(state, application.Operation)
}

// IsOf reports whether a state is that of an operation.
func IsOf(state *message.OperationState, operation *message.Operation) bool {
	return equality.Semantic.DeepEqual(AsOrdered(state.Operation), AsOrdered(*operation))
}

// ManifestDigests returns those that an application's last sync names, oldest first.
func ManifestDigests(application []byte) []string {
	return kinds.Strings(gjson.GetBytes(application,
		`status.operationState.operation.info.#(name=="`+ManifestsInfo+`")#.value`))
}

// AsOrdered returns an operation without the digests that its agent notes in it. Whoever orders one cannot bring any.
func AsOrdered(operation message.Operation) message.Operation {
	if operation.Info = slices.DeleteFunc(slices.Clone(operation.Info),
		func(info message.NamedValue) bool { return info.Name == ManifestsInfo }); len(operation.Info) == 0 {
		operation.Info = nil
	}

	return operation
}

func isRunning(application *kinds.Object) bool {
	state := operationStateOf(application)

	return state != nil && state["finishedAt"] == nil
}

func operationStateOf(application *kinds.Object) document.Tree {
	status, _ := application.Content["status"].(document.Tree)
	state, _ := status["operationState"].(document.Tree)

	return state
}

// withOperationState returns a copy of an application with changes merged into that state, or with nil, without one.
func withOperationState(application *kinds.Object, changes document.Value) *kinds.Object {
	changed := application.Clone()

	if status := changed.Content["status"]; status != nil || changes != nil {
		changed.Content["status"] = document.Merge(status, document.Tree{"operationState": changes})
	}

	return changed
}
