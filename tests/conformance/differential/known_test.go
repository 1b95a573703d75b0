package differential

import (
	"net/http"
	"regexp"
	"slices"
)

// This file holds every difference in behaviour that is allowed. The docs list each.

// isAvoided reports whether an operation would run into a quirk of kube-apiserver that changes
// what it stores, after which nothing more could be compared.
func isAvoided(op operation, k kind, exists bool) bool {
	whole := op.method == http.MethodPut || op.contentType == applyType
	switch {
	case op.subresource == "status" && whole && !exists:
		return true // it creates some kinds through their status
	case op.subresource == "status" && k.Custom:
		// It records owners for metadata that it drops.
		return namesMetadata.Match(op.body) || namesMetadata.Match(op.edit)
	default:
		return op.subresource == "scale" && k.Custom && op.contentType == applyType // it may answer 500
	}
}

var namesMetadata = regexp.MustCompile(`"(labels|annotations|finalizers|ownerReferences)"`)

// refusedMoreClearly allows a 4xx where kube-apiserver answers a bad body, such as an apply with a
// mistyped field, with a 500.
func refusedMoreClearly(peer, decklog outcome) bool {
	return peer.Code == http.StatusInternalServerError &&
		(decklog.Code == http.StatusBadRequest || decklog.Code == http.StatusUnprocessableEntity)
}

// excuseReply takes the allowed differences out of two replies. remains says whether the object
// that the operation named exists after it.
func excuseReply(peer, decklog *outcome, remains bool) {
	// kube-apiserver may end a list with an empty page, where decklog looks ahead.
	if last := len(peer.Pages) - 1; last > 0 && len(objects(peer.Pages[last]["items"])) == 0 {
		peer.Pages = peer.Pages[:last]
		delete(child(peer.Pages[last-1], "metadata"), "continue")
	}
	theirs, ours := peer.Pages[0], decklog.Pages[0]

	// When a patch gives an unreadable object, only decklog says which object.
	if causes, _ := child(ours, "details")["causes"].([]string); slices.Equal(causes, []string{"patch"}) {
		for _, key := range []string{"group", "kind", "name"} {
			delete(child(ours, "details"), key)
		}
	}

	// The write that removes the last finalizer shows the version of the removal in decklog, and the
	// one before in kube-apiserver, whose dry run of a create by apply also echoes a version sent.
	if !remains && theirs["items"] == nil && child(theirs, "metadata")["resourceVersion"] != nil {
		delete(child(theirs, "metadata"), "resourceVersion")
		delete(child(ours, "metadata"), "resourceVersion")
	}
	excuseObject(theirs, ours)
}

// excuseObject allows kube-apiserver a new version of an object that has not changed, which it
// gives when a number or a quantity is spelled another way. Any real change shows in the rest.
func excuseObject(peer, decklog object) {
	if child(peer, "metadata")["resourceVersion"] != nil && child(decklog, "metadata")["resourceVersion"] == asBefore {
		child(peer, "metadata")["resourceVersion"] = asBefore
	}
}

// excuseTrafficPolicy allows for kube-apiserver storing, and only hiding from most replies, the
// internalTrafficPolicy of an ExternalName Service. That also decides who owns the field later.
func excuseTrafficPolicy(item object) {
	if spec := child(item, "spec"); spec["type"] == "ExternalName" {
		delete(spec, "internalTrafficPolicy")
	}
	entries, _ := child(item, "metadata")["managedFields"].([]object)
	for _, entry := range entries {
		delete(child(child(entry, "fieldsV1"), "f:spec"), "f:internalTrafficPolicy")
	}
}
