// Package recovery declares the kind whose objects record recoveries from backup. Nothing changes or deletes them.
package recovery

import (
	"fmt"

	"github.com/go-json-experiment/json"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/structural"
)

// Only decklog itself can send these.
const (
	// Record creates a Recovery. Its payload is an [events.Recovery].
	Record events.Action = "record"
	// Revoke removes some of the tokens, authorization codes and passwords. The sender repeats it until it writes nothing.
	Revoke events.Action = "revoke"
)

const revocationsPerStep = 200

// Kinds returns Recovery.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Recovery"},
		Plural:           "recoveries",
		Schema:           structural.New(&recoverySchema),
		OnlyVerbs:        []string{"get", "list", "watch"},
		Actions:          map[events.Action]*kinds.Action{Record: {Decide: record}, Revoke: {Decide: revoke}},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("After", "The position at which the backup ended.", "spec.after", ""),
			kinds.TextColumn("Lost Since", "The time of that event.", "spec.afterTime", ""),
			kinds.TextColumn("Resumed At", "The position that the log jumped to.", "metadata.resourceVersion", ""),
			kinds.AgeColumn(),
		},
	}}
}

var recoverySchema = apiextensionsv1.JSONSchemaProps{
	Type:        "object",
	Description: "Recovery records that the log was put back to a backup. `decklog recover` makes one.",
	Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": {
		Type:        "object",
		Description: "Where the backup ended. Whatever was written between that and this object is lost.",
		Properties: map[string]apiextensionsv1.JSONSchemaProps{
			"after":           {Type: "integer", Format: "int64", Description: "The position of the backup's last event."},
			"afterTime":       {Type: "string", Format: "date-time", Description: "The time of that event."},
			"formerLedger":    {Type: "string", Description: "The public key of the ledger that ends here."},
			"credentialsKept": {Type: "boolean", Description: "Whether the backup's tokens and passwords were left to work."},
		},
	}},
}

func record(tx kinds.Transaction, kind *kinds.Kind) error {
	var recovery events.Recovery
	if err := json.Unmarshal(tx.Command().Payload, &recovery); err != nil {
		return err
	}

	spec, err := document.TreeOf(&recovery)
	if err != nil {
		return err
	}

	object := kind.NewObject("", fmt.Sprintf("after-%d", recovery.After))
	object.Content["spec"] = spec

	return tx.Create(kind, object)
}

func revoke(tx kinds.Transaction, _ *kinds.Kind) error {
	left := revocationsPerStep

	for _, resource := range []string{rbac.AccessTokens, oauth.Codes, user.Passwords} {
		for credential := range tx.Scan(kinds.Query{Scope: events.Scope{Resource: resource}}) {
			// One that a finalizer holds has stopped working.
			if credential.Deleting {
				continue
			}

			if err := tx.Delete(credential.Key); err != nil {
				return err
			}

			if left--; left == 0 {
				return nil
			}
		}
	}

	return nil
}
