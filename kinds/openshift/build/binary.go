package build

import (
	"fmt"

	"github.com/go-json-experiment/json"
	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

const (
	// BinarySubresource is where the source of a build is uploaded to a BuildConfig.
	BinarySubresource = "instantiatebinary"
	// InstantiateBinary starts that build. Its payload is a BuildRequest, and the upload itself is in no command.
	InstantiateBinary events.Action = BinarySubresource
	// SourceArtifact names the upload once it is the Build's.
	SourceArtifact = "source"

	maxSourceBytes = 256 << 20
)

var buildArtifacts = map[string]kinds.Artifact{
	kinds.LogArtifact: {MaxBytes: kinds.MaxLogBytes},
	SourceArtifact:    {MaxBytes: maxSourceBytes, ReadOnly: true},
}

var binaryEndpoint = &kinds.Endpoint{
	Verbs: []string{"create"}, Kind: "BinaryBuildRequestOptions", Takes: kinds.AnyBytes, Creates: true,
	Query: []kinds.Parameter{
		{Name: "asFile", Type: "string", Description: "Take the body as a file of this name, and not as an archive."},
		{Name: "revision.commit", Type: "string", Description: "The commit that the source came from."},
		{Name: "revision.message", Type: "string", Description: "That commit's message."},
		{Name: "revision.authorName", Type: "string", Description: "Its author's name."},
		{Name: "revision.authorEmail", Type: "string", Description: "Its author's address."},
		{Name: "revision.committerName", Type: "string", Description: "Its committer's name."},
		{Name: "revision.committerEmail", Type: "string", Description: "Its committer's address."},
	},
}

// instantiateBinary authorizes by itself, because the right that it takes is on a subresource.
func instantiateBinary(tx kinds.Transaction, kind *kinds.Kind) error {
	key := tx.Command().Target
	if err := rbac.Authorize(tx, kind.Access("create", key, BinarySubresource)); err != nil {
		return err
	}

	var request buildv1.BuildRequest
	if err := json.Unmarshal(tx.Command().Payload, &request); err != nil {
		return fmt.Errorf("decode the request for a binary build: %w", err)
	}

	// The upload may have taken minutes, and was meant for the config that existed when it began.
	config := tx.Get(key)
	if config == nil || config.UID != string(request.UID) {
		return apierrors.NewNotFound(kind.GroupResource(), key.Name)
	}

	return instantiate(tx, config, &request)
}
