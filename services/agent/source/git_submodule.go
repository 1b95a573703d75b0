package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/decklog/decklog/kinds/argocd/message"
)

const (
	modulesFile     = ".gitmodules"
	maxModulesBytes = 1 << 20
	// maxSubmodules counts the nested ones too, which also ends a cycle.
	maxSubmodules = 100
)

// Reach says whether a submodule's repository may be used, and with what.
type Reach func(url string) (Access, error)

// OpenWithSubmodules is [Fetcher.Open] with each submodule in its place, at the commit that the revision names. One that
// is refused, by reach or for its URL, stays absent as it would there. One that cannot be fetched is an error, since a
// revision must not have some files on one day and others on the next.
func (f *Fetcher) OpenWithSubmodules(
	ctx context.Context, access Access, src *message.Source, resolved string, reach Reach,
) (*Files, error) {
	a := &assembly{Fetcher: f, reach: reach, refusals: map[string]error{}}
	defer a.close()

	top, err := a.add(ctx, ".", access, src, resolved)
	if err != nil {
		return nil, err
	}

	whole := top.name
	if len(a.parts) > 1 {
		whole = a.name()
	}

	held := f.cache.hold(whole)
	files := f.filesIn(held)

	if files.Submodules = a.urls; len(a.parts) > 1 {
		err = a.fill(ctx, held)
	}

	if err == nil {
		err = held.omitted.Load().explained(a.refusals).refuse(src)
	}

	if err != nil {
		files.Close()

		return nil, err
	}

	return files, nil
}

// assembly is a revision and its submodules, each in a folder of its own.
type assembly struct {
	*Fetcher

	reach Reach
	parts []part
	urls  []string
	// refusals say why the submodules at some paths are left out.
	refusals map[string]error
}

type part struct {
	*folder

	path string
}

func (a *assembly) close() {
	for _, one := range a.parts {
		a.cache.release(one.folder)
	}
}

// name covers each part's credentials, as the names of their folders do.
func (a *assembly) name() string {
	names := make([]string, 0, 2*len(a.parts))
	for _, one := range a.parts {
		names = append(names, one.path, one.name)
	}

	return filesPrefix + digestOf(names...)
}

func (a *assembly) add(
	ctx context.Context, at string, access Access, src *message.Source, resolved string,
) (*folder, error) {
	held, err := a.unpack(ctx, access, src, resolved)
	if err != nil {
		return nil, err
	}

	a.parts = append(a.parts, part{held, at})

	var urls map[string]string

	for _, omitted := range *held.omitted.Load() {
		if omitted.commit == "" {
			continue
		}

		if urls == nil {
			urls = submoduleURLs(held.dir)
		}

		err := a.addSubmodule(ctx, path.Join(at, omitted.name), access.Repository.Repo, urls[omitted.name], omitted.commit)
		if err != nil {
			return nil, err
		}
	}

	return held, nil
}

func (a *assembly) addSubmodule(ctx context.Context, at, parent, written, commit string) error {
	if len(a.parts)+len(a.refusals) > maxSubmodules {
		return fmt.Errorf("%w: there are more than %d submodules", ErrTooLarge, maxSubmodules)
	}

	url, err := submoduleURL(parent, written)

	var access Access
	if err == nil {
		access, err = a.reach(url)
	}

	if err != nil {
		a.refusals[at] = err

		return nil //nolint:nilerr // the refusal is kept for whoever reads from this submodule
	}

	a.urls = append(a.urls, url)

	if _, err := a.add(ctx, at, access, &message.Source{}, commit); err != nil {
		return fmt.Errorf("submodule %q: %w", at, err)
	}

	return nil
}

// submoduleURLs returns them by path, without those that git would not check out. A malformed file names none.
func submoduleURLs(dir string) map[string]string {
	urls, settings, name := map[string]string{}, config.New(), path.Join(dir, modulesFile)

	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxModulesBytes {
		return urls
	}

	text, err := os.ReadFile(name) //nolint:gosec // it is in the cache, and no link
	if err != nil || config.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\uFEFF")))).Decode(settings) != nil {
		return urls
	}

	for _, module := range settings.Section("submodule").Subsections {
		if module.Option("update") != "none" {
			urls[path.Clean(module.Option("path"))] = module.Option("url")
		}
	}

	return urls
}

// serverPart matches what comes before the path, in a URL or in git's USER@HOST:PATH.
var serverPart = regexp.MustCompile(`^([^/]*://[^/]*/?|[^/]*:)`)

// submoduleURL takes one that begins with ./ or ../ from the parent's, on the same server.
func submoduleURL(parent, written string) (string, error) {
	if written == "" {
		return "", errors.New(modulesFile + " gives no URL to check it out from")
	}

	if strings.HasPrefix(written, "./") || strings.HasPrefix(written, "../") {
		server := serverPart.FindString(parent)

		joined := path.Join(parent[len(server):], written)
		if joined == ".." || strings.HasPrefix(joined, "../") {
			return "", errors.New("its relative URL leads above the server's root")
		}

		if strings.Contains(server, "://") {
			server = strings.TrimSuffix(server, "/") + "/"
		}

		written = server + joined
	}

	_, err := parseAddress(written, gitProtocol)

	return written, err
}

// fill copies the parts into one folder, under the limits of one revision, unless that has been done.
func (a *assembly) fill(ctx context.Context, whole *folder) error {
	select {
	case whole.turn <- struct{}{}:
		defer func() { <-whole.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	if whole.omitted.Load() != nil {
		return nil
	}

	present := map[string]bool{}
	for _, one := range a.parts {
		present[one.path] = true
	}

	return writeTree(whole, a.limits, func(t *tree) error {
		for _, one := range a.parts {
			if err := one.copyInto(ctx, t); err != nil {
				return err
			}

			for _, omitted := range *one.omitted.Load() {
				if omitted.name = path.Join(one.path, omitted.name); !omitted.isLink && !present[omitted.name] {
					t.omitted = append(t.omitted, omitted)
				}
			}
		}

		return nil
	})
}

func (p part) copyInto(ctx context.Context, t *tree) error {
	files := os.DirFS(p.dir)

	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch target := path.Join(p.path, name); {
		case err != nil || target == ".":
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case entry.IsDir():
			return t.folder(target)
		case entry.Type() == fs.ModeSymlink:
			leadsTo, err := fs.ReadLink(files, name)
			if err != nil {
				return err
			}

			return t.link(target, leadsTo)
		default:
			return copyFile(files, name, t, target)
		}
	})
}

func copyFile(files fs.FS, name string, t *tree, target string) error {
	file, err := files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()

	info, err := file.Stat()
	if err != nil {
		return err
	}

	return t.file(target, info.Mode()&0o100 != 0, info.Size(), file)
}
