package job

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// maxEnv is half of what Linux passes to a program by default.
const maxEnv = 1 << 20

var (
	// variable is $(NAME), or $$, which is how to write a dollar before a bracket.
	variable = regexp.MustCompile(`\$\$|\$\([^()]+\)`)
	// subscript is a path such as metadata.labels['app'].
	subscript = regexp.MustCompile(`^metadata\.(labels|annotations)\['(.+)'\]$`)
)

func envOf(build *buildv1.Build) []corev1.EnvVar {
	switch strategy := &build.Spec.Strategy; {
	case strategy.DockerStrategy != nil:
		return strategy.DockerStrategy.Env
	case strategy.SourceStrategy != nil:
		return strategy.SourceStrategy.Env
	case strategy.CustomStrategy != nil:
		return strategy.CustomStrategy.Env
	default:
		return nil
	}
}

// resolveEnv returns NAME=value for each variable, by the rules for a pod's.
func (in *Input) resolveEnv(variables []corev1.EnvVar) (pairs []string, _ error) {
	known, size := map[string]string{}, 0

	for _, wanted := range variables {
		value := variable.ReplaceAllStringFunc(wanted.Value, func(text string) string {
			if text == "$$" {
				return "$"
			} else if earlier, found := known[text[2:len(text)-1]]; found && size <= maxEnv {
				size += len(earlier)

				return earlier
			}

			return text
		})

		var (
			isSet = true
			err   error
		)

		if wanted.ValueFrom != nil {
			value, isSet, err = in.valueFrom(wanted.ValueFrom)
		}

		if size += len(value); size > maxEnv {
			err = fmt.Errorf("with it the variables are longer than %d bytes", maxEnv)
		}

		if err != nil {
			return nil, failed(buildv1.StatusReasonUnresolvableEnvironmentVariable, "The variable "+wanted.Name, err)
		}

		if isSet {
			known[wanted.Name], pairs = value, append(pairs, wanted.Name+"="+value)
		}
	}

	return overlay(pairs), nil
}

func (in *Input) valueFrom(from *corev1.EnvVarSource) (value string, isSet bool, err error) {
	switch secret, configMap := from.SecretKeyRef, from.ConfigMapKeyRef; {
	case secret != nil:
		content, found := ptr.Deref(in.Secrets[secret.Name], corev1.Secret{}).Data[secret.Key]
		if !found && !ptr.Deref(secret.Optional, false) {
			err = fmt.Errorf("there is no Secret %q with the key %q", secret.Name, secret.Key)
		}

		return string(content), found, err
	case configMap != nil:
		text, found := ptr.Deref(in.ConfigMaps[configMap.Name], corev1.ConfigMap{}).Data[configMap.Key]
		if !found && !ptr.Deref(configMap.Optional, false) {
			err = fmt.Errorf("there is no ConfigMap %q with the key %q", configMap.Name, configMap.Key)
		}

		return text, found, err
	case from.FieldRef != nil:
		value, err = fieldOf(in.Build, from.FieldRef.FieldPath)

		return value, true, err
	default:
		return "", false, errors.New("valueFrom takes only secretKeyRef, configMapKeyRef and fieldRef")
	}
}

func fieldOf(build *buildv1.Build, path string) (string, error) {
	switch parts := subscript.FindStringSubmatch(path); {
	case path == "metadata.name":
		return build.Name, nil
	case path == "metadata.namespace":
		return build.Namespace, nil
	case path == "metadata.uid":
		return string(build.UID), nil
	case parts != nil && parts[1] == "labels":
		return build.Labels[parts[2]], nil
	case parts != nil:
		return build.Annotations[parts[2]], nil
	default:
		return "", fmt.Errorf("the field %q is not the name, namespace or uid, a label or an annotation", path)
	}
}

// overlay joins lists of NAME=value. A name keeps its first place and its last value.
func overlay(lists ...[]string) (joined []string) {
	places := map[string]int{}

	for _, pair := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(pair, "=")

		if place, found := places[name]; found {
			joined[place] = pair
		} else {
			places[name], joined = len(joined), append(joined, pair)
		}
	}

	return joined
}

// pairsOf returns NAME=value, in order, for the values that are not empty.
func pairsOf(values map[string]string) (pairs []string) {
	for name, value := range values {
		if value != "" {
			pairs = append(pairs, name+"="+value)
		}
	}

	slices.Sort(pairs)

	return pairs
}
