package image

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/distribution/reference"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/typed"
)

// maxLoginBytes bounds the pull secrets that go with one lookup. Those beyond it, by name, are not used.
const maxLoginBytes = 2 << 20

// Lookup is what a builder is asked for an [Errand]. It holds credentials, and is never stored.
type Lookup struct {
	// Spec leaves a source without a name if it may not be imported.
	Spec imagev1.ImageStreamImportSpec `json:"spec"`
	// Secrets are the project's pull secrets.
	Secrets []*corev1.Secret `json:"secrets,omitzero"`
	// Internal are the names of the installation's registry, and Open the only repositories that may be read there.
	Internal []string `json:"internal,omitzero"`
	Open     []string `json:"open,omitzero"`
	// Insecure stands for importPolicy.insecure on every source.
	Insecure bool `json:"insecure,omitzero"`
	// OS and Architecture pick an image from a manifest list, if the stream has a preference.
	OS           string `json:"os,omitzero"`
	Architecture string `json:"architecture,omitzero"`
}

// Lookup returns the question for a builder, within the rights of whoever asked for the import.
func (e *Errand) Lookup(reader kinds.Reader) *Lookup {
	project := e.Import.Namespace
	lookup := &Lookup{
		Spec: *e.Import.Spec.DeepCopy(), Secrets: pullSecrets(reader, project), Internal: config.RegistryNames(reader),
	}

	admit := func(from *corev1.ObjectReference) {
		if refusalOf(reader, project, from.Name) != nil {
			from.Name = ""
		} else if _, isOurs := StreamAt(reader, from.Name); isOurs {
			_, path := repositoryIn(from.Name)
			lookup.Open = append(lookup.Open, path)
		}
	}

	for i := range lookup.Spec.Images {
		admit(&lookup.Spec.Images[i].From)
	}

	if lookup.Spec.Repository != nil {
		admit(&lookup.Spec.Repository.From)
	}

	stream := cmp.Or(readStream(reader, e.Stream()), emptyStream(e.Stream()))
	setting := func(name string) string { return cmp.Or(e.Import.Annotations[name], stream.Annotations[name]) }

	lookup.OS, lookup.Architecture = setting(imagev1.ImporterPreferOSAnnotation), setting(imagev1.ImporterPreferArchAnnotation)
	// oc reads this annotation itself, and lets its user overrule it.
	lookup.Insecure = e.Background && setting(imagev1.InsecureRepositoryAnnotation) == "true"

	return lookup
}

// pullSecrets returns those of a project, with nothing but their names and their logins.
func pullSecrets(view kinds.View, project string) (secrets []*corev1.Secret) {
	size := 0

	for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: "secrets", Namespace: project}}) {
		if key := loginKeyOf(record); key != "" {
			login := typed.Read[corev1.Secret](record).Data[key]
			if size += len(login); size > maxLoginBytes {
				break
			}

			secrets = append(secrets,
				&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: record.Key.Name}, Data: map[string][]byte{key: login}})
		}
	}

	return secrets
}

// IsPullSecret reports whether imports use a Secret.
func IsPullSecret(secret *kinds.Record) bool { return loginKeyOf(secret) != "" }

func loginKeyOf(secret *kinds.Record) string {
	if secret.Get("metadata.annotations."+gjson.Escape(imagev1.ExcludeImageSecretAnnotation)).Str == "true" {
		return ""
	}

	return map[corev1.SecretType]string{
		corev1.SecretTypeDockercfg: corev1.DockerConfigKey, corev1.SecretTypeDockerConfigJson: corev1.DockerConfigJsonKey,
	}[corev1.SecretType(secret.Get("type").Str)]
}

// repositoryIn returns the registry and the path that a pull spec stands for, or nothing if no registry would take it.
func repositoryIn(pullSpec string) (host, path string) {
	named, err := reference.ParseNormalizedNamed(pullSpec)
	if err != nil {
		return "", ""
	}

	return reference.Domain(named), reference.Path(named)
}

// tagIn returns the tag that a pull spec spells out, if any.
func tagIn(pullSpec string) string {
	name, _, _ := strings.Cut(pullSpec, "@")
	_, tag, _ := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")

	return tag
}

// StreamAt returns the stream whose repository a pull spec names, if that is in the installation's registry. Everything
// there counts as a project's, whether or not that exists.
func StreamAt(view kinds.View, pullSpec string) (stream corev1.ObjectReference, isOurs bool) {
	host, path := repositoryIn(pullSpec)
	project, name, _ := strings.Cut(path, "/")
	isOurs = slices.ContainsFunc(config.RegistryNames(view), func(own string) bool { return plainHost(own) == plainHost(host) })

	return corev1.ObjectReference{Kind: StreamTag, Namespace: project, Name: cmp.Or(name, project)}, isOurs
}

// plainHost drops the differences of spelling that lead to the same server.
func plainHost(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":443"), ":80")
}

// refusalOf returns why a project may not import a pull spec, or nil. The installation's registry may let anyone in, so
// another project's repository there takes the right to its stream. decklog itself has only that of the project.
func refusalOf(reader kinds.Reader, project, pullSpec string) *metav1.Status {
	refuse := func(why string) *metav1.Status {
		return &metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden,
			Message: pullSpec + ": " + why,
		}
	}

	if host, _ := repositoryIn(pullSpec); !config.AllowsImport(reader, host) {
		return refuse("the registry is not among the administrator's allowedRegistriesForImport")
	}

	stream, isOurs := StreamAt(reader, pullSpec)
	if !isOurs || isOpenTo(reader, project, stream) ||
		!reader.Subject().System && AuthorizeUse(reader, project, stream) == nil {
		return nil
	}

	return refuse(fmt.Sprintf("the project %[1]s may not pull from the project %[2]s; an admin there can allow it with "+
		"`oc policy add-role-to-group system:image-puller system:serviceaccounts:%[1]s -n %[2]s`", project, stream.Namespace))
}
