package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/typed"
)

func (m podMembers) validateVolume(path *field.Path, volume *corev1.Volume) field.ErrorList {
	return slices.Concat(
		typed.Required(path.Child("name"), volume.Name, validation.IsDNS1123Label),
		m.volumes.Unique(path.Child("name"), volume.Name),
		validateUnion(path, &volume.VolumeSource, "volume"),
		validateVolumeSource(path, &volume.VolumeSource),
	)
}

func validateVolumeSource(path *field.Path, source *corev1.VolumeSource) field.ErrorList {
	switch {
	case source.HostPath != nil:
		return typed.Required(path.Child("hostPath", "path"), source.HostPath.Path, staysInside)
	case source.Secret != nil:
		return append(typed.Required(path.Child("secret", "secretName"), source.Secret.SecretName),
			validateFiles(path.Child("secret"), source.Secret.DefaultMode, source.Secret.Items)...)
	case source.ConfigMap != nil:
		return append(typed.Required(path.Child("configMap", "name"), source.ConfigMap.Name),
			validateFiles(path.Child("configMap"), source.ConfigMap.DefaultMode, source.ConfigMap.Items)...)
	case source.PersistentVolumeClaim != nil:
		return typed.Required(path.Child("persistentVolumeClaim", "claimName"), source.PersistentVolumeClaim.ClaimName)
	case source.NFS != nil:
		return append(typed.Required(path.Child("nfs", "server"), source.NFS.Server),
			typed.Required(path.Child("nfs", "path"), source.NFS.Path)...)
	case source.CSI != nil:
		return typed.Required(path.Child("csi", "driver"), source.CSI.Driver)
	case source.Ephemeral != nil:
		path, template := path.Child("ephemeral", "volumeClaimTemplate"), source.Ephemeral.VolumeClaimTemplate
		if template == nil {
			return field.ErrorList{field.Required(path, "")}
		}

		return ValidateClaim(path.Child("spec"), &template.Spec)
	default:
		return nil
	}
}

func validateFiles(path *field.Path, defaultMode *int32, files []corev1.KeyToPath) field.ErrorList {
	return slices.Concat(
		typed.Check(path.Child("defaultMode"), ptr.Deref(defaultMode, 0), isFileMode),
		typed.Each(path.Child("items"), files, func(path *field.Path, file *corev1.KeyToPath) field.ErrorList {
			return slices.Concat(
				typed.Required(path.Child("key"), file.Key),
				typed.Required(path.Child("path"), file.Path, isRelative, staysInside),
				typed.Check(path.Child("mode"), ptr.Deref(file.Mode, 0), isFileMode),
			)
		}),
	)
}

func (m podMembers) validateMounts(path *field.Path, mounts []corev1.VolumeMount) field.ErrorList {
	taken := map[string]bool{}

	return typed.Each(path, mounts, func(path *field.Path, mount *corev1.VolumeMount) field.ErrorList {
		repeated := taken[mount.MountPath]
		taken[mount.MountPath] = true

		return slices.Concat(
			typed.Required(path.Child("name"), mount.Name),
			typed.If(!m.volumes[mount.Name], field.NotFound(path.Child("name"), mount.Name)),
			typed.Required(path.Child("mountPath"), mount.MountPath),
			typed.If(repeated, field.Invalid(path.Child("mountPath"), mount.MountPath, "must be unique")),
			typed.Check(path.Child("subPath"), mount.SubPath, isRelative, staysInside),
		)
	})
}

func isFileMode(mode int32) []string {
	if mode < 0 || mode > 0o777 {
		return []string{"must be a number between 0 and 0777 (octal), both inclusive"}
	}

	return nil
}

func isRelative(file string) []string {
	if strings.HasPrefix(file, "/") {
		return []string{"must be a relative path"}
	}

	return nil
}

func staysInside(file string) []string {
	if slices.Contains(strings.Split(file, "/"), "..") {
		return []string{"must not contain '..'"}
	}

	return nil
}

// DefaultClaim fills in a claim on storage, whether it stands alone or is part of a pod template.
func DefaultClaim(claim *corev1.PersistentVolumeClaimSpec) {
	typed.Fill(&claim.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	RoundQuantities(claim.Resources.Limits, claim.Resources.Requests)
}

// ValidateClaim checks a defaulted claim on storage.
func ValidateClaim(path *field.Path, claim *corev1.PersistentVolumeClaimSpec) field.ErrorList {
	modes, storage := path.Child("accessModes"), path.Child("resources").Key(string(corev1.ResourceStorage))
	size, sized := claim.Resources.Requests[corev1.ResourceStorage]

	problems := typed.If(len(claim.AccessModes) == 0, field.Required(modes, "at least 1 access mode is required"))
	for _, mode := range claim.AccessModes {
		problems = append(problems, typed.OneOf(modes, mode,
			corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod)...)
	}

	return slices.Concat(
		problems,
		typed.If(len(claim.AccessModes) > 1 && slices.Contains(claim.AccessModes, corev1.ReadWriteOncePod),
			field.Forbidden(modes, "may not use ReadWriteOncePod with other access modes")),
		metavalidation.ValidateLabelSelector(claim.Selector, metavalidation.LabelSelectorValidationOptions{},
			path.Child("selector")),
		typed.If(!sized, field.Required(storage, "")),
		typed.If(sized && size.Sign() <= 0, field.Invalid(storage, size.String(), "must be greater than zero")),
		typed.Optional(path.Child("storageClassName"), ptr.Deref(claim.StorageClassName, ""), validation.IsDNS1123Subdomain),
		typed.OneOf(path.Child("volumeMode"), ptr.Deref(claim.VolumeMode, ""),
			corev1.PersistentVolumeBlock, corev1.PersistentVolumeFilesystem),
	)
}
