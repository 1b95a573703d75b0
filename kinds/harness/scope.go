package harness

import (
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Scope is an account, one of its organizations, or a project in that.
type Scope struct {
	Account string `json:"accountIdentifier,omitzero"`
	Org     string `json:"orgIdentifier,omitzero"`
	Project string `json:"projectIdentifier,omitzero"`
}

// Identity is what tells an entity from the others of its kind.
type Identity struct {
	Scope

	Identifier string `json:"identifier,omitzero"`
}

const maxIdentifier = 128

// isIdentifier allows no dot, so a prefix cannot be taken for a part of one.
func isIdentifier(text string) bool {
	return text != "" && len(text) <= maxIdentifier && !strings.ContainsFunc(text, func(character rune) bool {
		return isOdd(character) && (character < 'A' || character > 'Z') && !strings.ContainsRune("_$-", character)
	})
}

func isAccount(text string) bool {
	return utf8.RuneCountInString(text) <= maxIdentifier && !strings.ContainsFunc(text, func(character rune) bool {
		return character == '/' || character == ' ' || !unicode.IsPrint(character)
	})
}

// isOdd is true of all but lower-case letters and digits.
func isOdd(character rune) bool {
	return (character < 'a' || character > 'z') && (character < '0' || character > '9')
}

func checkIdentifier(name, value string) error {
	if !isIdentifier(value) {
		return badRequestf("%s must be 1 to 128 letters, digits, _, $ or -, and is %.140q", name, value)
	}

	return nil
}

// Check refuses a scope that nothing could have.
func (s Scope) Check() error {
	switch {
	case s.Account == "":
		return badRequestf("accountIdentifier is required")
	case !isAccount(s.Account):
		return badRequestf("accountIdentifier must be at most 128 printable characters, with no space or slash")
	case s.Org == "" && s.Project == "":
		return nil
	case s.Org == "":
		return badRequestf("projectIdentifier needs orgIdentifier too")
	case s.Project == "" || !isIdentifier(s.Org):
		return checkIdentifier("orgIdentifier", s.Org)
	default:
		return checkIdentifier("projectIdentifier", s.Project)
	}
}

// RequireProject is [Scope.Check] for what only a project can hold.
func (s Scope) RequireProject() error {
	if s.Account != "" && s.Project == "" {
		return badRequestf("orgIdentifier and projectIdentifier are required")
	}

	return s.Check()
}

// Contains reports whether another scope is this one, or lies within it.
func (s Scope) Contains(other Scope) bool {
	return s.Account == other.Account && (s.Org == "" || s.Org == other.Org && (s.Project == "" || s.Project == other.Project))
}

// String returns "ACCOUNT/ORG/PROJECT", or as much of it as there is.
func (s Scope) String() string { return strings.Join(s.parts(), "/") }

func parseScope(text string) (s Scope) {
	s.Account, text, _ = strings.Cut(text, "/")
	s.Org, s.Project, _ = strings.Cut(text, "/")

	return s
}

func (s Scope) parts() []string { return []string{s.Account, s.Org, s.Project}[:s.depth()] }

func (s Scope) depth() int {
	switch {
	case s.Org == "":
		return 1
	case s.Project == "":
		return 2
	default:
		return 3
	}
}

// lineage returns the scope and then those that contain it, the account last.
func (s Scope) lineage() []Scope {
	return slices.Compact([]Scope{s, {Account: s.Account, Org: s.Org}, {Account: s.Account}})
}

// described returns the scope as a message names it.
func (s Scope) described() string {
	return []string{"account ", "organization ", "project "}[s.depth()-1] + s.String()
}

// Prefixed returns the reference by which a project knows the entity.
func (i Identity) Prefixed() string {
	return []string{"account.", "org.", ""}[i.depth()-1] + i.Identifier
}

// candidates returns what a reference can mean in a scope, the nearest first.
func (s Scope) candidates(reference string) (meant []Identity) {
	scopes := s.lineage()

	if bare, ok := strings.CutPrefix(reference, "account."); ok {
		reference, scopes = bare, []Scope{{Account: s.Account}}
	} else if bare, ok := strings.CutPrefix(reference, "org."); ok && s.Org != "" {
		reference, scopes = bare, []Scope{{Account: s.Account, Org: s.Org}}
	}

	for _, scope := range scopes {
		meant = append(meant, Identity{scope, reference})
	}

	return meant
}

// namespacePrefix is one that a project request may not have.
const namespacePrefix = "harness-"

// Namespace returns the namespace that stands for the scope, and holds its grants.
func (s Scope) Namespace() string { return nameOf(namespacePrefix, s.parts(), "") }

// name returns the name of an entity's object, where the objects of several scopes are side by side.
func (i Identity) name(prefix string) string { return nameOf(prefix, i.parts(), i.Identifier) }

var digestEncoding = base32.HexEncoding.WithPadding(base32.NoPadding)

// nameOf returns a DNS label that no other identifiers come to. Those of lower-case letters and digits are spelled out,
// with one hyphen between the parts of a scope and two before the last: "acme-web-shop--agent". Any others are
// simplified, and followed by three hyphens and 80 bits of their digest: "acme-my-shop---vl1k0c9a3mf2j7qe".
func nameOf(prefix string, scope []string, last string) string {
	const maxName, digestBytes = 63, 10

	name := prefix + strings.Join(scope, "-")
	if last != "" {
		name += "--" + last
	}

	isUnusual := func(part string) bool { return part == "" || strings.ContainsFunc(part, isOdd) }

	if len(name) <= maxName && !slices.ContainsFunc(scope, isUnusual) && !strings.ContainsFunc(last, isOdd) {
		return name
	}

	digest := sha256.Sum256([]byte(strings.Join(scope, "/") + "\x00" + last))
	suffix := "---" + strings.ToLower(digestEncoding.EncodeToString(digest[:digestBytes]))

	// A long account must leave room for what follows it, which says more.
	words := append(slices.Clone(scope), last)
	if len(name)+len(suffix) > maxName && len(words) > 2 {
		words[0] = words[0][:min(len(words[0]), 6)]
	}

	name = strings.Join(strings.FieldsFunc(strings.ToLower(prefix+strings.Join(words, "-")), isOdd), "-")
	if name = strings.TrimRight(name[:min(len(name), maxName-len(suffix))], "-"); name == "" {
		name = "x"
	}

	return name + suffix
}
