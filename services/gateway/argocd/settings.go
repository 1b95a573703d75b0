package argocd

import (
	"runtime"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// release is the one of Argo CD whose API this is. Clients turn features on by it, and ignore the build metadata
// in which decklog names itself.
const release = "v3.6.0"

func serveSettings(server *rpc.Server, build string) {
	rpc.Open(server, "version.VersionService/Version",
		func(_ echo.Context, call *pipeline.Call, _ *message.Empty) (message.JSON[message.ServerVersion], error) {
			version := message.ServerVersion{Version: release + "+" + build}
			if call != nil {
				version.GoVersion, version.Compiler = runtime.Version(), runtime.Compiler
				version.Platform, version.ExtraBuildInfo = runtime.GOOS+"/"+runtime.GOARCH, "decklog, serving Argo CD's API"
			}

			return message.Encode(&version)
		}, "GET /api/version")

	rpc.Open(server, "cluster.SettingsService/Get", settings, "GET /api/v1/settings")

	// There are no plugins.
	rpc.Unary(server, "cluster.SettingsService/GetPlugins",
		func(*pipeline.Call, *message.Empty) (message.JSON[message.Empty], error) {
			return message.Encode(&message.Empty{})
		}, "GET /api/v1/settings/plugins")
}

// settings are Argo CD's defaults, but that applications may live in any namespace.
func settings(_ echo.Context, call *pipeline.Call, _ *message.Empty) (message.JSON[message.Settings], error) {
	shown := message.Settings{
		AppLabelKey: "app.kubernetes.io/instance", TrackingMethod: "annotation",
		Analytics: &message.Analytics{AnonymizeUsers: true}, KustomizeOptions: &message.KustomizeOptions{}, Help: &message.Empty{},
		SyncWithReplaceAllowed: true, ResourceViewEnabled: true,
	}

	if call != nil {
		shown.ControllerNamespace, shown.AppsInAnyNamespaceEnabled = argocd.Namespace, true
	}

	return message.Encode(&shown)
}
