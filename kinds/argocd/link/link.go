// Package link declares what crosses between a gateway and an agent.
//
// The agent dials one WebSocket, its line. Each message is one [Up] or [Down] in CBOR.
//
//	agent                           gateway
//	Claim, each second        ──►   takes or renews the lease in Postgres
//	                          ◄──   Verdict
//	                          ◄──   Update, repeatedly    once it holds the lease: the state, and then its changes
//	                          ◄──   Question
//	Answer, in parts          ──►
//	Release, when it stops    ──►
//
// Reports and manifests are plain requests, to any gateway.
package link

import (
	"slices"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/attachment"
)

const (
	// Prefix is followed by the control namespace, and then by "/line", or by "/applications/NAMESPACE/NAME" and
	// "/reports" or "/manifests", or by "/projects/NAME" and "/reports" or "/controllers/NAME/tasks/NAME/log".
	Prefix = "/agent/v1/namespaces/"
	// Protocol is the line's subprotocol.
	Protocol = "v1.agent.decklog.io"
	// HolderHeader carries the name that an agent has drawn for itself.
	HolderHeader = "Decklog-Agent"
)

const (
	// Heartbeat is how often an agent claims the lease.
	Heartbeat = time.Second
	// Term is how long a lease lasts in Postgres.
	Term = 6 * time.Second
	// Tenure is how long an agent may act, from when it sent a claim that was granted. The rest of the term is for stopping.
	Tenure = 5 * time.Second
	// Silence is how long either end waits for the other before it drops the line.
	Silence = 3 * Term
)

const (
	// PartBytes is about the most that one message holds of the state or of an answer, so that a heartbeat can pass.
	PartBytes = 256 << 10
	// MaxQuestionBytes lets a question fit into one message of the bus.
	MaxQuestionBytes = 7 << 20
	// MaxAnswerBytes bounds an answer.
	MaxAnswerBytes = 64 << 20
	// MaxManifestBytes bounds the manifests of one sync.
	MaxManifestBytes = 64 << 20
)

// Question is something that only an agent can say or do.
type Question struct {
	Topic string
	// Application is zero if the question is about none.
	Application events.Key
	Request     jsontext.Value
}

// Up is a message from an agent. One field is set.
type Up struct {
	// Claim asks for the lease. It is the agent's own clock, which the verdict echoes.
	Claim   time.Duration `cbor:",omitempty"`
	Release bool          `cbor:",omitempty"`
	Answer  *Answer       `cbor:",omitempty"`
}

// Answer is part of the reply to a question.
type Answer struct {
	ID   string
	Part []byte `cbor:",omitempty"`
	Last bool   `cbor:",omitempty"`
	// Refusal is a Status in JSON. It takes the place of a reply.
	Refusal []byte `cbor:",omitempty"`
}

// Down is a message from a gateway. One field is set.
type Down struct {
	Verdict *Verdict `cbor:",omitempty"`
	Update  *Update  `cbor:",omitempty"`
	Asked   *Asked   `cbor:",omitempty"`
	// Withdrawn is the id of a question whose asker has given up.
	Withdrawn string `cbor:",omitempty"`
	// Farewell says why the gateway ends the line.
	Farewell *metav1.Status `cbor:",omitempty"`
}

// Verdict answers a claim.
type Verdict struct {
	Claim   time.Duration
	Granted bool
}

// Update is part of the way from one state to a later one. On each line, the first begins from nothing.
type Update struct {
	// Put is in the order of the log.
	Put     []*kinds.Record `cbor:",omitempty"`
	Removed []events.Key    `cbor:",omitempty"`
	// Through ends the way: the state is now that at this position. Nothing before it may be shown.
	Through events.Position `cbor:",omitempty"`
	// Recovered, with Through, is the position of the latest recovery from backup.
	Recovered events.Position `cbor:",omitempty"`
}

// Asked is a question that waits for its answer.
type Asked struct {
	ID       string
	Patience time.Duration
	Question Question
}

// Receipt is the reply to a report, or to manifests.
type Receipt struct {
	// Position is that of a state which shows the report.
	Position events.Position `json:"position,omitzero"`
	Digest   string          `json:"digest,omitzero"`
}

// A refusal may quote what a user sent, valid text or not.
var decoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode() // it fails only for an unknown option

// Encode returns a message's bytes.
func Encode[Message any](message Message) []byte {
	encoded, err := cbor.Marshal(message)
	if err != nil {
		panic(err) // every message can be encoded
	}

	return encoded
}

// Decode reverses [Encode].
func Decode[Message any](encoded []byte) (message Message, err error) {
	err = decoder.Unmarshal(encoded, &message)

	return message, err
}

// Resources are all of which an agent is sent an object for its applications.
var Resources = []string{"namespaces", "configmaps", "secrets", argocd.Projects, argocd.Applications}

// IsNeeded reports whether the agent of a control namespace is sent an object.
func IsNeeded(view kinds.View, controlNamespace string, record *kinds.Record) bool {
	switch key := record.Key; {
	case attachment.IsSent(view, controlNamespace, record):
		return true
	case key.Resource == argocd.Applications:
		return argocd.IsServed(view, controlNamespace, record)
	case key.Resource == "namespaces":
		return key.Name == controlNamespace
	case key.Namespace != controlNamespace:
		return false
	case key.Resource == "configmaps":
		return strings.HasPrefix(key.Name, "argocd-")
	case key.Resource == "secrets":
		return slices.ContainsFunc(neededSecrets, func(term kinds.Term) bool { return slices.Contains(record.Terms, term) })
	default:
		return key.Resource == argocd.Projects
	}
}

// neededSecrets leaves out the credentials for pushing, which an agent never does.
var neededSecrets = []kinds.Term{
	kinds.LabelTerm(argocd.SecretTypeLabel, string(argocd.RepositorySecret)),
	kinds.LabelTerm(argocd.SecretTypeLabel, string(argocd.CredentialsSecret)),
	kinds.LabelTerm(argocd.SecretTypeLabel, string(argocd.ClusterSecret)),
}
