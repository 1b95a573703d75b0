package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/source"
)

const maxChartFileBytes = 1 << 20

// accessWithin is [placement.access] for a question that does not need the cluster, which may be down.
func (s *subject) accessWithin(url string) (source.Access, error) {
	project, err := argocd.ProjectFor(s.view, s.record.Key.Namespace, argocd.ProjectNameOf(s.record))
	if err != nil {
		return source.Access{}, err
	}

	return (&placement{subject: s, project: project}).access(url)
}

// reach returns how a source is reached, and what a revision of it stands for.
func (s *subject) reach(
	ctx context.Context, from *message.Source, revision string, notBefore time.Time,
) (access source.Access, resolved string, err error) {
	if access, err = s.accessWithin(from.RepoURL); err == nil {
		resolved, err = s.fetcher.Resolve(ctx, access, from, revision, notBefore)
	}

	return access, resolved, err
}

func (s *subject) resolve(ctx context.Context, revisions []argocd.NamedRevision) (all []string, _ error) {
	asked := time.Now()

	for _, named := range revisions {
		_, resolved, err := s.reach(ctx, named.Source(), named.Revision, asked)
		if err != nil {
			return nil, fmt.Errorf("error resolving repo revision: %w", err)
		}

		all = append(all, resolved)
	}

	return all, nil
}

// manifests are tracked, and have only the namespaces that the source gives them.
func (s *subject) manifests(ctx context.Context, query message.ManifestQuery) (reply message.Manifests, err error) {
	spec := &s.application.Spec
	want := wanted{sources: argocd.SourcesOf(spec), notBefore: time.Now(), hard: query.NoCache}

	if want.revisions, err = argocd.RevisionsAsked(&query, spec); err != nil {
		return reply, mistakeError{err}
	}

	if err := argocd.CheckSources(spec); err != nil {
		return reply, err
	}

	placed, err := s.place(ctx)
	if err != nil {
		return reply, err
	}

	rendered, err := placed.render(ctx, want)
	if err != nil {
		return reply, err
	}

	for _, object := range rendered.Objects {
		if err := s.tracker.Track(object, s.instance, spec.Destination.Namespace); err != nil {
			return reply, fmt.Errorf("%s: %w", manifest.KeyOf(object), err)
		}
	}

	reply.Manifests = placed.shownBeside(ctx, rendered.Objects)

	return reply, nil
}

// validate words its refusals as Argo CD does.
func (s *shift) validate(ctx context.Context, request link.Validation) (none message.Empty, _ error) {
	application, err := request.Application.Decode()
	if err != nil {
		return none, mistakef("cannot read the application: %w", err)
	}

	name := application.Metadata.Name
	unstored := &subject{
		shift: s, view: s.link.View(), application: application,
		instance: s.tracker.Instance(application.Metadata.Namespace, name),
	}

	if request.Project != nil {
		key := argocd.ProjectKey(s.Namespace, application.Spec.Project)
		unstored.view = withRecord{unstored.view, &kinds.Record{Key: key, JSON: request.Project.Bytes()}}
	}

	placed, err := unstored.place(ctx)
	if err == nil && !request.SkipSources {
		err = placed.validateSources(ctx)
	}

	if err != nil {
		return none, mistakef("application spec for %s is invalid: %s: %w", name, invalidSpecCondition, err)
	}

	return none, nil
}

// withRecord is a view in which one more object can be got.
type withRecord struct {
	kinds.View

	record *kinds.Record
}

func (v withRecord) Get(key events.Key) *kinds.Record {
	if key == v.record.Key {
		return v.record
	}

	return v.View.Get(key)
}

// validateSources tests the repositories only to explain a render that has failed.
func (p *placement) validateSources(ctx context.Context) error {
	sources := argocd.SourcesOf(&p.application.Spec)

	_, failure := p.render(ctx, wanted{sources: sources, notBefore: time.Now()})
	if failure == nil {
		return nil
	}

	var places []string

	for _, from := range sources {
		access, err := p.access(from.RepoURL)
		if err != nil {
			return err
		}

		if from.Chart != "" {
			access.Repository.Type = "helm"
		}

		if err := p.fetcher.Check(ctx, access); err != nil {
			return fmt.Errorf("repository not accessible: %w", err)
		}

		if place := cmp.Or(from.Path, from.Chart); place != "" {
			places = append(places, place)
		}
	}

	//nolint:staticcheck // Argo CD's words
	return fmt.Errorf("Unable to generate manifests in %s: %w", strings.Join(places, ", "), failure)
}

// sourceAsked returns one of the spec's, or of an entry in the history.
func (s *subject) sourceAsked(query *message.RevisionQuery) (*message.Source, error) {
	sources, history := argocd.SourcesOf(&s.application.Spec), s.application.Status.History

	if query.VersionID != nil {
		i := slices.IndexFunc(history, func(past message.Deployment) bool { return past.ID == int64(*query.VersionID) })
		if i < 0 {
			return nil, mistakef("version ID %d not found in history for app %s", *query.VersionID, s.record.Key.Name)
		}

		if sources = history[i].Sources; len(sources) == 0 {
			sources = []message.Source{history[i].Source}
		}
	}

	if query.SourceIndex < 0 || int(query.SourceIndex) >= len(sources) {
		return nil, mistakef("source index %d not found: there are %d sources, counted from 0", query.SourceIndex, len(sources))
	}

	return &sources[query.SourceIndex], nil
}

func (s *subject) revisionMetadata(
	ctx context.Context, query message.RevisionQuery,
) (none message.RevisionMetadata, _ error) {
	from, err := s.sourceAsked(&query)
	if err != nil {
		return none, err
	} else if from.Chart != "" {
		return none, mistakef("the source is a chart, which has no commits: ask for its chartdetails")
	}

	access, resolved, err := s.reach(ctx, from, query.Revision, time.Now())
	if err != nil {
		return none, err
	}

	commit, err := s.fetcher.Commit(ctx, access, resolved)
	if err != nil {
		return none, err
	}

	return message.RevisionMetadata{
		Author: commit.Author, Date: &metav1.Time{Time: commit.Date}, Tags: commit.Tags, Message: commit.Message,
	}, nil
}

func (s *subject) chartDetails(ctx context.Context, query message.RevisionQuery) (none message.ChartDetails, _ error) {
	from, err := s.sourceAsked(&query)
	if err != nil {
		return none, err
	} else if from.Chart == "" {
		return none, mistakef("no chart found for application: %s", s.record.Key.Name)
	}

	access, resolved, err := s.reach(ctx, from, query.Revision, time.Time{})
	if err != nil {
		return none, err
	}

	files, err := s.fetcher.Open(ctx, access, from, resolved)
	if err != nil {
		return none, err
	}
	defer files.Close()

	return readChart(files.Dir)
}

func readChart(dir string) (details message.ChartDetails, _ error) {
	var chart struct {
		Description, Home string
		Maintainers       []struct{ Name, Email string }
	}

	file, err := os.Open(filepath.Join(dir, "Chart.yaml")) //nolint:gosec // no link leads out of the folder
	if err != nil {
		return details, mistakef("the chart has no Chart.yaml")
	}
	defer file.Close()

	if text, err := io.ReadAll(io.LimitReader(file, maxChartFileBytes)); err != nil || yaml.Unmarshal(text, &chart) != nil {
		return details, mistakef("the chart's Chart.yaml cannot be read")
	}

	details.Description, details.Home = chart.Description, chart.Home

	for _, maintainer := range chart.Maintainers {
		if maintainer.Email != "" {
			maintainer.Name += " <" + maintainer.Email + ">"
		}

		details.Maintainers = append(details.Maintainers, strings.TrimSpace(maintainer.Name))
	}

	return details, nil
}
