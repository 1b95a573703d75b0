package builder

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/tests/servers"
)

// rawManifest is one that is pushed as it is.
type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error) { return m, nil }

// publishAs pushes a manifest with the layers of an image in that repository, and another image's configuration.
func (s *scene) publishAs(tag string, layers v1.Image, config *v1.ConfigFile) {
	s.Helper()
	target, err := name.NewTag(s.open.Host + "/" + tag)
	must(s.T, err)
	manifest, err := layers.Manifest()
	must(s.T, err)
	encoded, err := json.Marshal(config)
	must(s.T, err)
	blob := static.NewLayer(encoded, manifest.Config.MediaType)
	must(s.T, remote.WriteLayer(target.Context(), blob))
	manifest.Config.Size = int64(len(encoded))
	manifest.Config.Digest, err = blob.Digest()
	must(s.T, err)
	encoded, err = json.Marshal(manifest)
	must(s.T, err)
	must(s.T, remote.Put(target, rawManifest(encoded)))
}

func TestAnotherProjectsImagesStayInTheEngine(t *testing.T) {
	s := newScene(t)
	theirs := s.private.Host + "/bank/app:1"
	byDigest := s.private.Push(t, "bank/app:1", servers.Image{Files: map[string]string{"/ledger": unique()}})
	fromTheirs := func() *attempt {
		a := s.inline("FROM "+theirs, "LABEL bank=1").of("bank", "uid-of-bank")
		a.Build.Status.OutputDockerImageReference = ""
		return a
	}
	owner := fromTheirs()
	owner.Keys, _ = registry.KeysOf(s.private.Secret("login"))
	must(t, s.run(t.Context(), owner))

	// Every name that the engine now has for it, and one that only the engine knows.
	built, err := s.engine.Client.ImageList(t.Context(), client.ImageListOptions{Filters: client.Filters{}.Add("label", "bank=1")})
	must(t, err)
	base, err := s.engine.Client.ImageInspect(t.Context(), built.Items[0].ParentID)
	must(t, err)
	local := s.open.Host + "/local/only:1"
	_, err = s.engine.Client.ImageTag(t.Context(), client.ImageTagOptions{Source: base.ID, Target: local})
	must(t, err)
	id := strings.TrimPrefix(base.ID, "sha256:")

	for _, known := range []string{theirs, byDigest, base.ID, id, id[:12], base.RepoTags[0], local} {
		trigger := s.open.Push(t, "shop/trigger:1", servers.Image{Config: v1.Config{OnBuild: []string{"COPY --from=" + known + " /ledger /"}}})
		for _, lines := range [][]string{
			{"FROM " + known},
			{"FROM scratch", "COPY --from=" + known + " /ledger /"},
			{"ARG A=" + known[:5], "ARG B=" + known[5:], "FROM $A$B"},
			{"FROM scratch AS first", "ONBUILD COPY --from=" + known + " /ledger /", "FROM first"},
			{"FROM " + trigger},
		} {
			s.fails(s.inline(lines...).of("shop", "uid-of-shop"), buildv1.StatusReasonPullBuilderImageFailed, known)
		}
		s.fails(s.build(fmt.Sprintf(`strategy: {sourceStrategy: {from: {name: %q}}}`, known)), buildv1.StatusReasonPullBuilderImageFailed, known)
		s.fails(s.build(fmt.Sprintf(`source: {images: [{from: {name: %q}, paths: [{sourcePath: /ledger}]}]}`, known)),
			buildv1.StatusReasonFetchImageContentFailed, known)
	}

	t.Run("and from their owner, once its key is gone", func(*testing.T) {
		s.fails(fromTheirs(), buildv1.StatusReasonPullBuilderImageFailed, "denies access")
	})

	t.Run("and from an image that only claims their layers", func(t *testing.T) {
		config, err := s.private.Open(t, theirs).ConfigFile()
		must(t, err)
		filler := s.open.Open(t, s.open.Push(t, "shop/claim:filler", servers.Image{Files: map[string]string{"/ledger": "guess"}}))
		s.publishAs("shop/claim:1", filler, config)
		s.fails(s.inline("FROM "+s.open.Host+"/shop/claim:1"), buildv1.StatusReasonPullBuilderImageFailed, "a layer is not the one")
	})
}

func TestOnlyOneConfigsBuildsShareACache(t *testing.T) {
	s := newScene(t)
	uid := unique()
	for _, from := range []string{"FROM BASE", "FROM BASE AS tools\nFROM scratch\nCOPY --from=tools /bin /bin"} {
		roll := func(project string, strategy buildv1.DockerBuildStrategy) (string, *attempt) {
			a := s.inline(from, "RUN cat /proc/sys/kernel/random/uuid > /rolled").of(project, uid)
			a.Build.Spec.Strategy.DockerStrategy = &strategy
			return s.succeeds(a).Files["/rolled"], a
		}
		first, _ := roll("shop", buildv1.DockerBuildStrategy{})
		if again, a := roll("shop", buildv1.DockerBuildStrategy{}); again != first || strings.Contains(a.log.String(), "Pulling") {
			t.Errorf("%s: the config's second build did not use the cache:\n%s", from, &a.log)
		}
		if again, a := roll("shop", buildv1.DockerBuildStrategy{ForcePull: true}); again != first || !strings.Contains(a.log.String(), "Pulling") {
			t.Errorf("%s: forcePull did not pull, or lost the cache:\n%s", from, &a.log)
		}
		if fresh, _ := roll("shop", buildv1.DockerBuildStrategy{NoCache: true}); fresh == first {
			t.Errorf("%s: noCache used the cache", from)
		}
		if other, _ := roll("bank", buildv1.DockerBuildStrategy{}); other == first {
			t.Errorf("%s: another project got the cached step", from)
		}
	}
}

func TestTheFenceHoldsInARegistryThatAsksForNothing(t *testing.T) {
	s := newScene(t)
	s.open.Push(t, "bank/app:1", servers.Image{})
	fenced := func(lines ...string) *attempt {
		a := s.inline(lines...)
		a.Fence = registry.Fence{Hosts: []string{s.open.Host}, Open: []string{"shop", "base/busybox"}}
		return a
	}

	s.succeeds(fenced("FROM BASE"))
	s.fails(fenced("FROM "+s.open.Host+"/bank/app:1"), buildv1.StatusReasonPullBuilderImageFailed, "another project's")
	s.fails(fenced("FROM BASE", "ADD http://"+s.open.Host+"/v2/bank/app/manifests/1 /"), buildv1.StatusReasonFetchSourceFailed, "another project's")
	s.fails(fenced("FROM BASE", "ADD http://"+s.open.Host+"/v2/_catalog /"), buildv1.StatusReasonFetchSourceFailed, "another project's")
	pushing := fenced("FROM BASE")
	pushing.Build.Status.OutputDockerImageReference = s.open.Host + "/bank/app:1"
	s.fails(pushing, buildv1.StatusReasonPushImageToRegistryFailed, "another project's")
}

func TestStepsJoinANetworkThatKeepsThemApart(t *testing.T) {
	s := newScene(t)
	printed := s.succeeds(s.inline("FROM BASE", "RUN hostname -i > /address")).Files["/address"]
	address, err := netip.ParseAddr(strings.TrimSpace(printed))
	must(t, err)
	networks, err := s.engine.Client.NetworkList(t.Context(), client.NetworkListOptions{})
	must(t, err)

	if !slices.ContainsFunc(networks.Items, func(known network.Summary) bool {
		return known.Options["com.docker.network.bridge.enable_icc"] == "false" && known.IPAM.Config[0].Subnet.Contains(address)
	}) {
		t.Errorf("a step had the address %s, among %+v", address, networks.Items)
	}
}

func TestADownloadDoesNotReachTheBuildersOwnMachine(t *testing.T) {
	s := newScene(t)
	local := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a build has reached loopback") }))
	defer local.Close()
	leading := httptest.NewServer(http.RedirectHandler(local.URL, http.StatusFound))
	defer leading.Close()

	for _, url := range []string{local.URL, fromAfar(leading.URL)} {
		s.fails(s.inline("FROM scratch", "ADD "+url+"/file /"), buildv1.StatusReasonFetchSourceFailed, "the builder's own machine")
	}
}

func TestAStepHasNeitherTheHostsNetworkNorItsPrivileges(t *testing.T) {
	s := newScene(t)
	own, err := os.Readlink("/proc/self/ns/net")
	must(t, err)
	look := func() map[string]string {
		return s.succeeds(s.inline("FROM BASE", "RUN readlink /proc/self/ns/net > /net; ls /sys/class/net > /links; "+
			"mkdir /mnt; mount -t tmpfs none /mnt; echo $? > /mounted; ls /var/run/docker.sock > /socket; true")).Files
	}
	if files := look(); files["/net"] == own+"\n" || files["/mounted"] == "0\n" || files["/socket"] != "" || !strings.Contains(files["/links"], "eth0") {
		t.Errorf("a step saw the network %q of %q, mounted with %q, and found %q", files["/net"], files["/links"], files["/mounted"], files["/socket"])
	}
	s.config.Network = "none"
	if links := look()["/links"]; strings.Contains(links, "eth0") {
		t.Errorf("a step that is cut off has the links %q", links)
	}
}
