package redact

import (
	"strings"
	"testing"
)

func TestWhatIsLeftOfAText(t *testing.T) {
	for name, test := range map[string]struct{ got, want string }{
		"a secret that holds another": {Secrets("token-and-more, token", []string{"token", "token-and-more"}), "***, ***"},
		"a signature":                 {Queries(`Get "https://host/a?signature=s": EOF`), `Get "https://host/a": EOF`},
		"a password with an @":        {Users("https://me:p@ss@host/a@v1 is down"), "https://host/a@v1 is down"},
		"a short text":                {Shorten("place: cause", 12), "place: cause"},
		"a long text":                 {Shorten("place"+strings.Repeat("-", 99)+"cause", 10), "place ... cause"},
		"half of a letter":            {Shorten(strings.Repeat("é", 9), 6), "é ... é"},
	} {
		if test.got != test.want {
			t.Errorf("%s: got %q, want %q", name, test.got, test.want)
		}
	}
}
