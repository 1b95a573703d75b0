package source

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
)

// omissions are the paths of a revision that were not fetched.
type omissions []omission

type omission struct {
	name, reason string
	// commit is a submodule's.
	commit string
	// isLink means that the path is there, and leads to one that is not.
	isLink bool
}

// explained adds to the reasons of some paths.
func (o *omissions) explained(causes map[string]error) *omissions {
	all := slices.Clone(*o)

	for i := range all {
		if cause := causes[all[i].name]; cause != nil {
			all[i].reason += ": " + cause.Error()
		}
	}

	return &all
}

// refuse is [omissions.within] for a source. One that only lends its files to others has no path of its own.
func (o *omissions) refuse(src *message.Source) error {
	if src.Ref != "" && src.Path == "" {
		return nil
	}

	return o.within(src.Path)
}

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
				all = append(all, omission{
					name: l.name, reason: fmt.Sprintf("leads to %q, which %s", omitted.name, omitted.reason), isLink: true,
				})

				break
			}
		}
	}

	return &all
}
