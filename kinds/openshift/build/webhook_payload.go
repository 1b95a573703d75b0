package build

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

const (
	maxPushes = 1000
	// maxTextBytes is where a commit's message, or any other text about it, is cut off.
	maxTextBytes = 4096
)

// notice is what a webhook's body says, whoever sent it.
type notice struct {
	// Skip says why the call asks for no build, as a ping does not.
	Skip string `json:",omitzero"`
	// Unconditional means that no ref was named, and AnySource that the pushes do not matter without a git source.
	Unconditional, AnySource bool
	Pushes                   []push

	Env    []corev1.EnvVar                `json:",omitzero"`
	Docker *buildv1.DockerStrategyOptions `json:",omitzero"`
	// Remark is a warning for the sender of a call that does build.
	Remark string `json:",omitzero"`
}

// push is a ref, and the commit that it now stands at.
type push struct {
	Ref    string
	Commit buildv1.GitSourceRevision
}

// sender is a type of webhook. Its key in senders is also the name of its block in a trigger.
type sender struct {
	trigger buildv1.BuildTriggerType
	cause   func(*buildv1.SourceRevision) buildv1.BuildTriggerCause
	// eventHeaders may name the event, and events reads the body of each that is known. A ping has no reader.
	eventHeaders []string
	events       map[string]func(body gjson.Result) []push
}

var senders = map[string]*sender{
	"generic": {
		trigger: buildv1.GenericWebHookBuildTriggerType,
		cause: func(revision *buildv1.SourceRevision) buildv1.BuildTriggerCause {
			return buildv1.BuildTriggerCause{GenericWebHook: &buildv1.GenericWebHookCause{Revision: revision}}
		},
	},
	"github": {
		trigger: buildv1.GitHubWebHookBuildTriggerType,
		cause: func(revision *buildv1.SourceRevision) buildv1.BuildTriggerCause {
			return buildv1.BuildTriggerCause{GitHubWebHook: &buildv1.GitHubWebHookCause{Revision: revision}}
		},
		eventHeaders: []string{"X-GitHub-Event", "X-Gogs-Event"},
		events:       map[string]func(gjson.Result) []push{"push": gitHubPushes, "ping": nil},
	},
	"gitlab": {
		trigger: buildv1.GitLabWebHookBuildTriggerType,
		cause: func(revision *buildv1.SourceRevision) buildv1.BuildTriggerCause {
			common := buildv1.CommonWebHookCause{Revision: revision}

			return buildv1.BuildTriggerCause{GitLabWebHook: &buildv1.GitLabWebHookCause{CommonWebHookCause: common}}
		},
		eventHeaders: []string{"X-Gitlab-Event"},
		events:       map[string]func(gjson.Result) []push{"Push Hook": gitLabPushes},
	},
	"bitbucket": {
		trigger: buildv1.BitbucketWebHookBuildTriggerType,
		cause: func(revision *buildv1.SourceRevision) buildv1.BuildTriggerCause {
			common := buildv1.CommonWebHookCause{Revision: revision}

			return buildv1.BuildTriggerCause{BitbucketWebHook: &buildv1.BitbucketWebHookCause{CommonWebHookCause: common}}
		},
		eventHeaders: []string{"X-Event-Key"},
		events: map[string]func(gjson.Result) []push{
			"repo:push": bitbucketCloudPushes, "repo:refs_changed": bitbucketServerPushes, "diagnostics:ping": nil,
		},
	},
}

// Read takes in the call's body. An error is a 400.
func (w *Webhook) Read(header func(name string) string, mediaType string, body []byte) (err error) {
	if from := senders[w.Sender]; from.events == nil {
		w.Notice, err = readGeneric(mediaType, body)
	} else {
		w.Notice, err = from.read(header, mediaType, body)
	}

	if err == nil && len(w.Notice.Pushes) > maxPushes {
		err = fmt.Errorf("one call may name %d refs", maxPushes)
	}

	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	// A commit of nothing but zeros is how git says that a ref was deleted.
	w.Notice.Pushes = slices.DeleteFunc(w.Notice.Pushes, func(pushed push) bool {
		return pushed.Commit.Commit != "" && strings.Trim(pushed.Commit.Commit, "0") == ""
	})

	for i := range w.Notice.Pushes {
		Abridge(&w.Notice.Pushes[i].Commit)
	}

	return nil
}

// Abridge cuts off what an outsider says of a commit, which every version of its Build repeats.
func Abridge(commit *buildv1.GitSourceRevision) {
	author, committer := &commit.Author, &commit.Committer

	for _, text := range []*string{
		&commit.Commit, &commit.Message, &author.Name, &author.Email, &committer.Name, &committer.Email,
	} {
		*text = events.Clip(*text, maxTextBytes)
	}
}

func (s *sender) read(header func(string) string, mediaType string, body []byte) (notice, error) {
	var event string
	for _, name := range s.eventHeaders {
		event = cmp.Or(event, header(name))
	}

	pushes, isKnown := s.events[event]

	switch {
	case mediaType != document.JSON:
		return notice{}, fmt.Errorf("the Content-Type must be %s, not %.100q", document.JSON, mediaType)
	case event == "":
		return notice{}, fmt.Errorf("the %s header is missing", s.eventHeaders[0])
	case !isKnown:
		return notice{}, fmt.Errorf("the event %.100q is not a push: have the webhook send only those", event)
	case pushes == nil:
		return notice{Skip: "the event is a ping"}, nil
	}

	if _, err := parseTree(mediaType, body); err != nil {
		return notice{}, fmt.Errorf("cannot read the body: %w", err)
	}

	// A host always names the ref and the commit of a push that leaves one.
	return notice{Pushes: slices.DeleteFunc(pushes(gjson.ParseBytes(body)), func(pushed push) bool {
		return pushed.Ref == "" || pushed.Commit.Commit == ""
	})}, nil
}

func parseTree(mediaType string, body []byte) (document.Tree, error) {
	parsed, err := document.Parse(mediaType, body, nil)
	if err != nil {
		return nil, err
	}

	return parsed.Tree()
}

// readGeneric builds whatever the body is, as OpenShift does, and says so if it could make no use of it.
func readGeneric(mediaType string, body []byte) (notice, error) {
	var event buildv1.GenericWebHookEvent

	if len(body) == 0 {
		return notice{Unconditional: true}, nil
	}

	if mediaType != document.JSON && mediaType != document.YAML {
		return notice{Unconditional: true, Remark: "the body was ignored: its Content-Type is neither JSON's nor YAML's"}, nil
	}

	tree, err := parseTree(mediaType, body)
	if err == nil {
		_, err = kinds.Unmarshal(tree, &event)
	}

	if err != nil {
		return notice{Unconditional: true, Remark: "the body was ignored: " + strings.ToValidUTF8(err.Error(), "")}, nil
	}

	read := notice{Unconditional: event.Git == nil, AnySource: true, Env: event.Env, Docker: event.DockerStrategyOptions}

	variables := read.Env
	if read.Docker != nil {
		variables = slices.Concat(variables, read.Docker.BuildArgs)
	}

	if slices.ContainsFunc(variables, func(variable corev1.EnvVar) bool { return variable.ValueFrom != nil }) {
		return notice{}, errors.New("a webhook cannot use valueFrom, which would hand the project's Secrets to its caller")
	}

	if git := event.Git; git != nil && git.Refs == nil {
		read.Pushes = []push{{git.Ref, git.GitSourceRevision}}
	} else if git != nil {
		for _, ref := range git.Refs {
			read.Pushes = append(read.Pushes, push{ref.Ref, ref.GitSourceRevision})
		}
	}

	return read, nil
}
