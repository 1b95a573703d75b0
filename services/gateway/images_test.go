package gateway_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

func imagesOf(project string) string { return "/apis/image.openshift.io/v1/namespaces/" + project }

// pushImage maps an image, whose manifest is its id, to a tag of the stream "app".
func (s *server) pushImage(t *testing.T, project, tag, id string) {
	t.Helper()

	s.create(t, imagesOf(project)+"/imagestreammappings", fmt.Sprintf(`{"metadata":{"name":"app"},"tag":%q,"image":{
"metadata":{"name":%[2]q},"dockerImageReference":"registry.example.com/app@%[2]s","dockerImageManifest":%[2]q}}`, tag, id))
}

func TestAMemberCanTakeBackAPromotionAndRestoreAStream(t *testing.T) {
	t.Parallel()

	owner := serve(t).newUser(t, "owner")

	for _, project := range []string{"dev", "prod"} {
		owner.create(t, requestsPath, servicetest.Named(project))
		owner.create(t, imagesOf(project)+"/imagestreams", servicetest.Named("app"))
	}

	live := imagesOf("prod") + "/imagestreamtags/app:live"
	promote := func(id string) string {
		owner.pushImage(t, "dev", "latest", id)

		return owner.Do(t, "PUT "+live,
			`{"metadata":{"name":"app:live"},"tag":{"from":{"kind":"ImageStreamImage","namespace":"dev","name":"app@`+id+`"}}}`,
		).Version()
	}

	good, bad := promote("a1"), promote("a2")
	expectFields(t, owner.get(t, live), fields{"image.dockerImageManifest": "a2"})
	expectFields(t, owner.get(t, "/at/"+good+live), fields{"image.dockerImageManifest": "a1"})
	owner.Expect(t, http.StatusConflict, "GET "+imagesOf("prod")+"/imagestreamimages/app@a", "")
	owner.Expect(t, http.StatusBadRequest, "GET "+imagesOf("prod")+"/imagestreamtags/app", "")

	owner.revert(t, bad)
	expectFields(t, owner.get(t, live), fields{"image.dockerImageManifest": "a1"})

	owner.pushImage(t, "prod", "live", "b1")
	owner.delete(t, imagesOf("prod")+"/imagestreams/app")
	owner.revert(t, owner.head(t))
	expectFields(t, owner.get(t, imagesOf("prod")+"/imagetags/app:live"),
		fields{"status.items.#.image": `["b1","a1","a2","a1"]`, "image.dockerImageManifest": "b1"})
}
