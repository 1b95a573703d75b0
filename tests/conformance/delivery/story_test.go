package delivery

import (
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/moby/client"

	"github.com/decklog/decklog/tests/servers"
)

// endless is a build.sh that only a cancellation or a death ends.
const endless = "echo waiting; sleep 600"

func (s *scene) instantiate(files map[string]string) {
	s.Helper()
	s.git.Commit(files)
	s.oc.Run("new-app -f testdata/shop.yaml -p REPOSITORY="+s.git.URL, "Success")
}

func (s *scene) serves(image, page string) {
	s.Helper()
	if got := s.registry.Pull(s, image).Files["/tmp/app/index.html"]; got != page {
		s.Fatalf("%s serves %q, want %q", image, got, page)
	}
}

func deliversAndGoesBack(s *scene) {
	s.attach()
	s.instantiate(map[string]string{"index.html": "one"})
	s.oc.Run("logs -f bc/web", "assembling")
	first := s.built("web", 1)
	s.serves(first, "one")
	s.rollsOut("web", 1, 2, first)

	s.await("routes/web", fields{`status.ingress.0.conditions.#(type=="Carried").status`: "True"})
	fields{
		"spec.rules.0.host":                         "web-shop.apps.example.com",
		"spec.rules.0.http.paths.0.backend.service": `{"name":"web","port":{"number":80}}`,
	}.Check(s, s.cluster.Look(s, s.pathOf("ingresses/web")))

	commit := s.push("web", map[string]string{"index.html": "two"})
	s.oc.Run("logs -f build/web-2", commit, "assembling")
	second := s.built("web", 2)
	s.serves(second, "two")
	s.rollsOut("web", 2, 2, second)
	s.tracesTheRolloutToThePush()

	s.oc.Run("rollback web", "rolled back to web-1")
	s.rollsOut("web", 3, 2, first)

	s.push("web", map[string]string{"build.sh": endless})
	endOfLog := s.oc.Follow("logs -f build/web-3", "waiting")
	s.oc.Run("cancel-build web-3", "web-3 cancelled")
	endOfLog()
	s.await("builds/web-3", fields{"status.phase": "Cancelled", "status.reason": "CancelledBuild"})
	s.awaitAnIdleEngine()

	s.push("web", map[string]string{"build.sh": "echo the basket does not compile; exit 3"})
	failed := s.await("builds/web-4", fields{"status.phase": "Failed"})
	servers.Says(s, failed.Get("status.message").Str, "assemble", "3")
	s.oc.Run("get build web-4", "Failed (GenericBuildFailed)")
	s.oc.Run("describe build web-4", "the basket does not compile")

	// Neither of those has moved anything.
	s.oc.Run("get istag web:latest", second)
	s.rollsOut("web", 3, 2, first)
}

// tracesTheRolloutToThePush asks as the member, who may see no more than the project.
func (s *scene) tracesTheRolloutToThePush() {
	s.Helper()
	trace, err := s.member.Run(s.Context(), "",
		"log", "dc/web", "-n", s.project, "--type", "RolloutCompleted", "--tail", "1", "--causes")
	must(s, err)
	servers.Says(s, trace, "RolloutCompleted", "ImageTriggered", "ImagePushed", "BuildReported",
		"system:webhook:github  Created  builds.build.openshift.io/web-2")
}

// awaitAnIdleEngine waits for every container that there is now to be removed.
func (s *scene) awaitAnIdleEngine() {
	s.Helper()
	containers, err := s.engine.Client.ContainerList(s.Context(), client.ContainerListOptions{All: true})
	must(s, err)
	for _, container := range containers.Items {
		removal := s.engine.Client.ContainerWait(s.Context(), container.ID, client.ContainerWaitOptions{Condition: "removed"})
		select {
		case <-removal.Result:
		case err := <-removal.Error:
			servers.Says(s, err.Error(), "No such container")
		case <-time.After(time.Minute):
			s.Fatalf("the engine still has a container that runs %s", container.Command)
		}
	}
}

// loseABuilder kills one during a build. The function returned waits for that build to fail.
func (s *scene) loseABuilder(builder *servers.Agent) (awaitFailure func()) {
	s.Helper()
	s.instantiate(map[string]string{"build.sh": endless})
	endOfLog := s.oc.Follow("logs -f bc/web", "waiting")
	builder.Kill()

	return func() {
		s.await("builds/web-1", fields{"status.phase": "Failed", "status.reason": "BuilderLost"})
		endOfLog()
		s.awaitAnIdleEngine()
	}
}

// buildsAnUpload is the first example of the builder's manual.
func buildsAnUpload(s *scene) {
	folder := s.TempDir()
	must(s, os.WriteFile(filepath.Join(folder, "greeting"), []byte("hi\n"), 0o600))
	must(s, os.WriteFile(filepath.Join(folder, "Dockerfile"), []byte("FROM scratch\nCOPY greeting /\n"), 0o600))

	s.oc.Run("new-build --name hello --binary")
	s.oc.Run("start-build hello --follow --from-dir "+folder, "COPY greeting /")
	if got := s.registry.Pull(s, s.built("hello", 1)).Files["/greeting"]; got != "hi\n" {
		s.Errorf("the image's greeting is %q", got)
	}
}

// newApp takes a template of 2015 as it is, which oc can do only once the server has it.
func (s *scene) newApp(file, arguments string) {
	s.Helper()
	template, err := os.ReadFile(servers.ReferenceFor(s, "corpus/legacy/openshift-ansible--"+file, "real templates"))
	must(s, err)
	_, err = s.member.Expect(s.Context(), http.StatusCreated,
		servers.Request{Method: http.MethodPost, Path: "/oapi/v1/namespaces/" + s.project + "/templates", Body: template})
	must(s, err)
	s.oc.Run("new-app "+arguments, "Success")
}

// runsAQuickstart has two databases, a claim, a hook, and a variable that is set twice.
func runsAQuickstart(s *scene) {
	const rails = "rails-postgresql-example"

	s.attach()
	s.git.Commit(map[string]string{"index.html": "rails"})
	s.newApp("quickstart-templates-rails-postgresql.json", "--template="+rails+" -p SOURCE_REPOSITORY_URL="+s.git.URL)
	s.newApp("db-templates-mysql-persistent-template.json", "--template=mysql-persistent")

	s.rollsOut("mysql", 1, 1, s.offer(s.T, "mysql:latest", servers.Image{}))
	s.rollsOut(rails, 1, 1, s.built(rails, 1))
	s.oc.Run("logs dc/"+rails, "ran ./migrate-database.sh\nexit 0\n", "--> Success")
	s.cluster.Await(s, s.pathOf("replicationcontrollers/postgresql-1"), fields{"status.readyReplicas": "1"})
	s.decklog.Await(s, "/apis/decklog/v1/attachments/"+s.project,
		fields{"status.conditions.0.reason": "Carried", "status.carried": "8"})
}
