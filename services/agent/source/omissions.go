package source

import (
	"fmt"
	"path"
	"strings"
)

// omissions are the paths of a revision that were not fetched.
type omissions []omission

type omission struct{ name, reason string }

// within refuses a folder that lacks something, or lies in what is lacking: rendering it would prune what is missing.
func (o *omissions) within(dir string) error {
	dir = strings.TrimSuffix(path.Clean("/"+dir), "/") + "/"

	for _, omitted := range *o {
		if name := "/" + omitted.name + "/"; strings.HasPrefix(name, dir) || strings.HasPrefix(dir, name) {
			return fmt.Errorf("%q %s", omitted.name, omitted.reason)
		}
	}

	return nil
}

// withLinks adds the links that lead to an omission, or to a folder that holds one.
func (o *omissions) withLinks(links []link) *omissions {
	all, holding := *o, map[string]omission{}

	for _, omitted := range all {
		for name := omitted.name; holding[name].name == ""; name = path.Dir(name) {
			holding[name] = omitted
		}
	}

	for _, l := range links {
		target := path.Join(path.Dir(l.name), l.target)

		for name := target; name != "."; name = path.Dir(name) {
			if omitted, found := holding[name]; found && (name == target || name == omitted.name) {
				all = append(all, omission{l.name, fmt.Sprintf("leads to %q, which %s", omitted.name, omitted.reason)})

				break
			}
		}
	}

	return &all
}
