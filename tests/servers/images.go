package servers

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Image is a layer with busybox and an empty /tmp, and a second with some files. The zero value is a base for Dockerfiles.
type Image struct {
	Files  map[string]string // by path; all are executable
	Config v1.Config
}

// SourceBuilder returns a builder image for the Source strategy. Its assemble script copies the source to /tmp/app, and
// runs its build.sh if there is one. Its run script serves that folder on port 8080.
func SourceBuilder() Image {
	return Image{
		Files: map[string]string{
			"/usr/libexec/s2i/assemble": "#!/bin/sh -e\necho assembling\ncp -r /tmp/src /tmp/app\ncd /tmp/app\n" +
				"if [ -f build.sh ]; then sh -e build.sh; fi\n",
			"/usr/libexec/s2i/run": "#!/bin/sh\nexec httpd -f -p 8080 -h /tmp/app\n",
		},
		Config: v1.Config{
			User: "1001", WorkingDir: "/tmp", ExposedPorts: map[string]struct{}{"8080/tcp": {}},
			Labels: map[string]string{"io.openshift.s2i.scripts-url": "image:///usr/libexec/s2i"},
		},
	}
}

// Push publishes an image under a repository and tag, such as "base/busybox:1", and returns its pull spec by digest.
func (r *Registry) Push(tb testing.TB, tag string, image Image) string {
	tb.Helper()
	base, err := busyboxLayer()
	Must(tb, err)
	layers := []v1.Layer{base}
	if len(image.Files) > 0 {
		own, err := layerOf(nil, image.Files)
		Must(tb, err)
		layers = append(layers, own)
	}
	made, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: image.Config,
	})
	Must(tb, err)
	made, err = mutate.AppendLayers(made, layers...)
	Must(tb, err)
	target, err := name.NewTag(r.Host + "/" + tag)
	Must(tb, err)
	Must(tb, remote.Write(target, made, r.options(tb)...))
	digest, err := made.Digest()
	Must(tb, err)
	return target.Context().Digest(digest.String()).String()
}

// Pull returns the settings and the regular files of the image with this pull spec.
func (r *Registry) Pull(tb testing.TB, pullSpec string) Image {
	tb.Helper()
	found := r.Open(tb, pullSpec)
	config, err := found.ConfigFile()
	Must(tb, err)
	image := Image{Files: map[string]string{}, Config: config.Config}
	flat := mutate.Extract(found)
	defer flat.Close()
	for entries := tar.NewReader(flat); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return image
		}
		Must(tb, err)
		if header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(entries)
			Must(tb, err)
			image.Files[path.Join("/", header.Name)] = string(content) //nolint:gosec // A key, and no file is written.
		}
	}
}

// Open returns the image with this pull spec, layer by layer.
func (r *Registry) Open(tb testing.TB, pullSpec string) v1.Image {
	tb.Helper()
	reference, err := name.ParseReference(pullSpec)
	Must(tb, err)
	image, err := remote.Image(reference, r.options(tb)...)
	Must(tb, err)
	return image
}

func (r *Registry) options(tb testing.TB) []remote.Option {
	tb.Helper()
	return []remote.Option{remote.WithContext(tb.Context()), remote.WithAuth(authn.FromConfig(r.login))}
}

// busyboxLayer needs a busybox that is linked statically, as Debian's busybox-static is.
var busyboxLayer = sync.OnceValues(func() (v1.Layer, error) {
	program, err := exec.LookPath("busybox")
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(program) //nolint:gosec // The machine's own.
	if err != nil {
		return nil, err
	}
	applets, err := exec.Command(program, "--list").Output() //nolint:gosec // As above.
	if err != nil {
		return nil, err
	}
	headers := []tar.Header{
		{Typeflag: tar.TypeDir, Name: "bin/", Mode: 0o755}, {Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777},
	}
	for applet := range strings.FieldsSeq(string(applets)) {
		if applet != "busybox" {
			headers = append(headers, tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox"})
		}
	}
	return layerOf(headers, map[string]string{"/bin/busybox": string(content)})
})

func layerOf(empties []tar.Header, files map[string]string) (_ v1.Layer, err error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, header := range empties {
		err = errors.Join(err, archive.WriteHeader(&header))
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: strings.TrimPrefix(file, "/"), Mode: 0o755, Size: int64(len(files[file]))}
		err = errors.Join(err, archive.WriteHeader(header))
		_, failed := io.WriteString(archive, files[file])
		err = errors.Join(err, failed)
	}
	if err := errors.Join(err, archive.Close(), compressed.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
}
