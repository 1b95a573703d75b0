package builder

import (
	"fmt"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/tests/servers"
)

func TestACustomBuilderGetsTheBuildAndItsSecrets(t *testing.T) {
	s := newScene(t)
	s.config.AllowCustom, s.config.AllowDockerSocket = true, true
	builder := s.open.Push(t, "base/custom:1", servers.Image{Config: v1.Config{Cmd: []string{"/bin/sh", "-c", `
		echo "$BUILD" | grep -o '"kind":"Build"'; echo "to $OUTPUT_REGISTRY $OUTPUT_IMAGE $FLAVOUR"; echo "stdin $(cat)"
		ls -a $PUSH_DOCKERCFG_PATH /etc/signing; test -S "${DOCKER_SOCKET:-/var/run/docker.sock}"; echo "socket $?"`}}})
	custom := func(exposed bool) *attempt {
		a := s.build(fmt.Sprintf(`
		source: {binary: {}}
		output: {pushSecret: {name: push}}
		strategy:
		  customStrategy:
		    from: {name: %q}
		    exposeDockerSocket: %t
		    env: [{name: FLAVOUR, value: mint}]
		    secrets: [{secretSource: {name: signing}, mountPath: /etc/signing}]`, builder, exposed),
			s.private.Secret("push"), secret("signing", "key.pem", "private"))
		a.Binary = strings.NewReader("upload")
		return a
	}

	a := custom(false)
	s.fails(a, buildv1.StatusReasonPushImageToRegistryFailed, "it has pushed nothing")
	s.logged(a, `"kind":"Build"`, "to "+s.open.Host+" shop/web:latest mint\n", "stdin upload\n", corev1.DockerConfigJsonKey, "key.pem", "socket 1")

	// The registry is on a loopback that no container reaches, so the test pushes in the builder's place.
	pushed := s.open.Push(t, "shop/web:latest", servers.Image{})
	a = custom(true)
	s.succeeds(a)
	s.logged(a, "socket 0")
	if got := a.result.Image.DockerImageReference; got != pushed {
		t.Errorf("the result is %s, want %s", got, pushed)
	}
}
