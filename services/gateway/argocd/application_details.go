package argocd

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func applicationWindows(call *pipeline.Call, named *reference) (message.JSON[message.ApplicationSyncWindows], error) {
	found, err := findApplication(call, "get", *named)
	if err != nil {
		return nil, err
	}

	project, err := argocd.ProjectFor(call.Snapshot, found.Key.Namespace, argocd.ProjectNameOf(found))
	if err != nil {
		return nil, err
	}

	decoded, err := argocd.ApplicationOf(found)
	if err != nil {
		return nil, err
	}

	assigned, active, canSync := argocd.Windows(project, decoded, time.Now())

	return message.Encode(&message.ApplicationSyncWindows{
		AssignedWindows: briefWindows(assigned), ActiveWindows: briefWindows(active), CanSync: canSync,
	})
}

func briefWindows(windows []message.SyncWindow) (brief []message.ApplicationSyncWindow) {
	for _, window := range windows {
		brief = append(brief, message.ApplicationSyncWindow{
			Kind: window.Kind, Schedule: window.Schedule, Duration: window.Duration, ManualSync: window.ManualSync,
		})
	}

	return brief
}

// These bound the declaration of the links and what one field adds to a link, and so the work and the reply.
const (
	maxLinksBytes = 32 << 10
	maxLinkValue  = 256
)

// linkField is the one sort of action that a link's URL may have, such as {{.app.spec.destination.namespace}}.
var linkField = regexp.MustCompile(`\{\{\s*\.app(?:lication)?\.([\w.]+)\s*\}\}`)

// applicationLinks fills in those of application.links in argocd-cm. It runs neither templates nor conditions, so it
// leaves out a link that needs either.
func applicationLinks(call *pipeline.Call, request *message.ApplicationLinksRequest) (message.JSON[message.Links], error) {
	named := reference{Name: request.Name, AppNamespace: request.Namespace, Project: request.Project}

	found, err := findApplication(call, "get", named)
	if err != nil {
		return nil, err
	}

	declarations, err := declaredLinks(call.Snapshot, argocd.ControlNamespace(call.Snapshot, found.Key.Namespace))
	if err != nil {
		return nil, argocd.FailedPrecondition("cannot read application.links in argocd-cm: " + err.Error())
	}

	var links message.Links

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

	return message.Encode(&links)
}

func declaredLinks(view kinds.View, controlNamespace string) ([]gjson.Result, error) {
	var text string

	settings := view.Get(events.Key{Resource: "configmaps", Namespace: controlNamespace, Name: "argocd-cm"})
	if settings != nil {
		text = settings.Get(`data.application\.links`).Str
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
