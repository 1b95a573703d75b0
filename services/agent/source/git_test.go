package source

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

func TestRevisionsResolveToCommits(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	says(t, failure(t, f, at(git.URL), whole, ""), "the repository is empty")
	check(t, f.Check(t.Context(), at(git.URL)))

	commits := make([]string, 0, 5)
	for i := range 5 {
		commits = append(commits, git.Commit(files{"n": strconv.Itoa(i)}))
	}

	side := git.CommitOn("feature/a", files{"n": "side"})
	git.Tag("v1.2.0", commits[1])
	git.AnnotatedTag("v1.10.0", commits[2])
	git.Tag("v2.0.0-rc.1", commits[3])
	git.Tag("web/v1.0.0", commits[3])
	git.Tag("web/v1.1.0", side)
	git.Tag("both", commits[1])
	git.Ref("refs/heads/both", commits[2])
	git.Ref("refs/heads/3.x", commits[3])
	git.Ref("refs/pull/7/head", side)

	for _, c := range []struct{ revision, prefix, want string }{
		{"", "", commits[4]},
		{"HEAD", "", commits[4]},
		{"main", "", commits[4]},
		{"refs/heads/main", "", commits[4]},
		{"feature/a", "", side},
		{"refs/pull/7/head", "", side},
		{"pull/7/head", "", side},
		{"v1.2.0", "", commits[1]},
		{"v1.10.0", "", commits[2]},
		{"both", "", commits[2]},
		{"refs/tags/both", "", commits[1]},
		{"1.*", "", commits[2]},
		{"*", "", commits[2]},
		{"~1.2", "", commits[1]},
		{">=2.0.0-0", "", commits[3]},
		{"3.x", "", commits[3]},
		{"1.*", "web/", side},
		{"v1.0.0", "web/", commits[3]},
		{"main", "web/", commits[4]},
		{commits[0], "", commits[0]},
		{strings.ToUpper(side), "", side},
		{side[:7], "", side},
		{commits[0][:8], "", commits[0]},
	} {
		got, err := f.Resolve(t.Context(), at(git.URL), &message.Source{TagPrefix: c.prefix}, c.revision, time.Now())
		if got != c.want || err != nil {
			t.Errorf("%q with the prefix %q is %s, %v; want %s", c.revision, c.prefix, got, err, c.want)
		}
	}

	for _, revision := range []string{"other", "9.*", "0000000", strings.Repeat("1", 40)} {
		is(t, failure(t, f, at(git.URL), whole, revision), ErrNotFound)
	}

	says(t, failure(t, f, at(git.URL), &message.Source{TagPrefix: "web/"}, "v1.2.0"), `tags that begin with "web/"`)

	branches, tags, err := f.Refs(t.Context(), at(git.URL))
	check(t, err)
	same(t, branches, []string{"3.x", "both", "feature/a", "main"})
	same(t, tags, []string{"both", "v1.10.0", "v1.2.0", "v2.0.0-rc.1", "web/v1.0.0", "web/v1.1.0"})
}

func TestAThousandApplicationsCauseOneListingAndOneFetch(t *testing.T) {
	git, f, all := sourcetest.NewGit(t), newFetcher(t), files{}
	for i := range 100 {
		all[fmt.Sprintf("app%d/a.yaml", i)] = strconv.Itoa(i)
	}

	git.Commit(files{"old": "history that is not needed"})
	git.Commit(all)

	crowd := func() {
		var applications sync.WaitGroup

		began := time.Now()

		for i := range 1000 {
			applications.Go(func() {
				src := &message.Source{Path: fmt.Sprint("app", i%100)}

				commit, err := f.Resolve(t.Context(), at(git.URL), src, "main", began)
				if err != nil {
					t.Error(err)
				} else if opened, err := f.Open(t.Context(), at(git.URL), src, commit); err != nil {
					t.Error(err)
				} else {
					opened.Close()
				}
			})
		}

		applications.Wait()
	}

	crowd()
	same(t, []int{git.Listings(), git.Fetches(), git.ObjectsSent()}, []int{1, 1, 203})

	git.Commit(files{"app7/a.yaml": "changed"})
	crowd()
	same(t, []int{git.Listings(), git.Fetches(), git.ObjectsSent()}, []int{2, 2, 203 + 4})
}

func TestACommitThatIsNoTipIsFoundInTheHistory(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	first, second := git.Commit(files{"a": "1"}), git.Commit(files{"a": "2"})
	tag := git.AnnotatedTag("v1", git.Commit(files{"a": "3"}))
	git.Commit(files{"a": "4"})

	holds(t, f, at(git.URL), whole, "main", files{"a": "4"})
	holds(t, f, at(git.URL), whole, tag, files{"a": "3"})
	holds(t, f, at(git.URL), whole, first, files{"a": "1"})
	holds(t, f, at(git.URL), whole, second, files{"a": "2"})
	same(t, git.Fetches(), 3)

	// This one was pushed and passed after the last listing.
	fifth, sent := git.Commit(files{"a": "5"}), git.ObjectsSent()
	git.Commit(files{"a": "6"})
	holds(t, f, at(git.URL), whole, fifth, files{"a": "5"})
	same(t, git.ObjectsSent()-sent, 6)
}

func TestAnAnnotatedTagComesWithoutItsHistory(t *testing.T) {
	git := sourcetest.NewGit(t)
	git.Commit(files{"a": "1"})
	git.AnnotatedTag("v1", git.Commit(files{"a": "2"}))
	git.Commit(files{"a": "3"})

	holds(t, newFetcher(t), at(git.URL), whole, "v1", files{"a": "2"})
	same(t, git.ObjectsSent(), 4)
}

func TestARevisionThatIsTooLargeIsFetchedOnce(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	git.Commit(files{"a": strings.Repeat("a", 2000)})
	f.limits.file = 1000

	is(t, failure(t, f, at(git.URL), whole, ""), ErrTooLarge)
	is(t, failure(t, f, at(git.URL), whole, ""), ErrTooLarge)
	same(t, git.Fetches(), 1)
}

func TestWhatOneMayFetchIsNotGivenToAnother(t *testing.T) {
	git, f := sourcetest.NewGit(t, sourcetest.WithPassword("user", password)), newFetcher(t)
	commit := git.Commit(files{"a": "private"})
	holds(t, f, signedIn(git.URL), whole, "", files{"a": "private"})
	holds(t, f, at(strings.Replace(git.URL, "://", "://user:"+password+"@", 1)), whole, "", files{"a": "private"})

	wrong := signedIn(git.URL)
	wrong.Repository.Password = "another"

	for _, access := range []Access{at(git.URL), wrong} {
		_, err := f.Resolve(t.Context(), access, whole, "", time.Time{})
		is(t, err, ErrDenied)
		_, err = f.Open(t.Context(), access, whole, commit)
		is(t, err, ErrDenied)
		_, err = f.Commit(t.Context(), access, commit)
		is(t, err, ErrDenied)
	}
}

func TestWhatIsNotFetchedFailsTheSourcesThatTakeItIn(t *testing.T) {
	const pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"

	git, f := sourcetest.NewGit(t), newFetcher(t)
	git.Commit(files{"web/logo.png": pointer, "webs/vendor": sourcetest.Submodule, "large/crds.yaml": pointer})

	for _, src := range []*message.Source{{Path: "web"}, {Ref: "values"}} {
		holds(t, f, at(git.URL), src, "", files{"web/logo.png": pointer})
	}

	for path, want := range map[string]string{
		"webs": "submodule", "./webs/vendor/": "submodule", "webs/vendor/base": "submodule", "large": "Git LFS", ".": "Git LFS",
	} {
		says(t, failure(t, f, at(git.URL), &message.Source{Path: path}, ""), want)
	}

	git.Commit(files{"to/folder": sourcetest.Link("../webs"), "into/file": sourcetest.Link("../webs/vendor/a"), "beside/file": sourcetest.Link("../webs/a")})
	says(t, failure(t, f, at(git.URL), &message.Source{Path: "to"}, ""), `"to/folder" leads to "webs/vendor", which is a git submodule`)
	says(t, failure(t, f, at(git.URL), &message.Source{Path: "into"}, ""), "submodule")
	check(t, failure(t, f, at(git.URL), &message.Source{Path: "beside"}, ""))

	withLFS := at(git.URL)
	withLFS.Repository.EnableLFS = true
	says(t, failure(t, f, withLFS, &message.Source{Path: "web"}, ""), `"web/logo.png" is kept in Git LFS`)
}

func newSigner(t *testing.T) (*openpgp.Entity, string) {
	t.Helper()

	signer, err := openpgp.NewEntity("Test", "", "test@example.com", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	check(t, err)

	var public strings.Builder

	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	check(t, err)
	check(t, signer.Serialize(armored))
	check(t, armored.Close())

	return signer, public.String()
}

func TestCommitsAreDescribedAndVerified(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	unsigned := git.Commit(files{"a": "1"})
	git.AnnotatedTag("v1", unsigned)

	signer, key := newSigner(t)
	_, otherKey := newSigner(t)
	git.Signer = signer
	signed := git.Commit(files{"a": "2"})

	described, err := f.Commit(t.Context(), at(git.URL), unsigned)
	check(t, err)
	same(t, described, &Commit{"Test <test@example.com>", "Test <test@example.com>", time.Unix(1_700_000_000, 0), "Change a", []string{"v1"}})

	id, err := f.Verify(t.Context(), at(git.URL), signed, []string{"no key", otherKey, key})
	check(t, err)
	same(t, id, signer.PrimaryKey.KeyIdString())

	_, err = f.Verify(t.Context(), at(git.URL), signed, []string{otherKey})
	is(t, err, ErrUnverified)
	_, err = f.Verify(t.Context(), at(git.URL), unsigned, []string{key})
	says(t, err, "is not signed")
}

func overSSH(server sourcetest.SSH) Access {
	return Access{Repository: message.Repository{Repo: server.URL, SSHPrivateKey: server.PrivateKey}, KnownHosts: server.KnownHosts}
}

func TestSSHChecksTheHostKey(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	first := git.Commit(files{"a": "1"})
	git.Commit(files{"a": "2"})

	server, other := git.ServeSSH(), git.ServeSSH()
	access := overSSH(server)
	access.KnownHosts = "# a comment\nnot a key\n" + other.KnownHosts + server.KnownHosts
	holds(t, f, access, whole, "", files{"a": "2"})
	holds(t, f, access, whole, first, files{"a": "1"})

	access.KnownHosts = other.KnownHosts
	says(t, f.Check(t.Context(), access), "is not known")

	host, _, _ := strings.Cut(server.KnownHosts, " ")
	_, otherKey, _ := strings.Cut(other.KnownHosts, " ")
	access.KnownHosts = host + " " + otherKey
	says(t, f.Check(t.Context(), access), "differs from the one")

	access.Repository.Insecure = true
	check(t, f.Check(t.Context(), access))

	access.Repository.Repo += "'; id"
	says(t, f.Check(t.Context(), access), "no such repository")

	access.Repository.SSHPrivateKey = other.PrivateKey
	is(t, f.Check(t.Context(), access), ErrDenied)
}

func FuzzRefs(f *testing.F) {
	line := func(text string) string { return fmt.Sprintf("%04x%s\n", len(text)+5, text) }
	hash := strings.Repeat("a", 40)

	f.Add(line(hash+" HEAD\x00ofs-delta symref=HEAD:refs/heads/main") + line(hash+" refs/heads/main") + "0000")
	f.Add(line("# service="+uploadPack) + "0000" + line(hash+" refs/tags/v1\x00shallow") + line(hash+" refs/tags/v1^{}") + "0000")
	f.Add("0000")

	c := &connection{remote: &remote{Fetcher: &Fetcher{limits: limits{listing: 1 << 16}}}}

	f.Fuzz(func(t *testing.T, said string) {
		listed, err := c.readRefs(strings.NewReader(said))
		if err != nil {
			return
		}

		for name := range listed.commits {
			if name != "HEAD" && !strings.Contains(said, name) {
				t.Errorf("the server did not name %q", name)
			}
		}

		// Whatever it offers, a request can be made of it.
		_, err = wish{wants: []plumbing.Hash{listed.advertised("HEAD")}}.encode(listed.offers)
		check(t, err)
	})
}
