package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/source"
)

// Argo CD's ConfigMaps.
const (
	settingsMap    = "argocd-cm"
	knownHostsMap  = "argocd-ssh-known-hosts-cm"
	authoritiesMap = "argocd-tls-certs-cm"
	signingKeysMap = "argocd-gpg-keys-cm"
)

// subject is an application, with the projects and settings of the same moment.
type subject struct {
	*shift

	view        kinds.View
	record      *kinds.Record
	application *message.Application
	instance    string
}

// placement is a subject with the project that binds it, and the cluster that the project lets it deploy to. The agent
// checks all of that itself, since the Kubernetes API stores any application.
type placement struct {
	*subject

	project    *message.Project
	registered message.Cluster
	cluster    *cluster.Cluster
}

// invalidSpecError marks an error that a change to the application or its project must mend.
type invalidSpecError struct{ error }

func (s *shift) subjectAt(key events.Key) (*subject, error) {
	view := s.link.View()

	record := view.Get(key)
	if record == nil || !argocd.IsServed(view, s.Namespace, record) {
		return nil, apierrors.NewNotFound(schema.ParseGroupResource(key.Resource), key.Name)
	}

	application, err := argocd.ApplicationOf(record)
	if err != nil {
		return nil, fmt.Errorf("read the application: %w", err)
	}

	return &subject{s, view, record, application, s.tracker.Instance(key.Namespace, key.Name)}, nil
}

func (s *subject) place(ctx context.Context) (*placement, error) {
	spec, name := &s.application.Spec, cmp.Or(s.application.Spec.Project, argocd.DefaultProject)

	project, err := argocd.ProjectFor(s.view, s.application.Metadata.Namespace, name)
	if err != nil {
		return nil, invalidSpecError{err}
	}

	placed := &placement{subject: s, project: project}
	if placed.registered, err = argocd.ClusterFor(s.view, s.Namespace, name, spec.Destination); err != nil {
		return nil, invalidSpecError{err}
	}

	if err := placed.permitsNamespace(spec.Destination.Namespace); err != nil {
		return nil, invalidSpecError{err}
	}

	if placed.cluster, err = s.clusters.Connect(ctx, placed.registered); err != nil {
		return nil, fmt.Errorf("cannot reach the cluster %s: %w", cmp.Or(placed.registered.Name, placed.registered.Server), err)
	}

	return placed, nil
}

func (p *placement) permitsNamespace(namespace string) error {
	if !argocd.PermitsDestination(p.view, p.project, p.registered.Server, p.registered.Name, namespace) {
		return fmt.Errorf("namespace '%s' of server '%s' is not permitted in project '%s'",
			namespace, p.registered.Server, p.project.Metadata.Name)
	}

	return nil
}

// permits returns why the application may not manage an object, or nil.
func (p *placement) permits(key manifest.Key) error {
	switch {
	case key.Namespace == "" && argocd.PermitsClusterScoped(p.project, key.GroupKind, key.Name):
		return nil
	case key.Namespace != "" && argocd.PermitsNamespaced(p.project, key.GroupKind):
		return p.permitsNamespace(key.Namespace)
	default:
		return fmt.Errorf("resource %s:%s is not permitted in project %s", key.Group, key.Kind, p.project.Metadata.Name)
	}
}

// access returns how the application reaches a repository, unless its project forbids that one.
func (p *placement) access(url string) (source.Access, error) {
	if !argocd.PermitsSource(p.project, url) {
		return source.Access{}, invalidSpecError{fmt.Errorf("application repo %s is not permitted in project '%s'",
			argocd.WithoutPassword(url), p.project.Metadata.Name)}
	}

	store := argocd.Store{Namespace: p.Namespace, Type: argocd.RepositorySecret}

	return p.accessTo(p.view, store.RepositoryFor(p.view, p.project.Metadata.Name, url)), nil
}

func (s *shift) accessTo(view kinds.View, repository message.Repository) source.Access {
	return source.Access{
		Repository:  repository,
		KnownHosts:  configMap(view, s.Namespace, knownHostsMap)["ssh_known_hosts"],
		Authorities: configMap(view, s.Namespace, authoritiesMap),
	}
}

// account returns the user that writes to the cluster are made as. None means the agent's own.
func (p *placement) account() (string, error) {
	if !strings.EqualFold(configMap(p.view, p.Namespace, settingsMap)["application.sync.impersonation.enabled"], "true") {
		return "", nil
	}

	return argocd.AccountFor(p.project, p.registered.Server,
		cmp.Or(p.application.Spec.Destination.Namespace, p.application.Metadata.Namespace))
}

func (s *subject) rules() compare.Rules {
	return compare.Rules{
		Ignored:    s.application.Spec.IgnoreDifferences,
		Settings:   configMap(s.view, s.Namespace, settingsMap),
		ServerSide: argocd.HasSyncOption(&s.application.Spec, "ServerSideApply=true"),
	}
}

// configMap returns the data of one, which must not be changed.
func configMap(view kinds.View, namespace, name string) map[string]string {
	record := view.Get(events.Key{Resource: "configmaps", Namespace: namespace, Name: name})
	if record == nil {
		return nil
	}

	return kinds.Parsed[struct {
		Data map[string]string `json:"data"`
	}](record).Data
}

func isInvalidSpec(err error) bool {
	_, invalid := errors.AsType[invalidSpecError](err)

	return invalid
}
