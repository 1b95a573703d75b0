package builder

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/tests/servers"
)

func TestADockerfileInGitIsBuiltAndPushed(t *testing.T) {
	s := newScene(t)
	git := sourcetest.NewGit(t, sourcetest.WithTLS(), sourcetest.WithPassword("builder", "git-token"))
	git.Tag("1.2.0", git.Commit(map[string]string{"README": "main"}))
	commit := git.CommitOn("1.x", map[string]string{
		"web/build/Containerfile": "ARG TAG=none\nFROM " + s.open.Host + "/base/busybox:$TAG AS Tools\nRUN echo made > /made\n" +
			"FROM replaced.example/base\nARG SIZE\nCOPY --from=tools /made /made\nCOPY . /app/\n" +
			"RUN echo \"$SIZE $COLOUR\" > /said \\\n  && cat /app/keys/token && echo grumble >&2\nLABEL own=1 team=theirs\nCMD [\"serve\"]\n",
		"web/index.html": "hello", "web/notes/a.md": "a", "web/notes/keep.md": "kept", "web/.dockerignore": "notes\n!notes/keep.md\nbuild\n",
	})
	a := s.build(fmt.Sprintf(`
	source:
	  git: {uri: %q, ref: 1.x}
	  contextDir: web
	  sourceSecret: {name: git}
	  secrets: [{secret: {name: npm}, destinationDir: keys}]
	  configMaps: [{configMap: {name: settings}}]
	strategy:
	  dockerStrategy:
	    from: {name: "BASE"}
	    dockerfilePath: build/Containerfile
	    buildArgs: [{name: TAG, value: "1"}, {name: SIZE, value: large}]
	    env: [{name: COLOUR, value: 'r"e\d $HOME'}]
	output: {imageLabels: [{name: team, value: shop}]}
	postCommit: {script: 'echo "checked $1 $(cat /made)"', args: [once]}`, git.URL),
		secret("git", "token", "git-token", "ca.crt", git.Authority), secret("npm", "token", "npm-token\n"))
	a.ConfigMaps = map[string]*corev1.ConfigMap{"settings": {Data: map[string]string{"settings.xml": "<a/>"}}}
	var fetched *buildv1.SourceRevision
	a.Fetched = func(revision *buildv1.SourceRevision) { fetched = revision }

	image := s.succeeds(a)
	s.hasFiles(image, map[string]string{
		"/made": "made\n", "/said": "large r\"e\\d $HOME\n", "/app/index.html": "hello", "/app/settings.xml": "<a/>",
		"/app/notes/keep.md": "kept", "/app/notes/a.md": absent, "/app/build/Containerfile": absent, "/app/Dockerfile": absent,
	})
	s.logged(a, "STEP 2/", ": FROM "+s.base+" AS Tools\n", "COPY . /app/\n", "***\n", "grumble\n", "checked once made\n")
	if log := a.log.String(); strings.Contains(log, "npm-token") || strings.Contains(log, "decklog.invalid") || strings.Contains(log, "\x1b") {
		t.Errorf("the log shows too much:\n%s", log)
	}
	if fetched == nil || fetched.Git.Commit != commit || fetched.Git.Committer.Email != "test@example.com" {
		t.Errorf("the revision is %+v", fetched)
	}
	for name, want := range map[string]string{
		"own": "1", "team": "shop", "io.openshift.build.commit.id": commit, "io.openshift.build.name": "web-1",
	} {
		if got := image.Config.Labels[name]; got != want {
			t.Errorf("the label %s is %q, want %q", name, got, want)
		}
	}
	if !slices.Contains(image.Config.Env, "OPENSHIFT_BUILD_COMMIT="+commit) || !slices.Equal(image.Config.Cmd, []string{"serve"}) {
		t.Errorf("the image's settings are %+v", image.Config)
	}

	tagged, err := s.open.Open(t, a.Build.Status.OutputDockerImageReference).Digest()
	must(t, err)
	base, err := s.open.Open(t, s.base).Manifest()
	must(t, err)
	if got := a.result.Image; got.Name != tagged.String() || got.DockerImageLayers[0].Name != base.Layers[0].Digest.String() {
		t.Errorf("the result is %+v, want %s on the base's own layer", got, tagged)
	}
}

func TestACommitIsFetchedOverSSH(t *testing.T) {
	s := newScene(t)
	git := sourcetest.NewGit(t)
	first := git.Commit(map[string]string{"Dockerfile": "FROM scratch\nCOPY version /\n", "version": "1"})
	git.Commit(map[string]string{"version": "2"})
	ssh := git.ServeSSH()
	spec := fmt.Sprintf(`{source: {git: {uri: %q}, sourceSecret: {name: git}}, revision: {git: {commit: %q}}}`, ssh.URL, first)

	s.fails(s.build(spec, secret("git", "ssh-privatekey", ssh.PrivateKey)),
		buildv1.StatusReasonFetchSourceFailed, `add it to the key known_hosts of the Secret "git"`)
	image := s.succeeds(s.build(spec, secret("git", "ssh-privatekey", ssh.PrivateKey, "known_hosts", ssh.KnownHosts)))
	s.hasFiles(image, map[string]string{"/version": "1", "/bin/busybox": absent})
}

func TestSubmodulesAreFetchedAndThePasswordStaysOnItsServer(t *testing.T) {
	s := newScene(t)
	git, public := sourcetest.NewGit(t, sourcetest.WithPassword("builder", "git-token")), sourcetest.NewGit(t)
	guarded := sourcetest.NewGit(t, sourcetest.WithPassword("builder", "git-token"))
	own := git.CommitOn("theme", map[string]string{"colour": "blue"})
	withLibrary := func(library *sourcetest.Git) *attempt {
		git.Commit(map[string]string{
			"Dockerfile": "FROM scratch\nCOPY . /\n", "theme": sourcetest.Submodule + own,
			"library": sourcetest.Submodule + library.Commit(map[string]string{"version": "1"}),
			".gitmodules": fmt.Sprintf("[submodule \"a\"]\npath = theme\nurl = ../%s\n[submodule \"b\"]\npath = library\nurl = %s\n",
				path.Base(git.URL), library.URL),
		})
		library.Commit(map[string]string{"version": "2"})
		return s.build(fmt.Sprintf("source: {git: {uri: %q}, sourceSecret: {name: git}}", git.URL), secret("git", "token", "git-token"))
	}

	s.hasFiles(s.succeeds(withLibrary(public)), map[string]string{"/theme/colour": "blue", "/library/version": "1"})
	s.fails(withLibrary(guarded), buildv1.StatusReasonFetchSourceFailed, `submodule "library": repository `+guarded.URL+": access denied")
}

func TestUploadsImagesAndURLsAreInputs(t *testing.T) {
	s := newScene(t)
	s.private.Push(t, "shop/assets:1", servers.Image{Files: map[string]string{"/assets/logo": "logo", "/tool": "tool"}})
	s.open.Push(t, "base/onbuild:1", servers.Image{Config: v1.Config{OnBuild: []string{"COPY page /triggered"}}})
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "fetched") }))
	defer web.Close()

	a := s.build(fmt.Sprintf(`
	source:
	  binary: {}
	  images:
	  - from: {name: "%s/shop/assets:1"}
	    as: [assets]
	    pullSecret: {name: pull}
	    paths: [{sourcePath: /assets, destinationDir: whole}, {sourcePath: /assets/., destinationDir: within}]`, s.private.Host),
		s.private.Secret("pull"))
	a.Binary = bytes.NewReader(sourcetest.Archive(t, map[string]string{
		"page": "page", "Dockerfile": "FROM " + s.open.Host + "/base/onbuild:1\nCOPY . /in\nCOPY --from=assets /tool /\n" +
			"ENV FROM=" + fromAfar(web.URL) + "\nADD $FROM/file.txt page /added/\n",
	}))
	image := s.succeeds(a)
	s.hasFiles(image, map[string]string{
		"/in/whole/assets/logo": "logo", "/in/within/logo": "logo", "/tool": "tool", "/triggered": "page",
		"/added/file.txt": "fetched", "/added/page": "page", "/in/file.txt": absent,
	})

	a = s.build(`source: {binary: {asFile: app.jar}, dockerfile: "FROM scratch\nARG JAR=app.jar\nADD ${JAR} /"}`)
	a.Binary = strings.NewReader("jar")
	s.hasFiles(s.succeeds(a), map[string]string{"/app.jar": "jar"})
}

func TestSecretsPullAndPush(t *testing.T) {
	s := newScene(t)
	s.private.Push(t, "shop/base:1", servers.Image{Files: map[string]string{"/licence": "ours"}})
	private := func(push string) *attempt {
		a := s.build(fmt.Sprintf(`{source: {dockerfile: "FROM %s/shop/base:1"}, output: {%s},
			strategy: {dockerStrategy: {pullSecret: {name: login}}}}`, s.private.Host, push), s.private.Secret("login"))
		a.Build.Status.OutputDockerImageReference = s.private.Host + "/shop/web:2"
		return a
	}

	s.fails(private(""), buildv1.StatusReasonPushImageToRegistryFailed, "denies access")
	s.fails(private("pushSecret: {name: other}"), buildv1.StatusReasonMissingPushSecret, `"other"`)
	must(t, s.run(t.Context(), private("pushSecret: {name: login}")))
	s.hasFiles(s.private.Pull(t, s.private.Host+"/shop/web:2"), map[string]string{"/licence": "ours"})
}

func TestEachFailureHasItsReason(t *testing.T) {
	s := newScene(t)
	git := sourcetest.NewGit(t)
	git.Commit(map[string]string{"README": "only"})
	inGit := func(more string) *attempt { return s.build(fmt.Sprintf("source: {git: {uri: %q%s}", git.URL, more)) }

	s.fails(inGit(", ref: nowhere}"), buildv1.StatusReasonFetchSourceFailed, `"nowhere" not found`)
	s.fails(inGit("}, contextDir: web"), buildv1.StatusReasonInvalidContextDirectory, `"web"`)
	s.fails(inGit("}"), buildv1.StatusReasonManageDockerfileFailed, `"Dockerfile": file does not exist`)
	s.fails(s.inline("FROM BASE", "RUN --mount=type=cache true"), buildv1.StatusReasonManageDockerfileFailed, "line 2")
	s.fails(s.inline("FROM BASE-not"), buildv1.StatusReasonPullBuilderImageFailed, "no such image")
	s.fails(s.inline("FROM "+fromAfar(s.base)), buildv1.StatusReasonPullBuilderImageFailed, "the builder's --insecure-registry")
	s.fails(s.inline("FROM BASE", "RUN exit 3"), buildv1.StatusReasonDockerBuildFailed, "step 2, RUN exit 3: exit status 3")
	s.fails(s.inline("FROM BASE", "COPY lost /"), buildv1.StatusReasonDockerBuildFailed, "lost")
	s.fails(s.build(`source: {images: [{from: {name: "BASE"}, paths: [{sourcePath: /lost, destinationDir: .}]}]}`),
		buildv1.StatusReasonFetchImageContentFailed, `"/lost"`)
	s.fails(s.build(`{source: {dockerfile: FROM BASE}, postCommit: {command: ["false"]}}`),
		buildv1.StatusReasonPostCommitHookFailed, "exit status 1")
}
