package health

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
)

func claim(f fields) *message.Health {
	states := map[string]string{"Bound": Healthy, "Pending": Progressing, "Lost": Degraded}

	return is(cmp.Or(states[f.text("status", "phase")], Unknown), "")
}

func service(f fields) *message.Health {
	if f.text("spec", "type") == "LoadBalancer" {
		return addressed(f)
	}

	return is(Healthy, "")
}

func addressed(f fields) *message.Health {
	if len(f.list("status", "loadBalancer", "ingress")) == 0 {
		return awaitingf("an address")
	}

	return is(Healthy, "")
}

// route is healthy once every router that has seen it has admitted it.
func route(f fields) *message.Health {
	routers := f.list("status", "ingress")
	pending := len(routers) == 0

	for _, router := range routers {
		admitted := named(router.list("conditions"), "Admitted")
		if admitted.fails() {
			return is(Degraded, cmp.Or(admitted.text("message"), admitted.text("reason")))
		}

		pending = pending || !admitted.holds()
	}

	if pending {
		return awaitingf("a router to admit it")
	}

	return is(Healthy, "")
}

func autoscaler(f fields) *message.Health {
	conditions := f.list("status", "conditions")

	// autoscaling/v1 has no field for them.
	if text := f.text("metadata", "annotations", "autoscaling.alpha.kubernetes.io/conditions"); text != "" {
		if json.Unmarshal([]byte(text), &conditions) != nil {
			return is(Unknown, "The annotation that holds its conditions cannot be read")
		}
	}

	for _, name := range []string{"AbleToScale", "ScalingActive"} {
		condition := named(conditions, name)
		if reason := condition.text("reason"); strings.HasPrefix(reason, "Failed") || reason == "InvalidSelector" {
			return is(Degraded, condition.text("message"))
		}
	}

	for _, name := range []string{"AbleToScale", "ScalingLimited"} {
		if condition := named(conditions, name); condition.holds() {
			return is(Healthy, condition.text("message"))
		}
	}

	return awaitingf("the autoscaler")
}

func apiService(f fields) *message.Health {
	available := f.condition("Available")
	if available.holds() {
		return is(Healthy, available.text("message"))
	}

	return is(Progressing, available.text("message"))
}

func definition(f fields) *message.Health {
	names, established := f.condition("NamesAccepted"), f.condition("Established")
	shapeless := f.condition("NonStructuralSchema")

	switch {
	case names.fails():
		return is(Degraded, names.text("message"))
	case shapeless.holds():
		return is(Degraded, shapeless.text("message"))
	case established.holds():
		return is(Healthy, "")
	case established.fails() && established.text("reason") != "Installing":
		return is(Degraded, established.text("message"))
	default:
		return awaitingf("its kind to be served")
	}
}
