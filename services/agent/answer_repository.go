package agent

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/render"
	"github.com/decklog/decklog/services/agent/source"
)

// testPatience bounds one test of a connection.
const testPatience = 30 * time.Second

func (s *shift) store(of argocd.SecretType) argocd.Store {
	return argocd.Store{Namespace: s.Namespace, Type: of}
}

// testRepository lends a template's credentials as a registration would be lent them. The gateway has made sure that
// whoever names a proxy for such a repository may read those.
func (s *shift) testRepository(ctx context.Context, repository message.Repository) (none message.Empty, _ error) {
	ctx, cancel := context.WithTimeout(ctx, testPatience)
	defer cancel()

	view := s.link.View()
	repository = s.store(argocd.RepositorySecret).WithInherited(view, repository)

	if err := s.fetcher.Check(ctx, s.accessTo(view, repository)); err != nil {
		return none, mistakef("error testing repository connectivity: %w", err)
	}

	return none, nil
}

func (s *shift) testCluster(ctx context.Context, registered message.Cluster) (none message.Empty, _ error) {
	ctx, cancel := context.WithTimeout(ctx, testPatience)
	defer cancel()

	if _, err := s.clusters.Probe(ctx, registered); err != nil {
		return none, mistakef("error getting server version: %w", err)
	}

	return none, nil
}

func (s *shift) accessToEntry(entry argocd.Entry) source.Access {
	view := s.link.View()

	return s.accessTo(view, s.store(argocd.RepositorySecret).WholeRepository(view, entry))
}

func (s *shift) refs(ctx context.Context, entry argocd.Entry) (refs message.Refs, err error) {
	refs.Branches, refs.Tags, err = s.fetcher.Refs(ctx, s.accessToEntry(entry))

	return refs, err
}

func (s *shift) tags(ctx context.Context, entry argocd.Entry) (refs message.Refs, err error) {
	refs.Tags, err = s.fetcher.Tags(ctx, s.accessToEntry(entry))

	return refs, err
}

func (s *shift) charts(ctx context.Context, entry argocd.Entry) (charts message.Charts, _ error) {
	versions, err := s.fetcher.Charts(ctx, s.accessToEntry(entry))

	for _, name := range slices.Sorted(maps.Keys(versions)) {
		charts.Items = append(charts.Items, message.Chart{Name: name, Versions: versions[name]})
	}

	return charts, err
}

// toolOf tells by the name of a file which tool renders its folder.
var toolOf = map[string]string{
	"Chart.yaml": "Helm", "kustomization.yaml": "Kustomize", "kustomization.yml": "Kustomize", "Kustomization": "Kustomize",
}

func (s *shift) apps(ctx context.Context, query message.RepositoryAppsQuery) (apps message.RepositoryApps, _ error) {
	access := s.accessToEntry(argocd.Entry{Project: query.AppProject, Address: query.Repo})
	// With the root as its path, a submodule anywhere in the repository would make the opening fail.
	from := &message.Source{RepoURL: query.Repo, Path: "Chart.yaml"}

	resolved, err := s.fetcher.Resolve(ctx, access, from, cmp.Or(query.Revision, "HEAD"), time.Now())
	if err != nil {
		return apps, err
	}

	files, err := s.fetcher.Open(ctx, access, from, resolved)
	if err != nil {
		return apps, err
	}
	defer files.Close()

	err = fs.WalkDir(os.DirFS(files.Dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if tool, found := toolOf[path.Base(name)]; found {
			apps.Items = append(apps.Items, message.RepositoryApp{Type: tool, Path: path.Dir(name)})
		}

		return err
	})

	return apps, err
}

// sourceDetails needs no cluster, so it goes by the versions that Helm assumes.
func (s *shift) sourceDetails(ctx context.Context, query message.SourceDetailsQuery) (none message.SourceDetails, _ error) {
	view, application := s.link.View(), new(message.Application)
	application.Metadata.Name, application.Spec.Project = path.Base(cmp.Or(query.AppName, "unnamed")), query.AppProject

	project, err := argocd.ProjectFor(view, s.Namespace, query.AppProject)
	if err != nil {
		return none, mistakeError{err}
	}

	within := &placement{subject: &subject{shift: s, view: view}, project: project}

	return s.renderer.Details(ctx, &render.Request{
		Application: application, Instance: application.Metadata.Name, Sources: []message.Source{query.Source},
		Access: within.access, NotBefore: time.Now(),
	})
}
