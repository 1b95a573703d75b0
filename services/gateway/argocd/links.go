package argocd

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// These bound the declaration of the links and what one field adds to a link, and so the work and the reply.
const (
	maxLinksBytes = 32 << 10
	maxLinkValue  = 256
)

// linkFields are the one sort of action that a link's URL may have, such as {{.app.spec.destination.namespace}}.
var linkFields = map[string]*regexp.Regexp{
	"application": regexp.MustCompile(`\{\{\s*\.app(?:lication)?\.([\w.]+)\s*\}\}`),
	"resource":    regexp.MustCompile(`\{\{\s*\.resource\.([\w.]+)\s*\}\}`),
	"project":     regexp.MustCompile(`\{\{\s*\.project\.([\w.]+)\s*\}\}`),
}

func applicationLinks(call *pipeline.Call, request *message.ApplicationLinksRequest) (message.JSON[message.Links], error) {
	named := reference{Name: request.Name, AppNamespace: request.Namespace, Project: request.Project}

	found, err := findApplication(call, "get", named)
	if err != nil {
		return nil, err
	}

	links, err := linksOf(call.Snapshot, "application", found)
	if err != nil {
		return nil, err
	}

	return message.Encode(&links)
}

func projectLinks(call *pipeline.Call, project *kinds.Record) (message.Links, error) {
	return linksOf(call.Reader(), "project", project)
}

// linksOf fills in those of application.links, project.links or resource.links in argocd-cm. It runs neither templates
// nor conditions, so it leaves out a link that needs either.
func linksOf(view kinds.View, noun string, found *kinds.Record) (links message.Links, err error) {
	declarations, err := declaredLinks(view, argocd.ControlNamespace(view, found.Key.Namespace), noun)
	if err != nil {
		return links, argocd.FailedPrecondition("cannot read " + noun + ".links in argocd-cm: " + err.Error())
	}

	linkField := linkFields[noun]

	for _, declared := range declarations {
		url := linkField.ReplaceAllStringFunc(declared.Get("url").Str, func(action string) string {
			if value := found.Get(linkField.FindStringSubmatch(action)[1]); value.Exists() && len(value.Raw) <= maxLinkValue {
				return value.String()
			}

			return action
		})

		if url != "" && !strings.Contains(url, "{{") && !declared.Get("if").Exists() {
			links.Items = append(links.Items, message.Link{
				Title: declared.Get("title").Str, URL: url,
				Description: declared.Get("description").Str, IconClass: declared.Get(`icon\.class`).Str,
			})
		}
	}

	return links, nil
}

func declaredLinks(view kinds.View, controlNamespace, noun string) ([]gjson.Result, error) {
	var text string

	settings := view.Get(events.Key{Resource: "configmaps", Namespace: controlNamespace, Name: "argocd-cm"})
	if settings != nil {
		text = settings.Get("data." + noun + `\.links`).Str
	}

	if strings.TrimSpace(text) == "" {
		return nil, nil
	} else if len(text) > maxLinksBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxLinksBytes)
	}

	parsed, err := document.Parse(document.YAML, []byte(text), nil)
	if err != nil {
		return nil, err
	}

	encoded, err := document.Encode(parsed.Value)

	return gjson.ParseBytes(encoded).Array(), err
}
