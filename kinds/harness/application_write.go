package harness

import (
	"cmp"
	"maps"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// maxRepositories bounds the identifiers of one application, each of which is looked up.
const maxRepositories = 1000

// write is a create, an update of any sort, or a patch. Unlike Argo CD's, it stores the spec as it is spelled and
// merges no labels, since Terraform takes any difference from what it sent for drift.
func (c *applicationCommand) write() (err error) {
	var live *kinds.Object

	if c.record != nil {
		if live, err = c.kind.Decode(c.record); err != nil {
			return err
		}
	}

	wanted, err := c.wanted(live)
	if err != nil {
		return err
	}

	if err := c.settle(wanted); err != nil {
		return err
	}

	if err := c.check(wanted, live); err != nil {
		return err
	}

	if live == nil {
		return c.create(wanted)
	}

	return c.replace(live, wanted)
}

// create is the one place where another project's application shows. So it comes after every check, and says the same
// whoever has the name and whatever state that is in.
func (c *applicationCommand) create(wanted *kinds.Object) error {
	err := c.Create(c.kind, wanted)
	if apierrors.IsAlreadyExists(err) {
		return c.taken("cannot be created: that name is not available under this agent")
	}

	return err
}

func (c *applicationCommand) taken(problem string) error {
	return duplicatef("application %q %s", c.Command().Target.Name, problem)
}

// wanted returns the part of an application that a client sets, as the step would have it, and completes c.Beside.
func (c *applicationCommand) wanted(live *kinds.Object) (sent *kinds.Object, err error) {
	reading := *c.kind
	reading.Schema = sentSchema{c.kind.Schema, c}

	switch c.Step {
	case argocd.Amend:
		sent, err = c.Patched(&reading, c.carryOver(live))
	case argocd.UpdateSpec:
		if sent, err = c.Input(&reading); err == nil {
			ksonnet := c.Beside.Ksonnet
			sent.ObjectMeta = c.carryOver(live).ObjectMeta
			c.Beside.Ksonnet = ksonnet
		}
	default:
		sent, err = c.Input(&reading)
	}

	if err != nil {
		return nil, err
	}

	wanted := c.kind.NewObject(c.agent.Namespace, sent.Name)
	wanted.ResourceVersion, wanted.Content["spec"] = sent.ResourceVersion, sent.Content["spec"]
	copyEditable(wanted, sent)

	return wanted, nil
}

func copyEditable(to, from *kinds.Object) {
	for _, field := range kinds.BookkeepingAndLabels {
		field.Copy(to, from)
	}
}

// carryOver is for a step that names no identifiers. It keeps what is beside the application, and returns that as
// Harness shows it.
func (c *applicationCommand) carryOver(live *kinds.Object) *kinds.Object {
	kept := BesideOf(c.record)
	kept.Scope, kept.References = c.scope, kept.ReferencesIn(c.scope, c.Beside.Agent)
	c.Beside = *kept

	shown := live.Clone()
	spec, _ := live.Content["spec"].(document.Tree)
	shown.Namespace, shown.Annotations = cmp.Or(kept.Namespace, live.Namespace), argocd.OwnAnnotations(live)
	shown.Content["spec"] = kept.spec(spec)

	return shown
}

// ReferencesIn returns the references as a project may see them. An application that came from another project, or by
// another API, has only its agent's.
func (b *Beside) ReferencesIn(scope Scope, agent string) References {
	if b.Scope != scope {
		return References{Agent: agent}
	}

	return b.References
}

// sentSchema reads an application as Harness's clients send it. It moves what the kind has no place for beside it.
type sentSchema struct {
	kinds.Schema

	c *applicationCommand
}

// Conform implements [kinds.Schema].
func (s sentSchema) Conform(sent *kinds.Object) ([]string, error) {
	target, beside := s.c.Command().Target, &s.c.Beside

	if beside.Namespace = ""; sent.Namespace != target.Namespace {
		beside.Namespace = sent.Namespace
	}

	sent.Name, sent.Namespace = cmp.Or(sent.Name, target.Name), target.Namespace

	if s.c.Step == argocd.Amend {
		spec, err := document.Encode(sent.Content["spec"])
		if err == nil {
			beside.Ksonnet, err = KsonnetIn(gjson.ParseBytes(spec))
		}

		if err != nil {
			return nil, err
		}
	}

	return s.Schema.Conform(sent)
}

// settle gives an application its AppProject, and what is kept beside it.
func (c *applicationCommand) settle(wanted *kinds.Object) (err error) {
	spec, _ := wanted.Content["spec"].(document.Tree)

	asked, isText := spec["project"].(string)
	if !isText && spec["project"] != nil {
		return badRequestf("spec.project must be a string")
	}

	// One that asks for none in particular stays where it is.
	project, vague := asked, asked == "" || asked == argocd.DefaultProject
	if owner, _ := c.agent.ScopeOf(c, asked); c.record != nil && vague && owner != c.scope {
		project = argocd.ProjectNameOf(c.record)
	}

	if project, err = c.agent.ArgoProjectFor(c, c.scope, project); err != nil {
		return err
	}

	if c.Beside.Default = ""; asked != "" && project != asked {
		c.Beside.Default = project
	}

	wanted.Content["spec"] = document.Merge(spec, document.Tree{"project": project})

	beside, err := document.Encode(&c.Beside)
	wanted.Annotations = maps.Clone(wanted.Annotations)
	metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, argocd.HarnessAnnotation, string(beside))

	return err
}

// check comes to Argo CD's checks last, since their refusals may tell of every cluster of the agent's.
func (c *applicationCommand) check(wanted, live *kinds.Object) error {
	// The gateway has read any other payload by its types, and only here is it known what a patch comes to.
	read := argocd.OutlineOf
	if c.Step == argocd.Amend {
		read = argocd.SpecOf
	}

	spec, err := read(wanted)
	if err != nil {
		return err
	}

	var vouchedFor []message.Source

	if c.Step == argocd.Upsert || c.Step == argocd.Update {
		err = c.checkReferences(spec)

		if !c.Validate && len(Repositories.named(c.Beside.References)) > 0 {
			vouchedFor = argocd.SourcesOf(spec)
		}
	} else if before, err := argocd.OutlineOf(live); err == nil {
		vouchedFor = argocd.SourcesOf(before)
	}

	if err == nil {
		err = c.agent.CheckDestination(c, c.scope, spec.Project, spec.Destination)
	}

	if err == nil && !c.Beside.SkipRepoValidation {
		err = c.checkRegistered(spec, vouchedFor)
	}

	if err != nil {
		return err
	}

	return argocd.ApplicationOptions{SkipValidation: !c.Validate}.Check(c, wanted, spec)
}

func (c *applicationCommand) checkReferences(spec *message.ApplicationSpec) error {
	if len(c.Beside.Repositories) > maxRepositories {
		return badRequestf("an application may name %d repositories", maxRepositories)
	}

	for _, reference := range Repositories.named(c.Beside.References) {
		if _, _, err := Repositories.resolve(c, c.agent, c.scope.candidates(reference)...); err != nil {
			return MissingParent(err)
		}
	}

	if c.Beside.Cluster == "" {
		return nil
	}

	if !c.Validate { // which spares decoding the cluster
		_, _, err := Clusters.resolve(c, c.agent, c.scope.candidates(c.Beside.Cluster)...)

		return MissingParent(err)
	}

	cluster, err := c.agent.ResolveCluster(c, c.scope, c.Beside.Cluster)
	if err == nil && !argocd.IsAt(spec.Destination, cluster.Server, cluster.Name) {
		return badRequestf("spec.destination is not cluster %q, which is %s", c.Beside.Cluster, cluster.Server)
	}

	return err
}

func (c *applicationCommand) checkRegistered(spec *message.ApplicationSpec, except []message.Source) error {
	passed := map[string]bool{"": true} // that a source has no URL is for Argo CD's checks to say
	for _, source := range except {
		passed[source.RepoURL] = true
	}

	for _, source := range argocd.SourcesOf(spec) {
		if !passed[source.RepoURL] && !c.agent.HasRepository(c, spec.Project, source.RepoURL) {
			return badRequestf("repository %.200q is not registered for this project: register it, or set skipRepoValidation",
				source.RepoURL)
		}
	}

	return nil
}

var writeIntents = map[events.Action]events.Type{
	argocd.Upsert: argocd.Upserted, argocd.Update: events.Replaced,
	argocd.UpdateSpec: events.Replaced, argocd.Amend: events.Patched,
}

// replace keeps the uid, the status and the operation. A create that changes nothing is a repeat, and succeeds.
func (c *applicationCommand) replace(live, wanted *kinds.Object) error {
	updated := live.Clone()
	updated.ResourceVersion = cmp.Or(wanted.ResourceVersion, live.ResourceVersion)
	updated.Content["spec"] = wanted.Content["spec"]
	copyEditable(updated, wanted)

	switch {
	case c.Step != argocd.Upsert:
	case c.record.Deleting:
		return c.taken("is being deleted, and waits for its finalizers")
	case !c.Upsert && !equality.Semantic.DeepEqual(updated, live):
		return c.taken("already exists and differs: set upsert to replace it")
	}

	return c.Update(c.kind, updated, live, writeIntents[c.Step])
}
