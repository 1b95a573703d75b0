package deploy

// stopOld is the first half of the Recreate strategy. It waits for terminating pods too, since what follows may
// need their volumes or change their database. The version's own count as old if this is a retry.
func (d *deployer) stopOld() (done bool) {
	if !d.versions.areKnown() {
		return false
	}

	for _, v := range d.versions {
		if v.replicas > 0 {
			d.sayf("Scaling %s down to zero", v.name())
			v.scale(0)
			d.note(RolloutProgressed)
		}
	}

	return d.versions.allBut(nil, (*version).isGone)
}

// startNew is the second half. A version that replaces another has to show one available pod before it gets the rest.
func (d *deployer) startNew() (done bool) {
	if d.hasAll() {
		return true
	}

	size, purpose := d.config.Spec.Replicas, ""
	if size > 1 && d.course.Best == 0 && d.versions.active() != nil {
		size, purpose = 1, " first, to see that it starts"
	}

	if d.replicas != size {
		d.sayf("Scaling %s to %d%s", d.name(), size, purpose)
		d.scale(size)
		d.course.Since = d.now
	}

	return false
}
