package build

import (
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

const (
	maxDockerfileBytes = 60_000
	maxSourceImages    = 100
)

func validateSpec(spec *buildv1.CommonSpec) field.ErrorList {
	deadline, hook := ptr.Deref(spec.CompletionDeadlineSeconds, 1), &spec.PostCommit

	return slices.Concat(
		typed.Optional(specPath.Child("serviceAccount"), spec.ServiceAccount, validation.IsDNS1123Subdomain),
		validateSource(specPath.Child("source"), &spec.Source),
		typed.IfSet(specPath.Child("revision"), spec.Revision, validateRevision),
		validateStrategy(specPath.Child("strategy"), spec),
		validateOutput(specPath.Child("output"), &spec.Output),
		workload.ValidateResources(specPath.Child("resources"), &spec.Resources),
		typed.If(hook.Script != "" && len(hook.Command) > 0,
			field.Forbidden(specPath.Child("postCommit", "script"), "may not be set together with command")),
		typed.If(deadline < 1, field.Invalid(specPath.Child("completionDeadlineSeconds"), deadline, "must be at least 1")),
		metavalidation.ValidateLabels(spec.NodeSelector, specPath.Child("nodeSelector")),
	)
}

func validateSource(path *field.Path, source *buildv1.BuildSource) field.ErrorList {
	if len(source.Images) > maxSourceImages {
		return field.ErrorList{field.TooMany(path.Child("images"), len(source.Images), maxSourceImages)}
	}

	needs := func(sourceType buildv1.BuildSourceType, name string, isSet bool) field.ErrorList {
		return typed.If(source.Type == sourceType && !isSet,
			field.Required(path.Child(name), "the source's type is "+string(sourceType)))
	}

	return slices.Concat(
		typed.If(source.Type == "", field.Required(path, "must have one of git, binary, dockerfile and images")),
		typed.OneOf(path.Child("type"), source.Type, buildv1.BuildSourceGit, buildv1.BuildSourceDockerfile,
			buildv1.BuildSourceBinary, buildv1.BuildSourceImage, buildv1.BuildSourceNone),
		needs(buildv1.BuildSourceGit, "git", source.Git != nil),
		needs(buildv1.BuildSourceDockerfile, "dockerfile", source.Dockerfile != nil),
		needs(buildv1.BuildSourceImage, "images", len(source.Images) > 0),
		typed.If(source.Git != nil && source.Binary != nil,
			field.Forbidden(path.Child("binary"), "may not be set together with git")),
		typed.IfSet(path.Child("git"), source.Git, validateGit),
		typed.IfSet(path.Child("binary"), source.Binary,
			func(path *field.Path, binary *buildv1.BinaryBuildSource) field.ErrorList {
				return typed.Optional(path.Child("asFile"), binary.AsFile, isFileName)
			}),
		typed.If(len(ptr.Deref(source.Dockerfile, "")) > maxDockerfileBytes,
			field.TooLong(path.Child("dockerfile"), "", maxDockerfileBytes)),
		// A context directory is read from the source's root, with or without a leading slash.
		typed.Optional(path.Child("contextDir"), strings.TrimLeft(source.ContextDir, "/"), staysInside),
		typed.IfSet(path.Child("sourceSecret"), source.SourceSecret, validateLocalReference),
		typed.Each(path.Child("images"), source.Images, validateSourceImage),
		typed.Each(path.Child("secrets"), source.Secrets,
			func(path *field.Path, input *buildv1.SecretBuildSource) field.ErrorList {
				return validateCopy(path, "secret", &input.Secret, input.DestinationDir)
			}),
		typed.Each(path.Child("configMaps"), source.ConfigMaps,
			func(path *field.Path, input *buildv1.ConfigMapBuildSource) field.ErrorList {
				return validateCopy(path, "configMap", &input.ConfigMap, input.DestinationDir)
			}),
	)
}

// validateGit repeats no address, since one may hold a password.
func validateGit(path *field.Path, git *buildv1.GitBuildSource) field.ErrorList {
	proxy := func(name string, address *string) field.ErrorList {
		return typed.If(address != nil && !isAddress(*address),
			field.Invalid(path.Child(name), field.OmitValueType{}, "must be a URL, or a host and port"))
	}

	return slices.Concat(
		typed.Required(path.Child("uri"), git.URI),
		typed.If(!isAddress(git.URI),
			field.Invalid(path.Child("uri"), field.OmitValueType{}, "must be a URL, or user@host:path")),
		typed.If(!isOneArgument(git.Ref),
			field.Invalid(path.Child("ref"), git.Ref, "may not start with '-' or contain white space")),
		proxy("httpProxy", git.HTTPProxy),
		proxy("httpsProxy", git.HTTPSProxy),
	)
}

// hostAndRest matches the addresses that have no scheme: user@host:path and host:port.
var hostAndRest = regexp.MustCompile(`^(\w[\w.-]*@)?\w[\w.-]*:[^/]|^(\w[\w.-]*@)?\w[\w.-]*:/[^/]`)

func isAddress(text string) bool {
	_, err := url.Parse(text)

	return isOneArgument(text) && (err == nil || hostAndRest.MatchString(text))
}

// isOneArgument reports whether git would take text as a single value, and not as an option.
func isOneArgument(text string) bool {
	return !strings.HasPrefix(text, "-") && !strings.ContainsFunc(text, unicode.IsSpace) &&
		!strings.ContainsFunc(text, unicode.IsControl)
}

func validateSourceImage(path *field.Path, source *buildv1.ImageSource) field.ErrorList {
	return slices.Concat(
		image.ValidateReference(path.Child("from"), &source.From),
		typed.If(len(source.Paths)+len(source.As) == 0, field.Required(path.Child("paths"), "must have either paths or as")),
		typed.Each(path.Child("paths"), source.Paths, func(path *field.Path, copied *buildv1.ImageSourcePath) field.ErrorList {
			return slices.Concat(
				typed.Required(path.Child("sourcePath"), copied.SourcePath, isAbsolute),
				typed.Required(path.Child("destinationDir"), copied.DestinationDir, staysInside),
			)
		}),
		typed.IfSet(path.Child("pullSecret"), source.PullSecret, validateLocalReference),
	)
}

// validateCopy allows an absolute destination, which a Source build takes as a path in its image.
func validateCopy(path *field.Path, name string, from *corev1.LocalObjectReference, destination string) field.ErrorList {
	return slices.Concat(
		validateLocalReference(path.Child(name), from),
		typed.Optional(path.Child("destinationDir"), strings.TrimLeft(destination, "/"), staysInside),
	)
}

func validateRevision(path *field.Path, revision *buildv1.SourceRevision) field.ErrorList {
	commit := ptr.Deref(revision.Git, buildv1.GitSourceRevision{}).Commit

	return slices.Concat(
		typed.Required(path.Child("type"), revision.Type),
		typed.If(!isOneArgument(commit),
			field.Invalid(path.Child("git", "commit"), commit, "may not start with '-' or contain white space")),
	)
}

func validateOutput(path *field.Path, output *buildv1.BuildOutput) field.ErrorList {
	seen := typed.Seen[string]{}

	return slices.Concat(
		image.ValidateReference(path.Child("to"), output.To, image.StreamTag, image.DockerImage),
		typed.IfSet(path.Child("pushSecret"), output.PushSecret, validateLocalReference),
		typed.Each(path.Child("imageLabels"), output.ImageLabels,
			func(path *field.Path, label *buildv1.ImageLabel) field.ErrorList {
				return append(typed.Required(path.Child("name"), label.Name), seen.Unique(path.Child("name"), label.Name)...)
			}),
	)
}

func validateLocalReference(path *field.Path, reference *corev1.LocalObjectReference) field.ErrorList {
	return typed.Required(path.Child("name"), reference.Name, validation.IsDNS1123Subdomain)
}

func staysInside(path string) []string {
	return unless(filepath.IsLocal(path), "must be a relative path that does not lead out of its directory")
}

func isAbsolute(path string) []string {
	return unless(strings.HasPrefix(path, "/"), "must be an absolute path")
}

func isFileName(name string) []string {
	return unless(name != "." && name != ".." && !strings.ContainsAny(name, `/\`), "must be a file name, with no directory")
}

func unless(holds bool, problem string) []string {
	if holds {
		return nil
	}

	return []string{problem}
}
