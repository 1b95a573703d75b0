package registry

import (
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func FuzzAManifestIsAnImageOrAList(f *testing.F) {
	entry := `{"mediaType":"application/vnd.oci.image.config.v1+json","digest":"sha256:` + strings.Repeat("0", 64) + `"}`

	for _, seed := range []string{
		`null`, `{"config":` + entry + `}`, `{"manifests":[` + entry + `]}`, `{"manifests":[]}`,
		`{"config":` + entry + `,"manifests":[` + entry + `]}`,
		`{"mediaType":"application/vnd.oci.image.index.v1+json","config":` + entry + `}`,
	} {
		f.Add([]byte(seed))
	}

	f.Fuzz(func(t *testing.T, content []byte) {
		parsed, err := parseManifest(content, v1.Hash{})
		if err != nil {
			return
		}

		if isList := parsed.MediaType.IsIndex(); isList != (len(parsed.Manifests) > 0) || isList != (parsed.Config == nil) {
			t.Errorf("%s is read as %+v", content, parsed)
		}
	})
}
