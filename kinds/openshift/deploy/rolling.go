package deploy

import (
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// pace bounds a move of the pods from some versions to another: at least floor are available, and at most ceiling exist.
type pace struct{ size, floor, ceiling int64 }

func paceOf(params *appsv1.RollingDeploymentStrategyParams, replicas int32) pace {
	size := int64(replicas)
	scaled := func(amount *intstr.IntOrString, roundUp bool) int64 {
		pods, _ := intstr.GetScaledValueFromIntOrPercent(amount, int(replicas), roundUp) // it has been validated
		if pods < 0 {                                                                    // it overflowed
			return size
		}

		return min(int64(pods), size)
	}

	surge, unavailable := scaled(params.MaxSurge, true), scaled(params.MaxUnavailable, false)
	if surge == 0 {
		unavailable = min(max(unavailable, 1), size) // or nothing could move
	}

	return pace{size: size, floor: size - unavailable, ceiling: size + surge}
}

// shift takes one move towards a version having all the pods. Every version's counts must be known.
//
// With 4 pods, a floor of 3 and a ceiling of 5, as available/scale:
//
//	old 4/4, new 0/0   there is room for one, and one to spare   old 3, new 1
//	old 3/3, new 0/1   the one that went has left room           old 3, new 2
//	old 3/3, new 2/2   two are to spare                          old 1, new 2
//	old 1/1, new 2/2   there is room for two                     old 1, new 4
func (p pace) shift(versions history, to *version) {
	others := versions.inOrderOfLeaving(to)
	room := max(p.ceiling-versions.sum((*version).occupied), 0)
	scaleOf := func(v *version) int64 { return int64(v.replicas) }

	// Pods that are not available go first, and so take from the spare before any that serve can.
	spare := others.sum(scaleOf) - max(p.floor-to.available(), 0)

	for _, keep := range []func(*version) int64{(*version).available, func(*version) int64 { return 0 }} {
		for _, v := range others {
			leaving := max(min(scaleOf(v)-keep(v), spare), 0)
			spare -= leaving

			v.scale(toCount(scaleOf(v) - leaving))
		}
	}

	// The ceiling cuts in only if the config has been scaled down.
	to.scale(toCount(min(scaleOf(to)+room, p.size, max(p.ceiling-others.sum(scaleOf), to.available()))))
}

// inOrderOfLeaving returns all versions but one, with the last good one at the end.
func (h history) inOrderOfLeaving(staying *version) history {
	active := h.active()
	others := slices.DeleteFunc(slices.Clone(h), func(v *version) bool { return v == staying || v == active })

	if active != nil && active != staying {
		others = append(others, active)
	}

	return others
}

func (h history) allBut(one *version, meets func(*version) bool) bool {
	return !slices.ContainsFunc(h, func(v *version) bool { return v != one && !meets(v) })
}

// roll is the Rolling strategy.
func (d *deployer) roll() (done bool) {
	if !d.versions.areKnown() {
		return false
	}

	params := d.strategy.RollingParams
	pace := paceOf(params, d.config.Spec.Replicas)

	if d.hasAll() && d.versions.allBut(d.version, (*version).isEmpty) {
		return true
	}

	if !d.hasCome(d.course.NotBefore) {
		return false
	}

	if d.course.NotBefore == 0 {
		d.sayf("Rolling %s out to %d pods (keep %d available, have no more than %d)",
			d.name(), pace.size, pace.floor, pace.ceiling)
		d.course.NotBefore = d.now
		d.note(RolloutProgressed)
	}

	if !d.makeUpForGrowth(pace) {
		pace.shift(d.versions, d.version)
	}

	if d.tellMoves() {
		d.course.NotBefore = d.now.plus(*params.UpdatePeriodSeconds)
	}

	return false
}

// makeUpForGrowth has the last good version fill the floor when that has been raised, since the new one is unproven.
func (d *deployer) makeUpForGrowth(pace pace) bool {
	if !d.course.Grown {
		return false
	}

	d.course.Grown = false
	d.note(RolloutProgressed)

	active := d.versions.active()
	if active == nil || d.config.Spec.Test {
		return false
	}

	short := pace.floor - d.versions.sum((*version).available) - (int64(active.replicas) - active.available())
	added := max(min(short, pace.ceiling-d.versions.sum((*version).occupied)), 0)
	active.scale(toCount(int64(active.replicas) + added))

	return added > 0
}

// hasAll reports whether the new version has all its pods available. More of them than ever before is progress.
func (d *deployer) hasAll() bool {
	if available := d.available(); available > d.course.Best {
		d.course.Best, d.course.Since = available, d.now
		d.note(RolloutProgressed)
	}

	size := d.config.Spec.Replicas

	return d.isKnown() && d.replicas == size && d.available() == int64(size)
}

// tellMoves logs the changes of scale that this step has made, which are progress, and reports whether there are any.
func (d *deployer) tellMoves() (moved bool) {
	for _, v := range slices.Backward(d.versions) {
		switch {
		case v.replicas > v.stored:
			d.remarkf("Scaling %s up to %d", v.name(), v.replicas)
		case v.replicas < v.stored:
			d.remarkf("Scaling %s down to %d", v.name(), v.replicas)
		default:
			continue
		}

		moved, d.course.Since = true, d.now
		d.note(RolloutProgressed)
	}

	return moved
}
