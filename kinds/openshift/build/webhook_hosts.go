package build

import (
	"cmp"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
)

// gitHubPushes also reads Gogs, which sends no head_commit.
func gitHubPushes(body gjson.Result) []push {
	if head := body.Get("head_commit"); head.IsObject() {
		return []push{{body.Get("ref").Str, readCommit(head)}}
	}

	return []push{{body.Get("ref").Str, listedCommit(body, body.Get("after").Str)}}
}

func gitLabPushes(body gjson.Result) []push {
	return []push{{body.Get("ref").Str, listedCommit(body, cmp.Or(body.Get("checkout_sha").Str, body.Get("after").Str))}}
}

// listedCommit returns a commit with whatever the push says of it. Hosts list only some, and in either order.
func listedCommit(body gjson.Result, id string) buildv1.GitSourceRevision {
	for _, commit := range body.Get("commits").Array() {
		if commit.Get("id").Str == id {
			return readCommit(commit)
		}
	}

	return buildv1.GitSourceRevision{Commit: id}
}

func readCommit(commit gjson.Result) buildv1.GitSourceRevision {
	person := func(role string) buildv1.SourceControlUser {
		return buildv1.SourceControlUser{Name: commit.Get(role + ".name").Str, Email: commit.Get(role + ".email").Str}
	}

	return buildv1.GitSourceRevision{
		Commit: commit.Get("id").Str, Message: commit.Get("message").Str, Author: person("author"), Committer: person("committer"),
	}
}

func bitbucketCloudPushes(body gjson.Result) (pushes []push) {
	for _, change := range body.Get("push.changes").Array() {
		ref, commit := change.Get("new.name").Str, change.Get("new.target")
		if change.Get("new.type").Str == "tag" {
			ref = "refs/tags/" + ref
		}

		name, email, _ := strings.Cut(commit.Get("author.raw").Str, " <")

		pushes = append(pushes, push{ref, buildv1.GitSourceRevision{
			Commit: commit.Get("hash").Str, Message: commit.Get("message").Str,
			Author: buildv1.SourceControlUser{Name: name, Email: strings.TrimSuffix(email, ">")},
		}})
	}

	return pushes
}

func bitbucketServerPushes(body gjson.Result) (pushes []push) {
	for _, change := range body.Get("changes").Array() {
		ref := cmp.Or(change.Get("ref.id").Str, change.Get("ref.displayId").Str)
		pushes = append(pushes, push{ref, buildv1.GitSourceRevision{Commit: change.Get("toHash").Str}})
	}

	return pushes
}
