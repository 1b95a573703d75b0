package render

import (
	"fmt"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func gitmodules(path, url string) string {
	return fmt.Sprintf("[submodule %q]\n\tpath = %s\n\turl = %s\n", "name of "+path, path, url)
}

func TestSubmodulesAreRenderedAtTheirCommitsIfTheProjectPermitsThem(t *testing.T) {
	inner, base := sourcetest.NewGit(t), sourcetest.NewGit(t)
	pinned := base.Commit(files{
		"kustomization.yaml": "resources: [base.yaml, inner/inner.yaml]", "base.yaml": configMap("base"),
		"inner":       sourcetest.Submodule + inner.Commit(files{"inner.yaml": configMap("inner")}),
		".gitmodules": gitmodules("inner", inner.URL),
	})
	base.Commit(files{"base.yaml": configMap("too-new")})

	b := newBench(t, files{
		"vendor/base": sourcetest.Submodule + pinned, "local/files": sourcetest.Submodule + pinned,
		".gitmodules":                gitmodules("vendor/base", base.URL) + gitmodules("local/files", "file://"+t.TempDir()),
		"overlay/kustomization.yaml": "{resources: [../vendor/base], namePrefix: my-}",
		"linked/a.yaml":              sourcetest.Link("../vendor/base/base.yaml"), "plain/a.yaml": configMap("plain"),
	})

	b.expectNames("my-base my-inner", "path: overlay")
	b.expectNames("inner", "path: vendor/base/inner")
	b.expectNames("base", "path: linked")
	b.expectError(`"local/files" is a git submodule|local paths are not allowed`, "path: local")

	b.refused[inner.URL] = true
	b.expectError("is not permitted", "path: overlay")
	b.expectError(`"vendor/base/inner" is a git submodule|is not permitted`, "path: vendor")
	b.expectNames("plain", "path: plain")

	b.git.Commit(files{"vendor/base": sourcetest.Submodule + b.commit})
	b.expectError(`submodule "vendor/base"|not found`, "path: plain")
}
