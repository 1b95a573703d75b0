package argocd_test

import (
	"strings"
	"testing"

	"github.com/gobwas/glob"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

func TestGlobsMatchAsTheLibrarysDo(t *testing.T) {
	pieces := []string{"a", "b", "/", "-", ".", "*", "**", "?", "[ab]", "[!a]", "[a-c]", "[b^-]", "{a,b*}", "{,/}", `\*`, "(", ","}
	joined := func(t *rapid.T, label string, pieces ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 4).Draw(t, label), "")
	}

	rapid.Check(t, func(t *rapid.T) {
		pattern := joined(t, "pattern", pieces...)
		project := &message.Project{Spec: message.ProjectSpec{SourceRepos: []string{pattern}}}

		for range 30 {
			text := joined(t, "text", "a", "b", "c", "/", "-", ".", "*", "^")

			if want := glob.MustCompile(pattern).Match(text); argocd.Matches(pattern, text) != want {
				t.Fatalf("%q on %q: want %t", pattern, text, want)
			}

			if want := pattern == "*" || glob.MustCompile(pattern, '/').Match(text); argocd.PermitsSource(project, text) != want {
				t.Fatalf("as a source, %q on %q: want %t", pattern, text, want)
			}
		}
	})
}

func FuzzGlob(f *testing.F) {
	// A matcher that backtracks would not get past the first two.
	f.Add(strings.Repeat("{a,a}", 100)+"[!a]", strings.Repeat("a", 101))
	f.Add(strings.Repeat("*a", 100)+"*[!a]", strings.Repeat("a", 2000))
	f.Add("{a,[", "a")
	f.Add(`!https://*\`, "ssh://git@host:22/x.git")

	f.Fuzz(func(t *testing.T, pattern, text string) {
		argocd.Matches(pattern, text)

		denying := &message.Project{Spec: message.ProjectSpec{SourceRepos: []string{"!" + pattern, pattern}}}
		allowing := &message.Project{Spec: message.ProjectSpec{SourceRepos: []string{pattern}}}

		if !strings.HasPrefix(pattern, "!") && argocd.PermitsSource(allowing, text) && argocd.PermitsSource(denying, text) {
			t.Errorf("denying %q does not keep out %q", pattern, text)
		}
	})
}
