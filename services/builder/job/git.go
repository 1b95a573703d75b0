package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/redact"
	"github.com/decklog/decklog/services/agent/source"
	"github.com/decklog/decklog/services/builder/job/bundle"
)

const (
	knownHostsKey = "known_hosts"
	maxSubject    = 500
)

// commit is the one that is built.
type commit struct {
	buildv1.GitSourceRevision

	date time.Time
}

func (w *work) fetchGit(ctx context.Context, into bundle.Folder) error {
	access, err := w.gitAccess(w.Build.Spec.Source.Git.URI)
	if err != nil {
		return err
	}

	w.log.sayf("Cloning %s", shownURL(access.Repository.Repo))

	id, err := w.resolve(ctx, access)
	if err != nil {
		return err
	}

	described, err := w.Fetcher.Commit(ctx, access, id)
	if err != nil {
		return err
	}

	subject, _, _ := strings.Cut(described.Message, "\n")
	w.commit = &commit{date: described.Date, GitSourceRevision: buildv1.GitSourceRevision{
		Commit: id, Author: userOf(described.Author), Committer: userOf(described.Committer), Message: brief(subject),
	}}
	w.log.sayf("Commit %s by %q: %q", id, w.commit.Author.Name, w.commit.Message)

	if w.Fetched != nil {
		w.Fetched(&buildv1.SourceRevision{Type: buildv1.BuildSourceGit, Git: new(w.commit.GitSourceRevision)})
	}

	wanted := &message.Source{Path: w.Build.Spec.Source.ContextDir}

	files, err := w.Fetcher.OpenWithSubmodules(ctx, access, wanted, id, w.submoduleAccess)
	if err != nil {
		return err
	}

	w.closers = append(w.closers, files.Close)

	for _, address := range files.Submodules {
		w.log.sayf("With the submodule %s", shownURL(address))
	}

	return into.AddAll(os.DirFS(files.Dir))
}

func brief(text string) string { return redact.Shorten(text, maxSubject) }

func userOf(signature string) buildv1.SourceControlUser {
	name, address, _ := strings.Cut(signature, " <")

	return buildv1.SourceControlUser{Name: brief(name), Email: brief(strings.TrimSuffix(address, ">"))}
}

// resolve asks for a branch first, since the fetcher would take a name such as 1.x for a range of versions.
func (w *work) resolve(ctx context.Context, access source.Access) (string, error) {
	ref, now := w.Build.Spec.Source.Git.Ref, time.Now()

	if revision := w.Build.Spec.Revision; revision != nil && revision.Git != nil && revision.Git.Commit != "" {
		ref = revision.Git.Commit
	} else if ref != "" {
		id, err := w.Fetcher.Resolve(ctx, access, &message.Source{}, "refs/heads/"+ref, now)
		if !errors.Is(err, source.ErrNotFound) {
			return id, err
		}
	}

	return w.Fetcher.Resolve(ctx, access, &message.Source{}, ref, now)
}

// submoduleAccess shows the source's password to no other server, since whoever can commit chooses a submodule's.
func (w *work) submoduleAccess(uri string) (source.Access, error) {
	access, err := w.gitAccess(uri)

	return access.WithLoginOf(w.Build.Spec.Source.Git.URI), err
}

func (w *work) gitAccess(uri string) (source.Access, error) {
	git := w.Build.Spec.Source.Git
	access := source.Access{Repository: message.Repository{Repo: uri, NoProxy: ptr.Deref(git.NoProxy, "")}}

	var host string

	if address, err := url.Parse(uri); err == nil {
		proxies := map[string]*string{"http": git.HTTPProxy, "https": git.HTTPSProxy}
		host, access.Repository.Proxy = address.Hostname(), ptr.Deref(proxies[address.Scheme], "")
	}

	access.Repository.Insecure = strings.HasPrefix(uri, "https://") && slices.ContainsFunc(envOf(w.Build),
		func(variable corev1.EnvVar) bool {
			return variable.Name == "GIT_SSL_NO_VERIFY" && variable.Value == "true"
		})

	if w.Build.Spec.Source.SourceSecret == nil {
		return access, nil
	}

	secret, err := w.secret(w.Build.Spec.Source.SourceSecret.Name)
	if err != nil {
		return access, err
	}

	return access, logIn(&access, host, secret)
}

func logIn(access *source.Access, host string, secret *corev1.Secret) error {
	if _, found := secret.Data[".gitconfig"]; found {
		return fmt.Errorf("the Secret %q has a .gitconfig, which is not supported", secret.Name)
	}

	value := func(key string) string { return string(secret.Data[key]) }
	settings := &access.Repository

	// Hosts take a token as the password of any user.
	settings.Password = strings.TrimSpace(cmp.Or(value(corev1.BasicAuthPasswordKey), value("token")))
	if settings.Username = strings.TrimSpace(value(corev1.BasicAuthUsernameKey)); settings.Password != "" {
		settings.Username = cmp.Or(settings.Username, "builder")
	}

	settings.SSHPrivateKey = value(corev1.SSHAuthPrivateKey)
	access.KnownHosts = value(knownHostsKey)
	access.KnownHostsPlace = fmt.Sprintf("the key %s of the Secret %q", knownHostsKey, secret.Name)
	access.Authorities = map[string]string{host: value("ca.crt")}

	return nil
}
