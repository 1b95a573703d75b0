package build

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
)

// WebhooksSubresource is where a BuildConfig's webhooks are called.
const WebhooksSubresource = "webhooks"

// deliverWebhook has no verb, so only a gateway can send it. What authorizes it is the secret.
const deliverWebhook events.Action = "webhook"

// ErrWebhookRefused is the one answer to a missing BuildConfig, a missing trigger and a wrong secret.
var ErrWebhookRefused = apierrors.NewUnauthorized("the BuildConfig, its trigger or the secret is not right")

var webhooksEndpoint = &kinds.Endpoint{
	Verbs: []string{"create"}, Kind: "Build", Takes: document.JSON,
	Path: []kinds.Parameter{
		{Name: "secret", Type: "string", Description: "The trigger's secret, which stands in for a token."},
		{Name: "type", Type: "string", Description: "generic, github, gitlab or bitbucket."},
	},
}

// Webhook is a call to one of a BuildConfig's webhooks. It holds nothing that would let its reader make another.
type Webhook struct {
	Config events.Key `json:"-"`
	// Sender is the last segment of the address: a key of senders.
	Sender string
	Digest [sha256.Size]byte
	Notice notice
}

// NewWebhook returns a call whose body has yet to be read, or a 404 if there is no such type of webhook.
func NewWebhook(config events.Key, sender, secret string) (*Webhook, error) {
	if senders[sender] == nil {
		// The name is not repeated, since a caller who mixes up the two segments has put the secret there.
		missing := apierrors.NewNotFound(buildv1.Resource("buildconfigs"), config.Name)
		missing.ErrStatus.Message = "the type of a webhook is generic, github, gitlab or bitbucket"

		return nil, missing
	}

	return &Webhook{Config: config, Sender: sender, Digest: sha256.Sum256([]byte(secret))}, nil
}

// IsAuthentic reports whether the secret is that of one of the config's triggers for this sender.
func (w *Webhook) IsAuthentic(view kinds.View) bool {
	isAuthentic, _ := w.match(view)

	return isAuthentic
}

// match compares digests, so that the time that it takes says nothing of a secret, not even its length.
func (w *Webhook) match(view kinds.View) (isAuthentic, allowEnv bool) {
	config := view.Get(w.Config)
	if config == nil || config.Deleting {
		return false, false
	}

	for _, trigger := range config.Get("spec.triggers").Array() {
		if trigger.Get("type").Str != string(senders[w.Sender].trigger) {
			continue
		}

		hook := trigger.Get(w.Sender)
		referenced := referencedSecret(view, w.Config.Namespace, hook.Get("secretReference.name").Str)

		for _, secret := range []string{hook.Get("secret").Str, referenced} {
			if digest := sha256.Sum256([]byte(secret)); subtle.ConstantTimeCompare(digest[:], w.Digest[:]) == 1 && secret != "" {
				isAuthentic, allowEnv = true, allowEnv || hook.Get("allowEnv").Bool()
			}
		}
	}

	return isAuthentic, allowEnv
}

func referencedSecret(view kinds.View, namespace, name string) string {
	secret := view.Get(events.Key{Resource: "secrets", Namespace: namespace, Name: name})
	if secret == nil {
		return ""
	}

	value, _ := base64.StdEncoding.DecodeString(secret.Get("data." + buildv1.WebHookSecretKey).Str) // stored data decodes

	return string(value)
}

// Command returns the command that delivers the call.
func (w *Webhook) Command() (events.Command, error) {
	payload, err := document.Encode(w)

	return events.Command{
		Action: deliverWebhook, Target: w.Config, Version: buildv1.GroupVersion.Version,
		Actor:     events.Actor{Name: "system:webhook:" + w.Sender},
		MediaType: document.JSON, Payload: payload, Options: events.Options{FieldManager: "webhook"},
	}, err
}

// deliver starts a build, or writes nothing and warns why not. It checks the secret again, which may have changed.
func deliver(tx kinds.Transaction, _ *kinds.Kind) error {
	call := Webhook{Config: tx.Command().Target}
	if err := json.Unmarshal(tx.Command().Payload, &call); err != nil {
		return fmt.Errorf("decode a webhook's call: %w", err)
	}

	isAuthentic, allowEnv := call.match(tx)
	if !isAuthentic {
		return ErrWebhookRefused
	}

	config, from := tx.Get(call.Config), senders[call.Sender]

	revision, skip := call.Notice.revisionFor(typed.Read[buildv1.BuildConfig](config).Spec.Source.Git)
	if skip != "" {
		tx.Warn("no build was started: " + skip)

		return nil
	}

	request := &buildv1.BuildRequest{
		ObjectMeta:  metav1.ObjectMeta{Namespace: call.Config.Namespace, Name: call.Config.Name},
		Revision:    revision,
		TriggeredBy: []buildv1.BuildTriggerCause{from.cause(revision)},
	}
	request.TriggeredBy[0].Message = string(from.trigger) + " WebHook"

	if allowEnv {
		request.Env, request.DockerStrategyOptions = call.Notice.Env, call.Notice.Docker
	} else if call.Notice.Env != nil || call.Notice.Docker != nil {
		tx.Warn("env and dockerStrategyOptions were ignored, because the trigger does not have allowEnv")
	}

	if call.Notice.Remark != "" {
		tx.Warn(call.Notice.Remark)
	}

	return instantiate(tx, config, request)
}

// revisionFor returns what to build, which is nil for whatever the source then holds, or else why not to.
func (n *notice) revisionFor(source *buildv1.GitBuildSource) (revision *buildv1.SourceRevision, skip string) {
	switch {
	case n.Skip != "":
		return nil, n.Skip
	case n.Unconditional, n.AnySource && source == nil:
		return nil, ""
	case source == nil:
		return nil, "the BuildConfig has no git source"
	}

	wanted := branchOf(source.Ref)

	i := slices.IndexFunc(n.Pushes, func(pushed push) bool { return branchOf(pushed.Ref) == wanted })
	if i < 0 {
		return nil, fmt.Sprintf("no commit was pushed to %q, which is the ref that the BuildConfig builds", wanted)
	}

	return &buildv1.SourceRevision{Type: buildv1.BuildSourceGit, Git: &n.Pushes[i].Commit}, ""
}

func branchOf(ref string) string { return strings.TrimPrefix(cmp.Or(ref, "master"), "refs/heads/") }
