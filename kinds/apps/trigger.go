package apps

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	deployments = "deployments.apps"

	// triggersAnnotation has containers follow image streams. `oc new-app` and `oc set triggers` write it.
	triggersAnnotation = "image.openshift.io/triggers"
	maxTriggers        = 100

	// imageTriggered is what the log calls a container taking its tag's new image.
	imageTriggered events.Type = "ImageTriggered"
)

var (
	triggersPath = "metadata.annotations." + gjson.Escape(triggersAnnotation)
	// imagePath names a container by its place or by its name.
	imagePath = regexp.MustCompile(
		`^spec\.template\.spec\.(containers|initContainers)\[(?:(\d{1,9})|\?\(@\.name==["']([^"']+)["']\))\]\.image$`)
)

// trigger ties a container to a tag.
type trigger struct {
	from      corev1.ObjectReference
	fieldPath string
	paused    bool
}

// triggersIn reads the annotation. One that is malformed has none: Kubernetes would store it, so it is not refused.
func triggersIn(annotation string) (triggers []trigger, _ error) {
	if annotation == "" {
		return nil, nil
	}

	if !gjson.Valid(annotation) || !gjson.Parse(annotation).IsArray() || gjson.Get(annotation, "#").Int() > maxTriggers {
		return nil, fmt.Errorf("it must be a JSON list of at most %d triggers", maxTriggers)
	}

	for i, item := range gjson.Parse(annotation).Array() {
		from := corev1.ObjectReference{
			Kind: item.Get("from.kind").Str, Namespace: item.Get("from.namespace").Str, Name: item.Get("from.name").Str,
		}
		if !strings.Contains(from.Name, ":") {
			from.Name += ":latest"
		}

		path := field.NewPath("triggers").Index(i).Child("from")
		if problems := image.ValidateReference(path, &from, image.StreamTag); len(problems) > 0 {
			return nil, problems[0]
		}

		triggers = append(triggers, trigger{from, item.Get("fieldPath").Str, item.Get("paused").Bool()})
	}

	return triggers, nil
}

func (t *trigger) containerIn(pod *corev1.PodSpec) *corev1.Container {
	parts := imagePath.FindStringSubmatch(t.fieldPath)
	if parts == nil {
		return nil
	}

	containers := pod.Containers
	if parts[1] == "initContainers" {
		containers = pod.InitContainers
	}

	i, err := strconv.Atoi(parts[2])
	if err != nil {
		i = slices.IndexFunc(containers, func(container corev1.Container) bool { return container.Name == parts[3] })
	}

	if i < 0 || i >= len(containers) {
		return nil
	}

	return &containers[i]
}

// takeImages gives each container the image that its tag has now, and returns what its writer should be told. A tag that
// has none, or is closed to the project, changes nothing. Of two triggers for one container, the first counts.
func takeImages(view kinds.View, deployment *appsv1.Deployment, triggers []trigger) (warnings []string) {
	taken := map[*corev1.Container]bool{}

	for _, trigger := range triggers {
		container := trigger.containerIn(&deployment.Spec.Template.Spec)
		if container == nil {
			warnings = append(warnings, fmt.Sprintf("%s: the fieldPath %.200q is not the image of a container",
				triggersAnnotation, trigger.fieldPath))
		}

		if container == nil || trigger.paused || taken[container] {
			continue
		}

		taken[container] = true

		switch pullSpec, err := image.Follow(view, &deployment.ObjectMeta, trigger.from); {
		case apierrors.IsForbidden(err):
			warnings = append(warnings, fmt.Sprintf("%s: container %q does not follow %s/%s, which the project may not pull",
				triggersAnnotation, container.Name, trigger.from.Namespace, trigger.from.Name))
		case err == nil:
			if strings.TrimSpace(container.Image) != "" && container.Image != pullSpec {
				warnings = append(warnings, fmt.Sprintf("container %q follows the tag %s, so its image is %q",
					container.Name, trigger.from.Name, pullSpec))
			}

			container.Image = pullSpec
		}
	}

	return warnings
}

// deploymentSchema spares the many Deployments that follow nothing the encoding that comes after a Prepare.
type deploymentSchema struct {
	kinds.Schema

	following kinds.Schema
}

// Admit looks for decklog's own annotations too, so that nobody can name a sponsor first and add the trigger later.
func (s deploymentSchema) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	if old == nil {
		warnIfAttached(ctx, object.Namespace)
	}

	for name := range object.Annotations {
		if name == triggersAnnotation || strings.HasPrefix(name, "decklog/") {
			return s.following.Admit(ctx, object, old)
		}
	}

	return s.Schema.Admit(ctx, object, old)
}

// prepareDeployment fills the images in with the write itself, so that applying a placeholder again changes nothing.
func prepareDeployment(ctx kinds.Context, deployment, old *appsv1.Deployment) field.ErrorList {
	triggers, err := triggersIn(deployment.Annotations[triggersAnnotation])

	tags := make([]*corev1.ObjectReference, len(triggers))
	for i := range triggers {
		tags[i] = &triggers[i].from
	}

	image.KeepSponsors(ctx, &deployment.ObjectMeta, &cmp.Or(old, &appsv1.Deployment{}).ObjectMeta, tags)

	if ctx.Command().Subresource != "" {
		return nil
	}

	if err != nil {
		ctx.Warn(fmt.Sprintf("%s has no effect: %v", triggersAnnotation, err))
	}

	for _, warning := range takeImages(ctx, deployment, triggers) {
		ctx.Warn(warning)
	}

	return nil
}

// followTags moves a Deployment's containers along with their tags. Nobody comes to own the image.
func followTags(tx kinds.Transaction, record *kinds.Record) error {
	triggers, _ := triggersIn(record.Get(triggersPath).Str)
	if len(triggers) == 0 {
		return nil
	}

	kind, deployment := tx.Registry().Must(deployments), typed.Read[appsv1.Deployment](record)
	before := deployment.Spec.Template.DeepCopy()

	if takeImages(tx, deployment, triggers); equality.Semantic.DeepEqual(before, &deployment.Spec.Template) {
		return nil
	}

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	return tx.Amend(kind, typed.Object(deployment), old, imageTriggered)
}

// followedStreams indexes a Deployment by the streams of its triggers.
func followedStreams(record *kinds.Record) (terms []kinds.Term) {
	triggers, _ := triggersIn(record.Get(triggersPath).Str)

	for _, trigger := range triggers {
		stream, _ := image.StreamOf(record.Key.Namespace, trigger.from)
		terms = append(terms, image.FollowerTerm(stream))
	}

	return terms
}
