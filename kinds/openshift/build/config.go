package build

import (
	"cmp"
	"fmt"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	defaultHistoryLimit = 5
	maxTriggers         = 100
)

var (
	triggerTypes = []buildv1.BuildTriggerType{
		buildv1.ConfigChangeBuildTriggerType, buildv1.ImageChangeBuildTriggerType, buildv1.GenericWebHookBuildTriggerType,
		buildv1.GitHubWebHookBuildTriggerType, buildv1.GitLabWebHookBuildTriggerType, buildv1.BitbucketWebHookBuildTriggerType,
	}
	respelledTriggers = map[buildv1.BuildTriggerType]buildv1.BuildTriggerType{
		"github":      buildv1.GitHubWebHookBuildTriggerType,
		"generic":     buildv1.GenericWebHookBuildTriggerType,
		"imageChange": buildv1.ImageChangeBuildTriggerType,
	}
)

func defaultConfig(config *buildv1.BuildConfig) {
	defaultSpec(&config.Spec.CommonSpec)
	typed.Fill(&config.Spec.RunPolicy, buildv1.BuildRunPolicySerial)

	for i := range config.Spec.Triggers {
		trigger := &config.Spec.Triggers[i]
		trigger.Type = cmp.Or(respelledTriggers[trigger.Type], trigger.Type)

		if trigger.Type == buildv1.ImageChangeBuildTriggerType {
			typed.Fill(&trigger.ImageChange, &buildv1.ImageChangeTrigger{})

			if from := trigger.ImageChange.From; from != nil {
				typed.Fill(&from.Kind, image.StreamTag)
			}
		}
	}
}

// prepareConfig keeps a write that leaves out the status, or has an old one, from making builds happen again.
func prepareConfig(ctx kinds.Context, config, old *buildv1.BuildConfig) field.ErrorList {
	var before *metav1.ObjectMeta

	switch command := ctx.Command(); {
	case old != nil:
		before = &old.ObjectMeta
		config.Status.LastVersion = max(config.Status.LastVersion, old.Status.LastVersion)

		if config.Status.ImageChangeTriggers == nil {
			config.Status.ImageChangeTriggers = old.Status.ImageChangeTriggers
		}
	case !command.Legacy && command.Action != events.Restore:
		typed.Fill(&config.Spec.SuccessfulBuildsHistoryLimit, new(int32(defaultHistoryLimit)))
		typed.Fill(&config.Spec.FailedBuildsHistoryLimit, new(int32(defaultHistoryLimit)))
	}

	image.KeepSponsors(ctx, &config.ObjectMeta, before, imagesOf(config))

	return nil
}

func validateConfig(config, _ *buildv1.BuildConfig) field.ErrorList {
	spec := &config.Spec

	return slices.Concat(
		validateTriggers(specPath.Child("triggers"), config),
		typed.OneOf(specPath.Child("runPolicy"), spec.RunPolicy,
			buildv1.BuildRunPolicySerial, buildv1.BuildRunPolicySerialLatestOnly, buildv1.BuildRunPolicyParallel),
		validateSpec(&spec.CommonSpec),
		typed.NonNegative(specPath.Child("successfulBuildsHistoryLimit"), ptr.Deref(spec.SuccessfulBuildsHistoryLimit, 0)),
		typed.NonNegative(specPath.Child("failedBuildsHistoryLimit"), ptr.Deref(spec.FailedBuildsHistoryLimit, 0)),
		typed.NonNegative(statusPath.Child("lastVersion"), config.Status.LastVersion),
	)
}

func validateTriggers(path *field.Path, config *buildv1.BuildConfig) field.ErrorList {
	if count := len(config.Spec.Triggers); count > maxTriggers {
		return field.ErrorList{field.TooMany(path, count, maxTriggers)}
	}

	watched := typed.Seen[string]{}

	return typed.Each(path, config.Spec.Triggers, func(path *field.Path, trigger *buildv1.BuildTriggerPolicy) field.ErrorList {
		switch trigger.Type {
		case buildv1.GenericWebHookBuildTriggerType:
			return validateWebhook(path.Child("generic"), trigger.GenericWebHook)
		case buildv1.GitHubWebHookBuildTriggerType:
			return validateWebhook(path.Child("github"), trigger.GitHubWebHook)
		case buildv1.GitLabWebHookBuildTriggerType:
			return validateWebhook(path.Child("gitlab"), trigger.GitLabWebHook)
		case buildv1.BitbucketWebHookBuildTriggerType:
			return validateWebhook(path.Child("bitbucket"), trigger.BitbucketWebHook)
		case buildv1.ImageChangeBuildTriggerType:
			return validateImageChange(path.Child("imageChange", "from"), config, trigger.ImageChange, watched)
		default:
			return typed.Required(path.Child("type"), trigger.Type)
		}
	})
}

func validateWebhook(path *field.Path, hook *buildv1.WebHookTrigger) field.ErrorList {
	switch {
	case hook == nil:
		return field.ErrorList{field.Required(path, "")}
	case hook.SecretReference != nil:
		return typed.Required(path.Child("secretReference", "name"), hook.SecretReference.Name, validation.IsDNS1123Subdomain)
	default:
		return typed.If(hook.Secret == "", field.Required(path.Child("secret"), "must have either secret or secretReference"))
	}
}

func validateImageChange(
	path *field.Path, config *buildv1.BuildConfig, trigger *buildv1.ImageChangeTrigger, watched typed.Seen[string],
) field.ErrorList {
	from := watchedBy(config, trigger)
	if from == nil {
		return field.ErrorList{field.Required(path, "the strategy has no image of its own to watch")}
	}

	return slices.Concat(
		image.ValidateReference(path, trigger.From, image.StreamTag),
		watched.Unique(path, cmp.Or(from.Namespace, config.Namespace)+"/"+from.Name),
	)
}

// warnOfConfig points out the triggers that are kept and will never fire.
func warnOfConfig(config *buildv1.BuildConfig) (warnings []string) {
	for i, trigger := range config.Spec.Triggers {
		switch watches := trigger.Type == buildv1.ImageChangeBuildTriggerType; {
		case !slices.Contains(triggerTypes, trigger.Type):
			warnings = append(warnings, fmt.Sprintf("spec.triggers[%d]: %q is no known type of trigger", i, trigger.Type))
		case watches && ptr.Deref(watchedBy(config, trigger.ImageChange), corev1.ObjectReference{}).Kind != image.StreamTag:
			warnings = append(warnings, fmt.Sprintf("spec.triggers[%d]: only an ImageStreamTag can be watched", i))
		}
	}

	return warnings
}
