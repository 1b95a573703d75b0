package registry

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagev1 "github.com/openshift/api/image/v1"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

const (
	// maxRepositoryImages of a repository's tags are imported, and maxAdditionalTags more are named.
	maxRepositoryImages = 50
	maxAdditionalTags   = 1000
	// maxListed tags are read, in at most maxPages pages.
	maxListed = 20_000
	maxPages  = 200
	// maxImport bounds the JSON of all the images of one import, which have to fit in one command.
	maxImport     = 2 << 20
	parallelReads = 6
)

var (
	errLargeImport = tooLarge(fmt.Sprintf("the images of one import have more than %d MiB of metadata", maxImport>>20))
	tagPattern     = regexp.MustCompile(`^` + reference.TagRegexp.String() + `$`)
	// attachmentPattern matches the tags under which signatures and attestations are kept.
	attachmentPattern = regexp.MustCompile(`^sha256-[0-9a-f]{64}(\.|$)`)
)

// Terms hold for all of an import.
type Terms struct {
	Fence Fence
	// Insecure stands for importPolicy.insecure on every source.
	Insecure bool
	// OS and Architecture pick an image from a manifest list. They default to Linux on this machine's.
	OS, Architecture string
}

// importer reads the images of one import side by side.
type importer struct {
	*visit

	reads errgroup.Group
	size  atomic.Int64
}

// Import looks up all that a spec names. Each image succeeds or fails by itself, and has the status at its own index.
func (c *Client) Import(
	ctx context.Context, keys Keychain, spec *imagev1.ImageStreamImportSpec, terms Terms,
) (status imagev1.ImageStreamImportStatus) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()

	job := &importer{visit: c.visit(keys, terms)}
	defer job.end()

	job.reads.SetLimit(parallelReads)

	status.Images = make([]imagev1.ImageImportStatus, len(spec.Images))
	for i, wanted := range spec.Images {
		job.start(ctx, wanted.From.Name, wanted.ImportPolicy, &status.Images[i])
	}

	if spec.Repository != nil {
		status.Repository = job.repository(ctx, spec.Repository)
	}

	_ = job.reads.Wait() // failures are in the statuses

	return status
}

func (job *importer) start(
	ctx context.Context, from string, policy imagev1.TagImportPolicy, into *imagev1.ImageImportStatus,
) {
	job.reads.Go(func() error {
		image, err := job.image(ctx, from, policy)
		if err == nil && job.size.Add(int64(sizeOf(image))) > maxImport {
			err = errLargeImport
		}

		if err != nil {
			into.Status = explain(from, err).status()
		} else {
			into.Status.Status, into.Image = metav1.StatusSuccess, image
		}

		return nil
	})
}

func (job *importer) repository(ctx context.Context, spec *imagev1.RepositoryImportSpec) *imagev1.RepositoryImportStatus {
	tags, err := job.tags(ctx, spec)
	if err != nil {
		return &imagev1.RepositoryImportStatus{Status: explain(spec.From.Name, err).status()}
	}

	count := min(len(tags), maxRepositoryImages)
	status := &imagev1.RepositoryImportStatus{
		Status: metav1.Status{Status: metav1.StatusSuccess}, Images: make([]imagev1.ImageImportStatus, count),
		AdditionalTags: tags[count:min(len(tags), count+maxAdditionalTags)],
	}

	for i, tag := range tags[:count] {
		status.Images[i].Tag = tag
		job.start(ctx, spec.From.Name+":"+tag, spec.ImportPolicy, &status.Images[i])
	}

	return status
}

// tags returns those of a repository, the most wanted first.
func (job *importer) tags(ctx context.Context, spec *imagev1.RepositoryImportSpec) (tags []string, err error) {
	at, err := job.locate(spec.From.Name, spec.ImportPolicy)
	if err != nil {
		return nil, err
	}

	err = job.try(at, func(puller *remote.Puller) error {
		tags, err = list(ctx, puller, at)

		return err
	})

	return prioritize(tags), err
}

func list(ctx context.Context, puller *remote.Puller, at *place) (tags []string, err error) {
	pages, err := puller.Lister(ctx, at.Context())
	if err != nil {
		return nil, err
	}

	for read := 0; pages.HasNext() && read < maxPages && len(tags) < maxListed; read++ {
		page, err := pages.Next(ctx)
		if err != nil {
			return nil, err
		}

		tags = append(tags, page.Tags[:min(len(page.Tags), maxListed-len(tags))]...)
	}

	return slices.DeleteFunc(tags, func(tag string) bool {
		return !tagPattern.MatchString(tag) || attachmentPattern.MatchString(tag)
	}), nil
}

// prioritize puts "latest" first, then versions from the highest down, and then the rest by name.
func prioritize(tags []string) []string {
	const latest, versioned, other = 0, 1, 2

	ranks, versions := map[string]int{}, map[string]*version.Version{}

	for _, tag := range tags {
		parsed, err := version.ParseGeneric(tag)
		if err != nil {
			parsed, err = version.ParseGeneric(tag + ".0")
		}

		switch {
		case tag == imagev1.DefaultImageTag:
			ranks[tag] = latest
		case err == nil:
			ranks[tag], versions[tag] = versioned, parsed
		default:
			ranks[tag] = other
		}
	}

	slices.SortFunc(tags, func(a, b string) int {
		if ranks[a] == versioned && ranks[b] == versioned {
			return cmp.Or(slices.Compare(versions[b].Components(), versions[a].Components()), strings.Compare(a, b))
		}

		return cmp.Or(ranks[a]-ranks[b], strings.Compare(a, b))
	})

	return slices.Compact(tags)
}
