package deploy

import (
	"fmt"

	"github.com/decklog/decklog/kinds/openshift/deploy/task"
)

// runCustom is the Custom strategy. Its pod scales the controllers in the cluster itself, so for as long as it runs
// their scale is lent to it: that of the new version, of the last good one, and of any other that has pods.
func (d *deployer) runCustom() (done bool, err error) {
	request, lent := task.Request{Role: task.Deploy}, history{d.version}

	for _, v := range d.versions {
		if v != d.version && (v.occupied() > 0 || v == d.versions.active()) {
			request.Scales, lent = append(request.Scales, v.name()), append(lent, v)
		}
	}

	attempts := d.course.Attempts[task.Deploy]

	if done, err = d.runTask(request, "Running deployer pod"); err != nil {
		return false, fmt.Errorf("the custom deployer failed: %w", err)
	}

	if request.Attempt = d.course.Attempts[task.Deploy]; request.Attempt > attempts {
		for _, v := range lent {
			task.Lend(v.controller(), request.Name(d.name()))
			v.note(RolloutProgressed)
		}
	}

	// The last counts may be from before the pod's last act, and must not take back what that gave the new version.
	if done {
		task.Lend(d.controller(), "")
		d.scale(d.config.Spec.Replicas)
	}

	return done, nil
}

// takeBackScale goes on from the pods that a custom deployer has left.
func takeBackScale(versions history) {
	for _, v := range versions {
		if v.pods().lent && task.IsLent(v.controller()) {
			task.Lend(v.controller(), "")
			v.scale(toCount(v.pods().replicas))
			v.note(RolloutProgressed)
		}
	}
}
