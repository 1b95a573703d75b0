package carrier

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/agent/manifest"
)

// grantsAnnotation lists what the attachment had to allow for any template that a controller has had. Pods outlive an edit
// of their template, so the present one does not say what they have.
const grantsAnnotation = "decklog.io/allowed"

const (
	hostGrant    = "hostAccess"
	accountGrant = "serviceAccounts/"
	secretGrant  = "secrets/"
)

// grants returns what the attachment allows pods.
func (c *cargo) grants() (grants []string) {
	allow := &c.to.Spec.Allow
	if allow.HostAccess {
		grants = append(grants, hostGrant)
	}

	for _, name := range allow.ServiceAccounts {
		grants = append(grants, accountGrant+name)
	}

	for _, name := range allow.Secrets {
		grants = append(grants, secretGrant+name)
	}

	return grants
}

// grantsUsedBy returns those of which a template makes use.
func (c *cargo) grantsUsedBy(template *corev1.PodTemplateSpec) []string {
	used := []string{accountGrant + accountOf(&template.Spec)}
	if hostAccessOf(&template.ObjectMeta, &template.Spec) != "" {
		used = append(used, hostGrant)
	}

	for _, need := range c.needsOf(&template.Spec) {
		if need.key.Kind == secretKind {
			used = append(used, secretGrant+need.key.Name)
		}
	}

	return slices.DeleteFunc(c.grants(), func(grant string) bool { return !slices.Contains(used, grant) })
}

func grantsOf(controller *manifest.Object) []string {
	return strings.Fields(manifest.Annotation(controller, grantsAnnotation))
}

// addGrants adds to those that a controller lists.
func addGrants(controller *manifest.Object, grants []string) {
	if len(grants) == 0 {
		return
	}

	grants = slices.Concat(grants, grantsOf(controller))
	slices.Sort(grants)

	annotations := controller.GetAnnotations()
	annotations[grantsAnnotation] = strings.Join(slices.Compact(grants), " ")
	controller.SetAnnotations(annotations)
}

// isRevoked reports whether a controller may have pods that the attachment no longer allows.
func (c *cargo) isRevoked(live *manifest.Object) bool {
	return slices.ContainsFunc(grantsOf(live), func(grant string) bool { return !slices.Contains(c.grants(), grant) })
}
