package render

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	remoteStart = regexp.MustCompile(`(?i)^(git::)?([a-z][a-z0-9+.-]*://|[a-z][a-z0-9-]*@|github\.com[/:])`)
	gitHubStart = regexp.MustCompile(`(?i)^github\.com[/:]`)
	// baseHost matches up to the first segment of the repository's path, in a URL or in git's USER@HOST:PATH.
	baseHost = regexp.MustCompile(`(?i)^((https?|ssh)://[^/]+/|[a-z][a-z0-9-]*@[^/:]+[/:])`)

	// repositoryEnds are how Kustomize tells a repository from the folder in it. The first to match decides.
	repositoryEnds = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?_git/[^/]+)(.*)$`),
		regexp.MustCompile(`^(.+?)//(.*)$`),
		regexp.MustCompile(`^(.+?\.git)(/.*|)$`),
		regexp.MustCompile(`^([^/]+/[^/]+)(.*)$`),
	}
)

func looksRemote(name string) bool { return remoteStart.MatchString(name) }

// parseBase reads the URL of a remote base, such as https://HOST/ORG/REPO//FOLDER?ref=v1.
func parseBase(name string) (remote, error) {
	address, query, _ := strings.Cut(strings.TrimPrefix(name, "git::"), "?")
	address = gitHubStart.ReplaceAllString(address, "https://github.com/")

	if slices.Contains(manifestExtensions, path.Ext(address)) {
		return remote{}, errDownload
	}

	host := baseHost.FindString(address)
	if host == "" {
		return remote{}, errors.New("a remote base must be in a git repository, reached over HTTP, HTTPS or SSH")
	}

	settings, err := url.ParseQuery(query)
	if err != nil {
		return remote{}, errors.New("the URL's query is malformed")
	}

	if !strings.Contains(host, "://") {
		host = host[:len(host)-1] + ":"
	}

	for _, end := range repositoryEnds {
		if parts := end.FindStringSubmatch(address[len(host):]); parts != nil {
			folder, err := locate(".", parts[2])

			return remote{URL: host + parts[1], Path: folder, Revision: cmp.Or(settings.Get("ref"), settings.Get("version"))}, err
		}
	}

	return remote{}, errors.New("put // between the repository and the folder in it")
}
