package build

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// addNumbered stores a build as a config's next, and the config with that number taken. The right to ask for a build
// covers both writes.
func addNumbered(tx kinds.Transaction, config *buildv1.BuildConfig, build *buildv1.Build, intent events.Type) error {
	build.Name, config.Status.LastVersion = freeName(tx, config.Namespace, config.Name, config.Status.LastVersion+1)

	// oc cuts the name in the same way to find a config's builds.
	label := strings.TrimRight(config.Name[:min(len(config.Name), content.LabelValueMaxLength)], ".-")

	build.Labels = labels.Merge(build.Labels, labels.Set{
		buildv1.BuildConfigLabel: label, buildv1.BuildConfigLabelDeprecated: label,
		buildv1.BuildRunPolicyLabel: string(config.Spec.RunPolicy),
	})
	build.Annotations = labels.Merge(build.Annotations, labels.Set{
		buildv1.BuildConfigAnnotation: config.Name,
		buildv1.BuildNumberAnnotation: strconv.FormatInt(config.Status.LastVersion, 10),
	})
	build.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: config.APIVersion, Kind: config.Kind, Name: config.Name, UID: config.UID, Controller: new(true),
	}}
	build.Status.Config = &corev1.ObjectReference{Kind: config.Kind, Namespace: config.Namespace, Name: config.Name}

	configs := tx.Registry().Must(Configs)

	old, err := configs.Decode(tx.Get(configs.Key(config.Namespace, config.Name)))
	if err != nil {
		return err
	}

	return tx.AsSystem(func() error {
		// Nobody comes to own the count, or applying a manifest that has "lastVersion: 0" would be a conflict.
		if err := tx.Amend(configs, typed.Object(config), old, intent); err != nil {
			return err
		}

		return tx.Create(tx.Registry().Must(Builds), typed.Object(build))
	})
}

// freeName returns the first name of the form base-number that no build has, counting up from a number. Builds can
// outlive their config, and be made by hand.
func freeName(view kinds.View, namespace, base string, number int64) (string, int64) {
	for ; ; number++ {
		name := base + "-" + strconv.FormatInt(number, 10)

		// A base that leaves no room is cut, and told from others of that beginning by a checksum.
		if len(name) > content.DNS1123SubdomainMaxLength {
			suffix := fmt.Sprintf("-%08x-%d", crc32.ChecksumIEEE([]byte(base)), number)
			name = strings.TrimRight(base[:content.DNS1123SubdomainMaxLength-len(suffix)], ".-") + suffix
		}

		if view.Get(events.Key{Resource: Builds, Namespace: namespace, Name: name}) == nil {
			return name, number
		}
	}
}
