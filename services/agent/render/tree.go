package render

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/decklog/decklog/kinds/document"
)

// tree is the files of one revision, by their paths from its top. Neither a path nor a link leads out of it, and its
// errors do not say where it is kept.
type tree struct{ *os.Root }

func openTree(dir string) (*tree, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("opening the repository's files: %w", withoutPath(err))
	}

	return &tree{root}, nil
}

func withoutPath(err error) error {
	if wrapper, found := errors.AsType[*fs.PathError](err); found {
		return wrapper.Err
	}

	return err
}

// locate returns the path that a name stands for in a folder. A leading slash means the top of the repository.
func locate(folder, name string) (string, error) {
	if path.IsAbs(name) {
		folder = "."
	}

	located := path.Join(folder, name)
	if located == ".." || strings.HasPrefix(located, "../") {
		return "", fmt.Errorf("%s is outside the repository", name)
	}

	return located, nil
}

// folder checks the path of a source.
func (t *tree) folder(name string) (string, error) {
	if path.IsAbs(name) {
		return "", fmt.Errorf("%s: app path is absolute", name)
	}

	located, err := locate(".", name)
	if err != nil {
		return "", err
	}

	switch info, err := t.Stat(located); {
	case isMissing(err):
		return "", fmt.Errorf("%s: app path does not exist", name)
	case err != nil:
		return "", fmt.Errorf("%s: %w", name, withoutPath(err))
	case !info.IsDir():
		return "", fmt.Errorf("%s: app path is not a directory", name)
	default:
		return located, nil
	}
}

func (t *tree) hasFile(name string) bool {
	info, err := t.Stat(name)

	return err == nil && info.Mode().IsRegular()
}

// text reads a file of limited size as UTF-8, whichever byte order mark it has. The caller names the file in errors.
func (t *tree) text(name string, limit int) ([]byte, error) {
	if info, err := t.Stat(name); err == nil && info.Size() > int64(limit) {
		return nil, fmt.Errorf("the file exceeds the limit of %d MiB", limit>>20)
	}

	data, err := t.ReadFile(name)
	if err != nil {
		return nil, withoutPath(err)
	}

	return document.ToUTF8(data)
}

var globMarks = regexp.MustCompile(`[*?[\]{}\\]`)

// glob returns the paths that match a pattern in a folder, in which ** stands for any number of folders.
func (t *tree) glob(folder, pattern string) ([]string, error) {
	located, err := locate(globMarks.ReplaceAllString(folder, `\$0`), pattern)
	if err != nil {
		return nil, err
	}

	return doublestar.Glob(t.FS(), located, doublestar.WithNoFollow())
}

var kustomizationNames = []string{"kustomization.yaml", "kustomization.yml", "Kustomization"}

// kustomizationIn returns the path of a folder's kustomization, if it has one.
func (t *tree) kustomizationIn(folder string) string {
	for _, name := range kustomizationNames {
		if name = path.Join(folder, name); t.hasFile(name) {
			return name
		}
	}

	return ""
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }
