package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/openshift/api/image/docker10"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxImage bounds the JSON of an Image: its labels, environment, layers and platforms.
const maxImage = 256 << 10

var errLargeImage = tooLarge(fmt.Sprintf("the image's metadata is larger than %d KiB", maxImage>>10))

// manifest is that of an image, or a list of those.
type manifest struct {
	MediaType types.MediaType `json:"mediaType"`
	Config    *v1.Descriptor  `json:"config"`
	Layers    []v1.Descriptor `json:"layers"`
	Manifests []v1.Descriptor `json:"manifests"`

	digest v1.Hash
}

// configuration is the part of an image's that an Image shows.
type configuration struct {
	Architecture    string                 `json:"architecture"`
	Author          string                 `json:"author"`
	Comment         string                 `json:"comment"`
	Created         time.Time              `json:"created"`
	DockerVersion   string                 `json:"docker_version"`
	Config          *docker10.DockerConfig `json:"config"`
	ContainerConfig docker10.DockerConfig  `json:"container_config"`
}

// reader makes an Image of what a repository holds. All but the pull spec follows from bytes that match the digest, and
// nothing from a header, so no registry can tell of a digest what another would not.
type reader struct {
	puller   *remote.Puller
	at       *place
	platform v1.Platform
}

func (r *reader) read(ctx context.Context, mode imagev1.ImportModeType) (*imagev1.Image, error) {
	top, err := r.manifest(ctx, r.at.Identifier())
	if err != nil {
		return nil, err
	}

	single := top
	if top.MediaType.IsIndex() {
		if single, err = r.manifest(ctx, r.choose(top.Manifests).Digest.String()); err != nil {
			return nil, err
		}
	}

	image, err := r.describe(ctx, single)
	if err != nil {
		return nil, err
	}

	if top != single && mode == imagev1.ImportModePreserveOriginal {
		image.Name, image.DockerImageManifestMediaType = top.digest.String(), string(top.MediaType)
		image.Annotations, image.DockerImageLayers, image.DockerImageManifests = nil, nil, platformsOf(top)
	}

	image.DockerImageReference = r.at.repository + "@" + image.Name

	if sizeOf(image) > maxImage {
		return nil, errLargeImage
	}

	return image, nil
}

func sizeOf(image *imagev1.Image) int {
	encoded, _ := json.Marshal(image) //nolint:errchkjson // its only raw part is JSON that we made

	return len(encoded)
}

// manifest reads one by tag or by digest.
func (r *reader) manifest(ctx context.Context, identifier string) (*manifest, error) {
	target := r.at.Reference
	if identifier != target.Identifier() {
		target = target.Context().Digest(identifier)
	}

	reply, err := r.puller.Get(ctx, target)
	if err != nil {
		return nil, err
	}

	// For schema 1 the library takes the server's word for the digest.
	if reply.MediaType.IsSchema1() {
		return nil, errNoImage
	}

	return parseManifest(reply.Manifest, reply.Digest)
}

// parseManifest refuses what could pass for both an image and a list.
func parseManifest(content []byte, digest v1.Hash) (*manifest, error) {
	parsed := &manifest{digest: digest}
	if json.Unmarshal(content, parsed) != nil {
		return nil, errNoImage
	}

	isList := len(parsed.Manifests) > 0
	if isList {
		parsed.MediaType = cmp.Or(parsed.MediaType, types.OCIImageIndex)
	} else {
		parsed.MediaType = cmp.Or(parsed.MediaType, types.OCIManifestSchema1)
	}

	if isList && parsed.MediaType.IsIndex() && parsed.Config == nil ||
		!isList && parsed.MediaType.IsImage() && parsed.Config != nil && parsed.Config.MediaType.IsConfig() {
		return parsed, nil
	}

	return nil, errNoImage
}

// choose returns the entry for the wanted platform, or else the first.
func (r *reader) choose(entries []v1.Descriptor) v1.Descriptor {
	return entries[max(0, slices.IndexFunc(entries, func(entry v1.Descriptor) bool {
		return entry.Platform != nil && entry.Platform.Satisfies(r.platform)
	}))]
}

func platformsOf(list *manifest) (platforms []imagev1.ImageManifest) {
	for _, entry := range list.Manifests {
		platform := cmp.Or(entry.Platform, &v1.Platform{})
		platforms = append(platforms, imagev1.ImageManifest{
			Digest: entry.Digest.String(), MediaType: string(entry.MediaType), ManifestSize: entry.Size,
			Architecture: platform.Architecture, OS: platform.OS, Variant: platform.Variant,
		})
	}

	return platforms
}

func (r *reader) describe(ctx context.Context, single *manifest) (*imagev1.Image, error) {
	if single.Config == nil {
		return nil, errNoImage // a list within a list
	}

	config, err := configurationOf[configuration](ctx, r, single.Config.Digest)
	if err != nil {
		return nil, err
	}

	metadata := docker10.DockerImage{
		TypeMeta: metav1.TypeMeta{APIVersion: imagev1.GroupName + "/1.0", Kind: "DockerImage"},
		ID:       single.Config.Digest.String(), Created: metav1.NewTime(config.Created), Size: single.Config.Size,
		Architecture: config.Architecture, Author: config.Author, Comment: config.Comment,
		DockerVersion: config.DockerVersion, Config: config.Config, ContainerConfig: config.ContainerConfig,
	}
	image := &imagev1.Image{DockerImageMetadataVersion: "1.0", DockerImageManifestMediaType: string(single.MediaType)}
	image.Name = single.digest.String()
	image.Annotations = map[string]string{imagev1.DockerImageLayersOrderAnnotation: imagev1.DockerImageLayersOrderAscending}

	for _, layer := range single.Layers {
		if layer.Size < 0 || layer.Digest.Hex == "" {
			return nil, errNoImage
		}

		metadata.Size += layer.Size
		image.DockerImageLayers = append(image.DockerImageLayers,
			imagev1.ImageLayer{Name: layer.Digest.String(), LayerSize: layer.Size, MediaType: string(layer.MediaType)})
	}

	image.DockerImageMetadata.Raw, err = json.Marshal(&metadata)

	return image, err
}

func configurationOf[Config any](ctx context.Context, r *reader, digest v1.Hash) (*Config, error) {
	blob, err := r.puller.Layer(ctx, r.at.Context().Digest(digest.String()))
	if err != nil {
		return nil, err
	}

	body, err := blob.Compressed()
	if err != nil {
		return nil, err
	}
	defer body.Close()

	// The digest is checked at the end, so all is read before any is believed.
	content, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}

	config := new(Config)
	if json.Unmarshal(content, config) != nil {
		return nil, errNoImage
	}

	return config, nil
}
