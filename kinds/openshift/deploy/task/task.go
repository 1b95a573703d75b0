// Package task is what a rollout and the agent tell each other, beyond replicas and status, in the annotations of a
// ReplicationController. A task is a pod that runs to an end: a hook, or the Custom strategy's deployer.
//
//	annotation              written by   with              read with
//	decklog/task            the rollout  [Ask], [Dismiss]  [Wanted]
//	decklog/scaled-by       the rollout  [Lend]            [IsLent]
//	decklog/task-progress   the agent    [Record]          [ProgressOf]
//	decklog/terminating     the agent    [RecordLeaving]   [Leaving]
//
// A project's members can write these too, so a task's pod deserves no more trust than a pod template.
package task

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// AnnotationPrefix begins the annotations in which a rollout is kept. A cluster has no use for them.
const AnnotationPrefix = "decklog/"

const (
	requestAnnotation  = AnnotationPrefix + "task"
	progressAnnotation = AnnotationPrefix + "task-progress"
	lentAnnotation     = AnnotationPrefix + "scaled-by"
	leavingAnnotation  = AnnotationPrefix + "terminating"

	maxMessageBytes = 500
)

// Role says what a task is for. Its values are those of OpenShift's label for it.
type Role string

// The three hooks, and the pod of the Custom strategy.
const (
	Pre    Role = "hook-pre"
	Mid    Role = "hook-mid"
	Post   Role = "hook-post"
	Deploy Role = "deploy"
)

// Task is a pod to run once.
type Task struct {
	// Name is unique to the attempt, and is the pod's.
	Name string
	// Pod has one container, and no namespace.
	Pod corev1.Pod
	// Scales names the ReplicationControllers that the pod may scale in its cluster: see [Task.Access].
	Scales []string
}

// Progress is how far a task has come. Its phase is empty until the agent has made the pod.
type Progress struct {
	Phase   corev1.PodPhase `json:"phase"`
	Message string          `json:"message,omitempty"`
}

// Ended reports whether the task has succeeded or failed.
func (p Progress) Ended() bool { return p.Phase == corev1.PodSucceeded || p.Phase == corev1.PodFailed }

// Request asks for a task. The pod follows from the role, and from the config that the controller was made from.
type Request struct {
	Role Role `json:"role"`
	// Attempt counts from 1, and is never used twice for one role of one controller.
	Attempt int      `json:"attempt"`
	Scales  []string `json:"scales,omitempty"`
}

// Name returns that of the task on a controller.
func (r Request) Name(controller string) string {
	if r.Attempt <= 1 {
		return fmt.Sprintf("%s-%s", controller, r.Role)
	}

	return fmt.Sprintf("%s-%s-%d", controller, r.Role, r.Attempt)
}

type report struct {
	Progress

	Name string `json:"name"`
}

// LogArtifact names the artifact of the controller that holds a task's output, from offset 0. The agent uploads the
// end of it before it records that the task has ended.
func LogArtifact(name string) string { return kinds.LogArtifact + kinds.PartSeparator + name }

// Ask has the agent run a task in place of any other.
func Ask(rc *corev1.ReplicationController, request Request) {
	Dismiss(rc)
	annotate(rc, requestAnnotation, request)
}

// Dismiss leaves no task wanted.
func Dismiss(rc *corev1.ReplicationController) {
	delete(rc.Annotations, requestAnnotation)
	delete(rc.Annotations, progressAnnotation)
}

// Asked returns the request that stands, if one does.
func Asked(rc *corev1.ReplicationController) (request Request, ok bool) {
	err := json.Unmarshal([]byte(rc.Annotations[requestAnnotation]), &request)

	return request, err == nil
}

// Wanted returns what must run now. The agent makes each pod once, and deletes those that are no longer wanted.
func Wanted(rc *corev1.ReplicationController) ([]Task, error) {
	request, asked := Asked(rc)
	if !asked {
		return nil, nil
	}

	var config appsv1.DeploymentConfig
	if json.Unmarshal([]byte(rc.Annotations[appsv1.DeploymentEncodedConfigAnnotation]), &config) != nil {
		return nil, errors.New("the replication controller does not say which config it was made from")
	}

	wanted, err := describe(rc, &config.Spec.Strategy, request)
	if err != nil {
		return nil, err
	}

	return []Task{wanted}, nil
}

// ProgressOf returns what the agent last said of a task.
func ProgressOf(rc *corev1.ReplicationController, name string) Progress {
	var last report
	if json.Unmarshal([]byte(rc.Annotations[progressAnnotation]), &last) != nil || last.Name != name {
		return Progress{}
	}

	return last.Progress
}

// Record takes the agent's report, unless the task has ended or is no longer wanted. A pod that is refused, or that
// vanishes, has failed.
func Record(rc *corev1.ReplicationController, name string, progress Progress) {
	if request, asked := Asked(rc); !asked || request.Name(rc.Name) != name || ProgressOf(rc, name).Ended() {
		return
	}

	progress.Message = events.Clip(progress.Message, maxMessageBytes)
	annotate(rc, progressAnnotation, report{progress, name})
}

// Lend leaves a controller's scale to the named task, or takes it back if the name is empty.
func Lend(rc *corev1.ReplicationController, name string) {
	if delete(rc.Annotations, lentAnnotation); name != "" {
		metav1.SetMetaDataAnnotation(&rc.ObjectMeta, lentAnnotation, name)
	}
}

// IsLent reports whether a task scales the controller in its cluster. For that long the agent keeps the spec.replicas
// that it finds there, and goes on reporting the status.
func IsLent(rc *corev1.ReplicationController) bool { return rc.Annotations[lentAnnotation] != "" }

// RecordLeaving takes the count of a controller's pods that are terminating, which its status leaves out. It belongs
// in the same write as that status, and must be no older.
func RecordLeaving(rc *corev1.ReplicationController, pods int) {
	if delete(rc.Annotations, leavingAnnotation); pods > 0 {
		metav1.SetMetaDataAnnotation(&rc.ObjectMeta, leavingAnnotation, strconv.Itoa(pods))
	}
}

// Leaving returns how many of a controller's pods are terminating.
func Leaving(rc *corev1.ReplicationController) int {
	pods, _ := strconv.Atoi(rc.Annotations[leavingAnnotation]) // without the annotation there are none

	return max(pods, 0)
}

func annotate[T Request | report](rc *corev1.ReplicationController, name string, value T) {
	encoded, _ := json.Marshal(value) // its strings are UTF-8
	metav1.SetMetaDataAnnotation(&rc.ObjectMeta, name, string(encoded))
}
