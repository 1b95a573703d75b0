package source

import "testing"

func TestARelativeSubmoduleStaysOnItsParentsServer(t *testing.T) {
	for _, c := range []struct{ parent, written, want string }{
		{"https://git.example/org/shop.git", "../base.git", "https://git.example/org/base.git"},
		{"https://git.example/org/shop/", "../../other/base", "https://git.example/other/base"},
		{"ssh://git@git.example:22/shop", "./base", "ssh://git@git.example:22/shop/base"},
		{"git@git.example:org/shop.git", "../base.git", "git@git.example:org/base.git"},
		{"https://git.example", "./base", "https://git.example/base"},
		{"https://git.example/shop", "../../elsewhere.example/base", ""},
		{"https://git.example/shop", "file:///srv/base", ""},
		{"https://git.example/shop", "/srv/base", ""},
		{"https://git.example/shop", "oci://registry.example/base", ""},
	} {
		if got, err := submoduleURL(c.parent, c.written); (err != nil) != (c.want == "") || err == nil && got != c.want {
			t.Errorf("%s from %s is %q (%v), want %q", c.written, c.parent, got, err, c.want)
		}
	}
}

func TestALoginGoesOnlyWhereItGivesNothingAway(t *testing.T) {
	for url, want := range map[string]string{
		"https://git.example/other.git":       "password",
		"http://git.example/other.git":        "",
		"https://git.example:8443/other.git":  "",
		"https://elsewhere.example/other.git": "",
		"git@elsewhere.example:other.git":     "key",
	} {
		var access Access

		access.Repository.Repo, access.Repository.Password, access.Repository.SSHPrivateKey = url, "password", "key"

		if kept := access.WithLoginOf("https://git.example/shop.git").Repository; kept.Password+kept.SSHPrivateKey != want {
			t.Errorf("%s gets %q, want %q", url, kept.Password+kept.SSHPrivateKey, want)
		}
	}
}
