package builder

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/moby/moby/client"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/builder/job/engine"
	"github.com/decklog/decklog/services/builder/registry"
)

func TestLimitsHold(t *testing.T) {
	s := newScene(t)
	limited := func(a *attempt) *attempt {
		a.Build.Spec.Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("32Mi"), "cpu": resource.MustParse("500m")}
		return a
	}
	const (
		show = "cd /sys/fs/cgroup; echo limits $(cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us memory.max cpu.max 2>/dev/null)"
		hog  = "dd if=/dev/zero of=/dev/null bs=200M count=1"
	)

	a := limited(s.inline("FROM BASE", "RUN "+show+"; "+hog))
	s.fails(a, buildv1.StatusReasonDockerBuildFailed, "memory limit")
	s.logged(a, "limits 33554432 50000")
	a = limited(s.assembling(show + "; " + hog))
	s.fails(a, buildv1.StatusReasonOutOfMemoryKilled, "out of memory")
	s.logged(a, "limits 33554432 50000")
	a = s.assembling(show)
	s.succeeds(a)
	s.logged(a, "limits 4294967296 200000")

	s.config.Limits = job.Limits{Processes: 20}
	a = s.assembling("for i in $(seq 40); do sleep 60 >/dev/null 2>&1 & done")
	s.fails(a, buildv1.StatusReasonGenericBuildFailed, "exit status")
	s.logged(a, "can't fork")
	a = s.inline("FROM BASE", "RUN cd /sys/fs/cgroup; until grep -qsx 20 pids/pids.max pids.max; do sleep 0.1; done; "+
		"for i in $(seq 40); do sleep 60 >/dev/null 2>&1 & done")
	s.config.Limits.Time = time.Minute
	s.fails(a, buildv1.StatusReasonDockerBuildFailed, "exit status")
	s.logged(a, "can't fork")

	s.config.Limits = job.Limits{Log: 2000}
	a = s.inline("FROM BASE", "RUN seq 100000")
	s.succeeds(a)
	s.logged(a, "reached its limit", "Pushed ")
	if size := len(a.log.String()); size > 3000 {
		t.Errorf("the log has %d bytes", size)
	}

	s.config.Limits = job.Limits{Time: time.Second}
	s.fails(s.inline("FROM BASE", "RUN "+forever), "DeadlineExceeded", "within 1s")
	s.config.Limits = job.Limits{Source: 1000}
	s.fails(s.assembling(strings.Repeat("#", 2000)), buildv1.StatusReasonFetchSourceFailed, "limit of 1000 bytes")
	s.config.Limits = job.Limits{Image: 1 << 20}
	s.fails(s.inline("FROM BASE"), buildv1.StatusReasonPullBuilderImageFailed, "larger than this builder allows")
	s.config.Limits = job.Limits{Image: 4 << 20}
	a = s.build(`source: {binary: {asFile: big}, dockerfile: "FROM scratch\nCOPY big /"}`)
	a.Binary = strings.NewReader(strings.Repeat("#", 5_000_000))
	s.fails(a, buildv1.StatusReasonPushImageToRegistryFailed, "exceeds the limit")
}

func TestAStepThatFillsTheDiskIsStopped(t *testing.T) {
	s := newScene(t)
	s.config.Limits = job.Limits{Image: 4 << 20, Time: 2 * time.Minute}
	const fill = "head -c 5000000 /dev/zero > /tmp/big; " + forever

	s.fails(s.inline("FROM BASE", "RUN "+fill), buildv1.StatusReasonDockerBuildFailed, "its files exceed the limit of 4194304 bytes")
	s.fails(s.assembling(fill), buildv1.StatusReasonGenericBuildFailed, "its files exceed the limit of 4194304 bytes")
}

const forever = "echo begun; sleep 3600"

// leavesNothing checks that what is there now was there before.
func (s *scene) leavesNothing(before []string) {
	s.Helper()
	if added := slices.DeleteFunc(s.remains(), func(name string) bool { return slices.Contains(before, name) }); len(added) > 0 {
		s.Errorf("left behind: %q", added)
	}
}

func TestABuildLeavesNothingHoweverItEnds(t *testing.T) {
	s := newLoneScene(t)
	before := s.remains()

	s.succeeds(s.inline("FROM BASE AS a", "VOLUME /data", "RUN touch /a", "FROM scratch", "COPY --from=a /a /"))
	s.succeeds(s.assembling(""))
	s.fails(s.inline("FROM BASE", "RUN touch /a", "RUN false"), buildv1.StatusReasonDockerBuildFailed, "exit status 1")
	s.leavesNothing(before)

	for _, a := range []*attempt{s.assembling(forever), s.inline("FROM BASE", "RUN touch /a", "RUN "+forever)} {
		ctx, cancel := context.WithCancelCause(t.Context())
		withdrawn := errors.New("withdrawn")
		a.log.cue, a.log.then = "begun", func() { cancel(withdrawn) }
		if err := s.run(ctx, a); !errors.Is(err, withdrawn) {
			t.Errorf("a cancelled build ended with %v\n%s", err, &a.log)
		}
		s.leavesNothing(before)
	}
}

// doomed is what the process that dies is told.
type doomed struct {
	Engine   string         `json:"engine"`
	Registry string         `json:"registry"`
	WorkDir  string         `json:"workDir"`
	Build    *buildv1.Build `json:"build"`
}

const doomedVariable = "BUILDER_TEST_DOOMED"

// dieDuringABuild is the main of a builder that runs one build until it is killed.
func dieDuringABuild() {
	var told doomed
	if json.Unmarshal([]byte(os.Getenv(doomedVariable)), &told) != nil {
		return
	}
	connection, err := client.New(client.WithHost(told.Engine))
	if err != nil {
		log.Fatal(err)
	}
	runner, err := job.New(job.Config{
		Engine: connection, WorkDir: told.WorkDir, Registries: registry.New(registry.Config{Insecure: []string{told.Registry}}),
	})
	if err == nil {
		_, err = runner.Run(context.Background(), job.Input{Build: told.Build, Log: os.Stdout})
	}
	log.Fatal(err)
}

// elsewhere returns once another process, with the same work folder, has begun a build's endless step.
func (s *scene) elsewhere(a *attempt) (kill func()) {
	s.Helper()
	told, err := json.Marshal(doomed{s.engine.Host, s.open.Host, s.config.WorkDir, a.Build})
	must(s.T, err)
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	s.Cleanup(cancel)
	builder := exec.CommandContext(ctx, os.Args[0])
	builder.Env, builder.Stderr = append(os.Environ(), doomedVariable+"="+string(told)), os.Stderr
	output, err := builder.StdoutPipe()
	must(s.T, err)
	must(s.T, builder.Start())
	// A hook's shell complains that it has no terminal, and a part of that can come first on the line.
	for lines := bufio.NewScanner(output); !strings.HasSuffix(lines.Text(), "begun"); {
		if !lines.Scan() {
			s.Fatal("the other builder has ended:", builder.Wait())
		}
	}
	return func() {
		must(s.T, builder.Process.Kill())
		_ = builder.Wait()
	}
}

func TestASweepClearsUpAfterTheDeadAndSparesTheLiving(t *testing.T) {
	s := newLoneScene(t)
	before := s.remains()
	hooked := s.inline("FROM BASE", "RUN touch /a")
	hooked.Build.Spec.PostCommit.Script = forever

	for _, a := range []*attempt{hooked, s.inline("FROM BASE", "RUN touch /a", "RUN "+forever)} {
		kill := s.elsewhere(a)
		during := s.remains()
		must(t, s.runner().Sweep(t.Context()))
		if after := s.remains(); len(after) != len(during) || len(during) < len(before)+4 {
			t.Errorf("a sweep turned a living builder's %q into %q", during, after)
		}
		kill()
		must(t, s.runner().Sweep(t.Context()))
		s.leavesNothing(before)
	}
}

func TestASweepRemovesWhatHasExpiredWhoeverMadeIt(t *testing.T) {
	s := newLoneScene(t)
	shared := engine.Engine{Client: s.engine.Client}
	platform, err := shared.Platform(t.Context())
	must(t, err)
	occupy := func(until time.Time) engine.Lease {
		lease := engine.NewLease(until, unique())
		must(t, shared.Load(t.Context(), lease, "base", engine.Cargo{
			Config: v1.ConfigFile{OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}},
		}))
		_, err := shared.Create(t.Context(), engine.Box{Lease: lease}, engine.Process{Image: lease.Image("base"), Command: []string{"none"}})
		must(t, err)
		return lease
	}

	current := occupy(time.Now().Add(time.Hour))
	before := s.remains()
	occupy(time.Now().Add(-time.Hour))
	must(t, s.runner().Sweep(t.Context()))
	if after := s.remains(); len(after) != len(before) {
		t.Errorf("the sweep left %q, want %q", after, before)
	}
	s.leavesNothing(before)
	must(t, shared.Release(t.Context(), func(lease engine.Lease) bool { return lease == current }))
}
