package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
)

// stage is a part of a rollout. Each waits for something, and the next begins when that has come about.
type stage string

const (
	awaitAgent stage = "agent"
	preHook    stage = "pre"
	rolling    stage = "rolling"
	stopOld    stage = "stop"
	midHook    stage = "mid"
	startNew   stage = "start"
	postHook   stage = "post"
	custom     stage = "custom"
	ended      stage = "ended"
)

var plans = map[appsv1.DeploymentStrategyType][]stage{
	appsv1.DeploymentStrategyTypeRolling:  {awaitAgent, preHook, rolling, postHook},
	appsv1.DeploymentStrategyTypeRecreate: {awaitAgent, preHook, stopOld, midHook, startNew, postHook},
	appsv1.DeploymentStrategyTypeCustom:   {awaitAgent, custom},
}

// doing is how the Progressing condition and a timeout speak of each stage.
var doing = map[stage]string{
	awaitAgent: "waiting for the agent to carry it",
	preHook:    "running the pre hook",
	rolling:    "replacing the pods",
	stopOld:    "stopping the old pods",
	midHook:    "running the mid hook",
	startNew:   "starting the new pods",
	postHook:   "running the post hook",
	custom:     "running the custom deployer",
}

// deployer takes one step of one rollout in an attached project. It keeps nothing: all that the next step needs is
// in the version's [course], and all that it knows of the cluster is what the agent has reported.
type deployer struct {
	*version

	tx       kinds.Transaction
	now      seconds
	config   *appsv1.DeploymentConfig
	versions history
	// strategy is the one that the version was made with, whatever the config says now.
	strategy *appsv1.DeploymentStrategy
	course   *course
}

// deploy moves the rollouts in flight along on a cluster. Once there are none, the pods go to the last that succeeded.
func deploy(tx kinds.Transaction, config *appsv1.DeploymentConfig, versions history) {
	overtaken := false

	for _, v := range versions {
		if !v.isInFlight() {
			v.dismissTask()

			continue
		}

		if v.number < config.Status.LatestVersion && !v.cancelled {
			v.cancel(superseded)

			overtaken = true
		}

		(&deployer{version: v, tx: tx, now: secondsOf(tx.Now()), config: config, versions: versions, course: v.course()}).step()
	}

	if versions.newest(func(v *version) bool { return v.isInFlight() && v.course().Stage == custom }) == nil {
		takeBackScale(versions)
	}

	// A newer version starts from the pods as they are, with no detour through the last good one.
	if !overtaken && !versions.isRollingOut() {
		rest(tx, config, versions)
	}
}

func (d *deployer) step() {
	if d.phase == appsv1.DeploymentStatusNew || !d.course.isUnderWay() {
		d.begin()
	}

	if !d.cancelled || d.reason != superseded {
		d.tx.Continue(&kinds.Record{Position: d.course.Origin})
	}

	if d.cancelled {
		d.conclude(appsv1.DeploymentStatusFailed, "Cancelled: "+cmp.Or(d.reason, "no reason was given"))

		return
	}

	switch done, err := d.proceed(); {
	case err != nil:
		d.course.Failure = clip(err.Error())
		d.conclude(appsv1.DeploymentStatusFailed, "Failed: "+d.course.Failure)
	case done:
		d.conclude(appsv1.DeploymentStatusComplete, "Success")
	}
}

// begin starts afresh, as a retry does too. Only the count of attempts goes on, so that no pod's name is used twice.
func (d *deployer) begin() {
	origin := d.course.Origin
	if d.course.Stage != "" || origin == 0 {
		origin = d.record.Position
	}

	*d.course = course{Origin: origin, Began: d.now, Attempts: d.course.Attempts}
	d.course.standing = standing{Stage: awaitAgent, Since: d.now}
	d.phase = appsv1.DeploymentStatusPending
	d.dismissTask()
	d.note(RolloutProgressed)
}

// proceed goes through the stages until one has to wait. An error is why the rollout has failed.
func (d *deployer) proceed() (done bool, err error) {
	if d.strategy, err = d.recordedStrategy(); err != nil {
		return false, err
	}

	if limit := *d.strategy.ActiveDeadlineSeconds; d.hasCome(d.course.Began.plus(limit)) {
		request, _ := task.Asked(d.controller())
		detail := cmp.Or(task.ProgressOf(d.controller(), request.Name(d.name())).Message, d.pods().hindrance)
		why := fmt.Sprintf("still %s at the deadline of %d seconds", doing[d.course.Stage], limit)

		return false, errors.New(joined(why, detail))
	}

	d.followScale()

	reached := false

	for _, next := range plans[d.strategy.Type] {
		if reached {
			d.enter(next)
		} else if reached = next == d.course.Stage; !reached {
			continue
		}

		if done, err := d.work(); !done {
			return false, err
		}
	}

	if !reached {
		return false, errors.New("its strategy was changed while it was under way")
	}

	return true, nil
}

func (d *deployer) enter(next stage) {
	d.course.standing = standing{Stage: next, Since: d.now}
	d.phase = appsv1.DeploymentStatusRunning
	d.note(RolloutProgressed)
}

func (d *deployer) work() (done bool, err error) {
	switch d.course.Stage {
	case preHook:
		return d.meanwhileRest(d.runHook(task.Pre))
	case rolling:
		return d.withinTimeout(d.roll())
	case stopOld:
		return d.withinTimeout(d.stopOld())
	case midHook:
		return d.runHook(task.Mid)
	case startNew:
		return d.withinTimeout(d.startNew())
	case postHook:
		d.scale(d.config.Spec.Replicas)

		return d.runHook(task.Post)
	case custom:
		return d.runCustom()
	default:
		return d.awaitAgent()
	}
}

// awaitAgent touches no pod until the cluster has taken the new controller, which the agent may well refuse.
func (d *deployer) awaitAgent() (done bool, err error) {
	switch pods := d.pods(); {
	case pods.trouble == nil && pods.current:
		return true, nil
	case pods.trouble == nil:
		return d.withinTimeout(false)
	case pods.trouble.Reason == attachment.Refused:
		return false, errors.New(pods.trouble.Message)
	default:
		return d.meanwhileRest(d.withinTimeout(false))
	}
}

// meanwhileRest keeps the last good version at the config's scale during a wait that comes before any pod is replaced.
func (d *deployer) meanwhileRest(done bool, err error) (bool, error) {
	if !done && err == nil {
		rest(d.tx, d.config, d.versions)
	}

	return done, err
}

// withinTimeout fails a stage that has gone without progress for too long. An update period does not count against it.
func (d *deployer) withinTimeout(done bool) (bool, error) {
	if done {
		return true, nil
	}

	timeout := cmp.Or(timeoutOf(d.strategy), defaultTimeoutSeconds)
	if !d.hasCome(max(d.course.Since.plus(timeout), d.course.NotBefore)) {
		d.explainWait(d.pods().hindrance)

		return false, nil
	}

	why := fmt.Sprintf("no progress for %d seconds while %s", timeout, doing[d.course.Stage])

	switch pods := d.pods(); {
	case pods.hindrance != "":
		why += ": " + pods.hindrance
	case !d.versions.areKnown() || !pods.current:
		why += ": the agent has not reported"
	case d.course.Stage != stopOld:
		why += fmt.Sprintf(": %d of %d are available", d.available(), d.config.Spec.Replicas)
	}

	return false, errors.New(why)
}

// followScale notes the size that the rollout is heading for, where oc and custom deployers look for it.
func (d *deployer) followScale() {
	size := d.config.Spec.Replicas
	if d.course.Size != nil && *d.course.Size == size {
		return
	}

	if d.course.Size != nil {
		d.course.Grown = size > *d.course.Size
	}

	d.course.Size = &size
	d.controller().Annotations[appsv1.DesiredReplicasAnnotation] = strconv.Itoa(int(size))
	d.note(RolloutProgressed)
}

func (d *deployer) conclude(phase appsv1.DeploymentStatus, last string) {
	if active := d.versions.active(); active != nil && phase == appsv1.DeploymentStatusFailed && d.reason != superseded {
		last += "; returning to " + active.name()
	}

	d.version.conclude(d.now, phase, last)
}

// hasCome reports whether a time has come, and otherwise has the step taken again then.
func (d *deployer) hasCome(due seconds) bool { return hasCome(d.tx, due) }

// recordedStrategy checks the strategy again, since a member can edit the annotation that holds it.
func (v *version) recordedStrategy() (*appsv1.DeploymentStrategy, error) {
	recorded := recordedConfig(v.record)
	if recorded == nil {
		return nil, errors.New("it does not say which config it was made from")
	}

	strategy := &recorded.Spec.Strategy
	defaultStrategy(strategy)

	if len(validateStrategy(field.NewPath("strategy"), strategy)) > 0 {
		return nil, errors.New("the config that it was made from has been edited, and its strategy is not valid")
	}

	return strategy, nil
}
