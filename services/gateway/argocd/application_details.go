package argocd

import (
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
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
