package build

import (
	"cmp"
	"fmt"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	settings "github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	secrets    = "secrets"
	configMaps = "configmaps"

	// maxSupplyBytes bounds the Secrets and ConfigMaps of one build, as they are stored.
	maxSupplyBytes = 32 << 20
)

// Supplies is all of the state that a builder is shown for a build that it holds.
type Supplies struct {
	// Build has a pull spec for each input, and the output's as it is now.
	Build *buildv1.Build `json:"build,omitzero"`
	// Secrets has those that the build names, and the registry logins of its service account.
	Secrets    map[string]*corev1.Secret    `json:"secrets,omitzero"`
	ConfigMaps map[string]*corev1.ConfigMap `json:"configMaps,omitzero"`
	// Logins names the latter, in the account's order.
	Logins []string `json:"logins,omitzero"`
	// Registry is the names of the installation's registry, and Open the parts of it that the build may use.
	Registry []string `json:"registry,omitzero"`
	Open     []string `json:"open,omitzero"`
	// Lack, if it is set, is why the build cannot run. Nothing else is, then.
	Lack *Lack `json:"lack,omitzero"`
}

// Lack is something that a build needs, and cannot have.
type Lack struct {
	Reason  buildv1.StatusReason `json:"reason"`
	Message string               `json:"message"`
}

// SuppliesOf gathers them. The caller has checked who holds the build.
func SuppliesOf(view kinds.View, record *kinds.Record) *Supplies {
	build := typed.Read[buildv1.Build](record)
	build.ManagedFields = nil
	supplies := &Supplies{Build: build, Secrets: map[string]*corev1.Secret{}, ConfigMaps: map[string]*corev1.ConfigMap{}}

	if lack := cmp.Or(pinImages(view, build), supplies.addNamed(view)); lack != nil {
		return &Supplies{Lack: lack}
	}

	open, err := openRepositories(view, build)
	if err != nil {
		return &Supplies{Lack: &Lack{buildv1.StatusReasonPullBuilderImageFailed, err.Error()}}
	}

	supplies.Registry, supplies.Open = settings.RegistryNames(view), open
	supplies.addLogins(view)

	return supplies
}

func pinImages(view kinds.View, build *buildv1.Build) *Lack {
	for _, input := range inputsOf(&build.Spec.CommonSpec) {
		pullSpec, err := image.Follow(view, &build.ObjectMeta, *input)
		if err != nil {
			return &Lack{buildv1.StatusReasonInvalidImageReference, err.Error()}
		}

		*input = corev1.ObjectReference{Kind: image.DockerImage, Name: pullSpec}
	}

	build.Status.OutputDockerImageReference = destination(view, build.Namespace, build.Spec.Output.To)

	if err := checkOutput(view, build); err != nil {
		return &Lack{buildv1.StatusReasonInvalidOutputReference, err.Error()}
	}

	return nil
}

func (s *Supplies) addNamed(view kinds.View) *Lack {
	sizes := map[events.Key]int{}
	total := 0

	for _, named := range usesOf(&s.Build.Spec.CommonSpec) {
		key := events.Key{Resource: named.resource, Namespace: s.Build.Namespace, Name: named.name}

		switch record := view.Get(key); {
		case sizes[key] > 0, record == nil && named.optional:
		case record == nil:
			return &Lack{
				cmp.Or(named.whenMissing, ReasonMissingInput),
				fmt.Sprintf("The build needs %s/%s, which is not in the project.", key.Resource, key.Name),
			}
		case total+len(record.JSON) > maxSupplyBytes:
			return &Lack{ReasonMissingInput, fmt.Sprintf("A build's Secrets and ConfigMaps may take %d bytes.", maxSupplyBytes)}
		default:
			sizes[key], total = len(record.JSON), total+len(record.JSON)
			s.add(record)
		}
	}

	return nil
}

// add leaves out the annotations, in which a client may have kept a copy of earlier values.
func (s *Supplies) add(record *kinds.Record) {
	named := metav1.ObjectMeta{Namespace: record.Key.Namespace, Name: record.Key.Name}

	if record.Key.Resource == secrets {
		s.Secrets[named.Name] = typed.Read[corev1.Secret](record)
		s.Secrets[named.Name].ObjectMeta = named
	} else {
		s.ConfigMaps[named.Name] = typed.Read[corev1.ConfigMap](record)
		s.ConfigMaps[named.Name].ObjectMeta = named
	}
}

// addLogins takes only the logins out of the service account's Secrets, since nobody was asked for a right to those.
func (s *Supplies) addLogins(view kinds.View) {
	for _, record := range linkedSecrets(view, s.Build.Namespace, accountNameOf(&s.Build.Spec.CommonSpec)) {
		name := record.Key.Name
		if len(registriesIn(record)) == 0 || slices.Contains(s.Logins, name) {
			continue
		}

		if s.Logins = append(s.Logins, name); s.Secrets[name] != nil {
			continue
		}

		s.add(record)

		for key := range s.Secrets[name].Data {
			if key != corev1.DockerConfigKey && key != corev1.DockerConfigJsonKey {
				delete(s.Secrets[name].Data, key)
			}
		}
	}
}

// use is a spec's reference to a Secret or a ConfigMap of its project.
type use struct {
	resource, name string
	optional       bool
	// isExposed means that the build's own steps can read it.
	isExposed   bool
	whenMissing buildv1.StatusReason
}

func usesOf(spec *buildv1.CommonSpec) []use {
	uses := credentialsOf(spec)
	expose := func(resource, name string, optional *bool) {
		uses = append(uses, use{resource: resource, name: name, optional: ptr.Deref(optional, false), isExposed: true})
	}

	for _, copied := range spec.Source.Secrets {
		expose(secrets, copied.Secret.Name, nil)
	}

	for _, copied := range spec.Source.ConfigMaps {
		expose(configMaps, copied.ConfigMap.Name, nil)
	}

	for _, mounted := range ptr.Deref(spec.Strategy.CustomStrategy, buildv1.CustomBuildStrategy{}).Secrets {
		expose(secrets, mounted.SecretSource.Name, nil)
	}

	docker := ptr.Deref(spec.Strategy.DockerStrategy, buildv1.DockerBuildStrategy{})
	source := ptr.Deref(spec.Strategy.SourceStrategy, buildv1.SourceBuildStrategy{})

	for _, volume := range slices.Concat(docker.Volumes, source.Volumes) {
		if from := volume.Source.Secret; from != nil {
			expose(secrets, from.SecretName, from.Optional)
		}

		if from := volume.Source.ConfigMap; from != nil {
			expose(configMaps, from.Name, from.Optional)
		}
	}

	for _, variable := range slices.Concat(docker.BuildArgs, ptr.Deref(strategyOf(spec).env, nil)) {
		from := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})

		if key := from.SecretKeyRef; key != nil {
			expose(secrets, key.Name, key.Optional)
		}

		if key := from.ConfigMapKeyRef; key != nil {
			expose(configMaps, key.Name, key.Optional)
		}
	}

	return uses
}

// credentialsOf returns what the builder itself logs in with. Only a Custom build is handed those.
func credentialsOf(spec *buildv1.CommonSpec) (uses []use) {
	add := func(named *corev1.LocalObjectReference, whenMissing buildv1.StatusReason) {
		if named != nil {
			uses = append(uses, use{
				resource: secrets, name: named.Name, whenMissing: whenMissing,
				isExposed: spec.Strategy.CustomStrategy != nil,
			})
		}
	}

	add(spec.Source.SourceSecret, "")
	add(spec.Output.PushSecret, buildv1.StatusReasonMissingPushSecret)
	add(ptr.Deref(strategyOf(spec).pullSecret, nil), "")

	for _, input := range spec.Source.Images {
		add(input.PullSecret, "")
	}

	return uses
}
