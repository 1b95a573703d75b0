package argocd

import (
	"encoding/base64"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

const (
	secrets = "secrets"
	// SecretTypeLabel says what a Secret registers with Argo CD.
	SecretTypeLabel = "argocd.argoproj.io/secret-type" //nolint:gosec // a label's name
)

// SecretType is a value of [SecretTypeLabel].
type SecretType string

// The things that a Secret can register. The write forms hold the credentials with which a hydrator pushes.
const (
	RepositorySecret       SecretType = "repository"
	CredentialsSecret      SecretType = "repo-creds"
	WriteRepositorySecret  SecretType = "repository-write"
	WriteCredentialsSecret SecretType = "repo-write-creds" //nolint:gosec // a label's value
	ClusterSecret          SecretType = "cluster"
)

var secretTypes = []SecretType{
	RepositorySecret, CredentialsSecret, WriteRepositorySecret, WriteCredentialsSecret, ClusterSecret,
}

// The keys of a Secret's data that it is found by.
const (
	urlKey     = "url"
	serverKey  = "server"
	nameKey    = "name"
	projectKey = "project"
)

// IndexSecret is the [kinds.Kind.Index] of Secrets. It lets those that register something be found by its address, its
// name and its project.
func IndexSecret(secret *kinds.Record) (terms []kinds.Term) {
	label := SecretType(secret.Get(`metadata.labels.argocd\.argoproj\.io/secret-type`).Str)
	if !slices.Contains(secretTypes, label) {
		return nil
	}

	for _, key := range []string{label.addressKey(), nameKey, projectKey} {
		if value := valueOf(secret, key); value != "" {
			terms = append(terms, label.term(key, value))
		}
	}

	return terms
}

func (t SecretType) addressKey() string {
	if t == ClusterSecret {
		return serverKey
	}

	return urlKey
}

// term is the same for every spelling of an address.
func (t SecretType) term(key, value string) kinds.Term {
	switch key {
	case serverKey:
		value = normalServer(value)
	case urlKey:
		value = NormalRepository(value)
	}

	return kinds.FieldTerm(string(t)+"."+key, value)
}

// with yields the Secrets of this type in a namespace that have a value at one of the indexed keys.
func (t SecretType) with(view kinds.View, namespace, key, value string) iter.Seq[*kinds.Record] {
	return view.Scan(kinds.Query{Scope: events.Scope{Resource: secrets, Namespace: namespace}, Term: t.term(key, value)})
}

// valueOf returns one value of a Secret.
func valueOf(secret *kinds.Record, key string) string {
	value, _ := base64.StdEncoding.DecodeString(secret.Get("data." + key).Str) // it was checked when it was stored

	return string(value)
}

// shortSSH matches the form user@host:path.
var shortSSH = regexp.MustCompile(`^[^/:]*@[^@]+$`)

// NormalRepository returns the form in which the URLs of repositories, and patterns of them, are compared.
func NormalRepository(url string) string {
	url = strings.ToLower(strings.TrimSpace(url))
	if strings.Contains(url, "@") && shortSSH.MatchString(url) {
		url = strings.Replace(url, ":", "/", 1)
	}

	return strings.TrimPrefix(strings.TrimSuffix(url, ".git"), "ssh://")
}

func normalServer(url string) string { return strings.TrimRight(url, "/") }

// splitList reads a list that is stored with commas between its items.
func splitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}

	return items
}
