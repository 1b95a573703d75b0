package argocd

import (
	"encoding/base64"
	"iter"
	"regexp"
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
//
//nolint:gosec // these are a label's values
const (
	RepositorySecret       SecretType = "repository"
	CredentialsSecret      SecretType = "repo-creds"
	WriteRepositorySecret  SecretType = "repository-write"
	WriteCredentialsSecret SecretType = "repo-write-creds"
	ClusterSecret          SecretType = "cluster"
)

// secretTraits is what the types differ in.
type secretTraits struct {
	// noun is for messages, prefix begins a generated name, and resource is what RBAC's rules call it.
	noun, prefix, resource string
	// templates is the type that a repository inherits credentials from.
	templates  SecretType
	isTemplate bool
}

var secretTypes = map[SecretType]secretTraits{
	RepositorySecret:       {"repository", "repo", "repositories", CredentialsSecret, false},
	CredentialsSecret:      {"repository credentials", "creds", "repositories", "", true},
	WriteRepositorySecret:  {"write repository", "repo-write", "writerepositories", WriteCredentialsSecret, false},
	WriteCredentialsSecret: {"repository credentials", "creds-write", "writerepositories", "", true},
	ClusterSecret:          {"cluster", "cluster", "clusters", "", false},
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
	if _, registers := secretTypes[label]; !registers {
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

// all yields every Secret of this type in a namespace.
func (t SecretType) all(view kinds.View, namespace string) iter.Seq[*kinds.Record] {
	return view.Scan(kinds.Query{
		Scope: events.Scope{Resource: secrets, Namespace: namespace}, Term: kinds.LabelTerm(SecretTypeLabel, string(t)),
	})
}

// valueOf returns one value of a Secret.
func valueOf(secret *kinds.Record, key string) string {
	value, _ := base64.StdEncoding.DecodeString(secret.Get("data." + key).Str) // it was checked when it was stored

	return strings.ToValidUTF8(string(value), "\uFFFD")
}

// shortSSH matches the form user@host:path.
var shortSSH = regexp.MustCompile(`^[^/:]*@[^@]+$`)

// NormalRepository returns the form in which the URLs of repositories, and patterns of them, are compared.
func NormalRepository(url string) string {
	url = WithoutPassword(strings.ToLower(strings.TrimSpace(url)))
	if strings.Contains(url, "@") && shortSSH.MatchString(url) {
		url = strings.Replace(url, ":", "/", 1)
	}

	return strings.TrimPrefix(strings.TrimSuffix(url, ".git"), "ssh://")
}

func normalServer(url string) string { return WithoutPassword(strings.TrimRight(url, "/")) }

var urlPassword = regexp.MustCompile(`^((?:[\w+]+://)?[^/?#:@]*):[^/?#]*@`)

// WithoutPassword returns a URL that is fit to be shown.
func WithoutPassword(url string) string {
	if !strings.Contains(url, "@") {
		return url
	}

	return urlPassword.ReplaceAllString(url, "$1@")
}

// SplitList reads a list that has commas between its items, as in a Secret or an annotation.
func SplitList(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}

	return items
}
