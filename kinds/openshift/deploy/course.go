package deploy

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/workload"
)

const (
	// Every event of a controller repeats its course, so the log in it is kept short. Remarks stop first, and the
	// last line is always written.
	remarkBytes = 8 << 10
	logBytes    = 32 << 10
	// courseBytes is the room that a controller's annotations must leave for a rollout.
	courseBytes = 48 << 10

	maxLineBytes = 600
)

// course is how far a rollout on a cluster has come. It is an annotation of the version's controller, which only
// decklog can write.
type course struct {
	standing

	// Origin is the event that began the version, or asked to retry it. Every step names it as its cause, so the
	// way back is short however many reports lie between.
	Origin events.Position `json:"origin"`
	Began  seconds         `json:"began,omitzero"`
	// Size is the config's scale. Grown means that it has risen, and that no step has made up for that yet.
	Size  *int32 `json:"size,omitzero"`
	Grown bool   `json:"grown,omitzero"`
	// Attempts counts each role's pods, over all retries of the rollout.
	Attempts map[task.Role]int `json:"attempts,omitempty"`

	Failure string  `json:"failure,omitempty"`
	Log     []entry `json:"log,omitempty"`
}

// standing is the part of a course that each stage begins afresh.
type standing struct {
	Stage stage `json:"stage,omitempty"`
	// Since is when the stage last made progress, or the rollout ended. Best is the most pods that it has had available.
	Since seconds `json:"since,omitzero"`
	Best  int64   `json:"best,omitzero"`
	// NotBefore ends an update period or a back-off, and Failures counts those of a hook.
	NotBefore seconds `json:"notBefore,omitzero"`
	Failures  int     `json:"failures,omitzero"`
	// Explained means that the log says what holds the stage up.
	Explained bool `json:"explained,omitzero"`
}

// entry is a line of a rollout's log. The output of the task that it names, if any, comes after it.
type entry struct {
	At   seconds `json:"at"`
	Line string  `json:"line"`
	Task string  `json:"task,omitempty"`
}

// seconds is a Unix time.
type seconds int64

func secondsOf(moment time.Time) seconds { return seconds(moment.Unix()) }

func (s seconds) time() time.Time { return time.Unix(int64(s), 0).UTC() }

// plus takes any period that validation does, without overflow.
func (s seconds) plus(period int64) seconds {
	const century = 100 * 365 * 24 * 60 * 60

	return s + seconds(min(period, century))
}

func hasCome(tx kinds.Transaction, due seconds) bool {
	if secondsOf(tx.Now()) >= due {
		return true
	}

	tx.WakeAt(due.time())

	return false
}

func courseOf(controller *kinds.Record) *course {
	var found course

	_ = json.Unmarshal([]byte(annotation(controller, workload.RolloutAnnotation)), &found) // a mere record has none

	return &found
}

func (c *course) storeIn(controller *corev1.ReplicationController) {
	encoded, _ := json.Marshal(c, json.Deterministic(true)) // clip leaves only UTF-8
	metav1.SetMetaDataAnnotation(&controller.ObjectMeta, workload.RolloutAnnotation, string(encoded))
}

func (c *course) isUnderWay() bool { return c.Stage != "" && c.Stage != ended }

// write adds a line to the log, unless that has come to hold more than a limit.
func (c *course) write(limit int, line entry) {
	if encoded, _ := json.Marshal(c.Log); len(encoded) <= limit { // clip leaves only UTF-8
		line.Line = clip(line.Line)
		c.Log = append(c.Log, line)
	}
}

// clip makes one short line of what may quote a user or a cluster.
func clip(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}

		return r
	}, events.Clip(text, maxLineBytes))
}

// sayf adds a line to the rollout's log.
func (d *deployer) sayf(format string, args ...any) {
	d.course.write(logBytes, entry{At: d.now, Line: "--> " + fmt.Sprintf(format, args...)})
}

// remarkf adds one of the lesser lines, of which a large rollout has too many to keep.
func (d *deployer) remarkf(format string, args ...any) {
	d.course.write(remarkBytes, entry{At: d.now, Line: "    " + fmt.Sprintf(format, args...)})
}

// explainWait logs the first thing that holds a stage up. What a cluster says of a failing pod changes all the time.
func (d *deployer) explainWait(hindrance string) {
	if hindrance == "" || d.course.Explained {
		return
	}

	d.course.Explained = true
	d.note(RolloutProgressed)

	before := len(d.course.Log)
	d.remarkf("Waiting: %s", hindrance)

	// The output of a pod that has yet to start belongs after this line. A follower would pass it by if it came before.
	if log := d.course.Log; before > 0 && len(log) > before {
		log[before].Task, log[before-1].Task = log[before-1].Task, ""
	}
}

// conclude ends a rollout that was under way on a cluster.
func (v *version) conclude(now seconds, phase appsv1.DeploymentStatus, last string) {
	course := v.course()
	course.Stage, course.Since = ended, now
	course.write(courseBytes, entry{At: now, Line: "--> " + last})

	v.dismissTask()
	v.end(phase)
}
