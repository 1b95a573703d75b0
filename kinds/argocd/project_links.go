package argocd

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// linkTemplate is an entry of project.links in argocd-cm.
type linkTemplate struct {
	URL         string `json:"url"`
	Title       string `json:"title"`
	Description string `json:"description"`
	IconClass   string `json:"icon.class"`
	Condition   string `json:"if"`
}

func readLinks(text string) (links []linkTemplate) {
	if yaml.Unmarshal([]byte(text), &links) != nil {
		return nil
	}

	return links[:min(len(links), maxRules)]
}

var placeholder = regexp.MustCompile(`\{\{\s*\.project\.([\w.]+)\s*\}\}`)

// ProjectLinks returns the links that argocd-cm gives a project. A URL may name fields of the project. No program is run
// for one, so a link with any other action or with a condition is left out, as Argo CD leaves out one that fails.
func ProjectLinks(view kinds.View, project *kinds.Record) (links []message.Link) {
	for _, link := range configurationOf(view, project.Key.Namespace).projectLinks {
		if link.Condition != "" || len(link.URL) > maxAddress {
			continue
		}

		url := placeholder.ReplaceAllStringFunc(link.URL, func(action string) string {
			value := project.Get(placeholder.FindStringSubmatch(action)[1])
			if value.Type != gjson.String || len(value.Str) > maxAddress {
				return action
			}

			return value.Str
		})

		if !strings.Contains(url, "{{") && len(url) <= maxAddress {
			links = append(links, message.Link{Title: link.Title, URL: url, Description: link.Description, IconClass: link.IconClass})
		}
	}

	return links
}
