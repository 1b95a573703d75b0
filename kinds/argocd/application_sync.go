package argocd

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
)

// ErrOtherSpec refuses a sync that was meant for an earlier version of an application.
var ErrOtherSpec = refuse.With(http.StatusConflict, metav1.StatusReasonConflict,
	"the application's spec has changed since it was read, so no sync was asked for")

// checkBase holds a sync to the spec that it was asked for, if it names one.
func (c *applicationCommand) checkBase() error {
	if c.Base == nil {
		return nil
	}

	base, err := c.kind.Decode(&kinds.Record{JSON: c.Base.Bytes()})
	if err == nil && (base.UID != c.live.UID || !sameSpec(base, c.live)) {
		return ErrOtherSpec
	}

	return err
}

func (c *applicationCommand) sync() error {
	var request message.ApplicationSyncRequest

	application, project, err := c.readyToSync(&request)
	if err != nil {
		return err
	}

	if err := c.checkBase(); err != nil {
		return err
	}

	spec := &application.Spec
	policy := cmp.Or(spec.SyncPolicy, &message.SyncPolicy{})
	pinned := IsAutomated(spec) && !request.DryRun

	if len(request.Manifests) > 0 && pinned {
		return FailedPrecondition("cannot use local sync when Automatic Sync Policy is enabled unless for dry run")
	}

	if len(request.Manifests) > 0 && RequiresSignatures(project, SourcesOf(spec)) {
		return FailedPrecondition("Cannot use local manifests when source integrity is enforced")
	}

	revisions, err := revisionsOf(&request, spec, pinned)
	if err != nil {
		return err
	}

	for i, source := range SourcesOf(spec) {
		revisions[i] = c.resolved(&source, revisions[i])
	}

	sync := &message.SyncOperation{
		Prune: request.Prune, DryRun: request.DryRun, SyncStrategy: request.Strategy, Resources: request.Resources,
		Manifests: request.Manifests, SyncOptions: policy.SyncOptions,
	}

	if HasSources(spec) {
		sync.Sources, sync.Revisions = spec.Sources, revisions
	} else {
		sync.Source, sync.Revision = &SourcesOf(spec)[0], revisions[0]
	}

	if request.SyncOptions != nil {
		sync.SyncOptions = request.SyncOptions.Items
	}

	retry := cmp.Or(request.RetryStrategy, policy.Retry, &message.Retry{})

	return c.request(message.Operation{Sync: sync, Info: request.Infos, Retry: *retry}, SyncRequested)
}

func (c *applicationCommand) rollback() error {
	var request message.ApplicationRollbackRequest

	application, _, err := c.readyToSync(&request)

	switch {
	case err != nil:
		return err
	case request.ID == nil:
		return apierrors.NewBadRequest("a rollback needs the id of an entry in the application's history")
	case IsAutomated(&application.Spec):
		return FailedPrecondition("rollback cannot be initiated when auto-sync is enabled")
	}

	history := application.Status.History
	if c.Recalled != nil {
		history = append(history, *c.Recalled)
	}

	index := slices.IndexFunc(history, func(past message.Deployment) bool { return past.ID == *request.ID })
	if index < 0 {
		return apierrors.NewBadRequest(fmt.Sprintf(
			"application %s/%s does not have deployment with id %d", c.live.Namespace, c.live.Name, *request.ID))
	}

	past := history[index]
	sync := &message.SyncOperation{
		Revision: past.Revision, Revisions: past.Revisions, Sources: past.Sources, Prune: request.Prune, DryRun: request.DryRun,
		SyncStrategy: &message.SyncStrategy{Apply: &message.ApplyStrategy{}},
		SyncOptions:  cmp.Or(application.Spec.SyncPolicy, &message.SyncPolicy{}).SyncOptions,
	}

	if past.Source.RepoURL != "" {
		sync.Source = &past.Source
	} else if len(past.Sources) == 0 {
		return FailedPrecondition(fmt.Sprintf("deployment %d records no source: sync to its revision instead", past.ID))
	}

	return c.request(message.Operation{Sync: sync}, RollbackRequested)
}

// readyToSync reads the payload, and returns the application and its project unless it cannot be synced just now.
func (c *applicationCommand) readyToSync(request any) (*message.Application, *message.Project, error) {
	// The reply shows the application.
	if err := Reach(c, "get", c.record.Key, "", c.record); err != nil {
		return nil, nil, err
	}

	if err := json.Unmarshal(c.Command().Payload, request); err != nil {
		return nil, nil, apierrors.NewBadRequest("cannot read the request: " + err.Error())
	}

	application, err := ApplicationOf(c.record)
	if err != nil {
		return nil, nil, err
	}

	project, err := ProjectFor(c, c.live.Namespace, ProjectNameOf(c.record))
	if err != nil {
		return nil, nil, err
	}

	if _, _, open := Windows(project, application, c.Now()); !open {
		return nil, nil, refuse.Forbiddenf("cannot sync: blocked by sync window")
	}

	if c.record.Deleting {
		return nil, nil, FailedPrecondition("application is deleting")
	}

	return application, project, nil
}

// IsAutomated reports whether the agent syncs an application without being asked.
func IsAutomated(spec *message.ApplicationSpec) bool {
	if spec.SyncPolicy == nil || spec.SyncPolicy.Automated == nil {
		return false
	}

	return *cmp.Or(spec.SyncPolicy.Automated.Enabled, new(true))
}

// HasSyncOption reports whether an application's policy lists an option, such as "ServerSideApply=true".
func HasSyncOption(spec *message.ApplicationSpec, option string) bool {
	return spec.SyncPolicy != nil && slices.Contains(spec.SyncPolicy.SyncOptions, option)
}

// request writes an operation, and takes away the state of the last. [guardOperation] asks for the right to override.
func (c *applicationCommand) request(operation message.Operation, intent events.Type) (err error) {
	if c.live.Content["operation"] != nil {
		return FailedPrecondition("another operation is already in progress")
	}

	operation.InitiatedBy.Username = c.Subject().Name

	updated := withOperationState(c.live, nil)
	if updated.Content["operation"], err = document.TreeOf(&operation); err != nil {
		return err
	}

	return c.Update(c.kind, updated, c.live, intent)
}

func (c *applicationCommand) terminate() error {
	operation := c.live.Content["operation"]

	switch {
	case operation == nil:
		return apierrors.NewBadRequest("Unable to terminate operation. No operation is in progress")
	case isRunning(c.live):
		return c.Update(c.kind, withOperationState(c.live, document.Tree{"phase": PhaseTerminating}), c.live, TerminationRequested)
	}

	// No agent has begun, so there is none to wait for. One that tries to now finds its version out of date.
	now := c.Now().Format(time.RFC3339)
	withdrawn := withOperationState(withOperationState(c.live, nil), document.Tree{
		"operation": operation, "phase": PhaseFailed, "message": "Operation terminated", "startedAt": now, "finishedAt": now,
	})
	delete(withdrawn.Content, "operation")

	return c.Update(c.kind, withdrawn, c.live, SyncWithdrawn)
}
