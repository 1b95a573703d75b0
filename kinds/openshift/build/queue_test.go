package build_test

import (
	"net/http"
	"testing"
)

func TestSerialBuildsTakeTurns(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)

	for range 3 {
		p.start("shop")
	}

	p.expect("shop-1 New WaitingForBuilder", "shop-2 New WaitingForEarlierBuild", "shop-3 New WaitingForEarlierBuild")
	p.refused(p.move("shop-2", "Pending"), http.StatusUnprocessableEntity, "wait for another build of shop")
	p.Must(p.move("shop-1", "Running"))
	p.refused(p.move("shop-2", "Complete"), http.StatusUnprocessableEntity, "may not start")
	p.Must(p.move("shop-1", "Complete"))
	p.expect("shop-1 Complete", "shop-2 New WaitingForBuilder", "shop-3 New WaitingForEarlierBuild")
	p.Must(p.Delete(buildKey("shop-2")))
	p.expect("shop-1 Complete", "shop-3 New WaitingForBuilder")
}
