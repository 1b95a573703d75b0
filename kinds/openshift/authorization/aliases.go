package authorization

// resourceGroups holds, as words, what each alias "resourcegroup:NAME" stands for: resources, and other aliases.
var resourceGroups = map[string]struct{ resources, includes string }{
	"builds": {resources: "builds builds/clone builds/log buildlogs " +
		"buildconfigs buildconfigs/instantiate buildconfigs/webhooks"},
	"images": {resources: "imagestreams imagestreamimages imagestreammappings imagestreamtags"},
	"deployments": {resources: "deploymentconfigs deploymentconfigs/instantiate deploymentconfigs/log " +
		"deploymentconfigs/rollback deploymentconfigs/scale deploymentconfigrollbacks generatedeploymentconfigs"},
	"templates": {resources: "templates processedtemplates"},
	"granter": {resources: "roles rolebindings resourceaccessreviews subjectaccessreviews " +
		"localresourceaccessreviews localsubjectaccessreviews"},
	"policy": {resources: "policies policybindings"},
	"users":  {resources: "users groups identities useridentitymappings"},
	"oauth":  {resources: "oauthaccesstokens oauthauthorizetokens oauthclients oauthclientauthorizations"},
	"sdn":    {resources: "clusternetworks hostsubnets netnamespaces"},

	"exposedopenshift":    {resources: "routes", includes: "builds images deployments templates"},
	"allopenshift-status": {resources: "imagestreams/status"},
	"allopenshift": {
		resources: "projects projectrequests images clusterroles clusterrolebindings clusterpolicies clusterpolicybindings",
		includes:  "exposedopenshift granter policy users oauth sdn allopenshift-status",
	},

	"quota": {resources: "limitranges resourcequotas"},
	"exposedkube": {resources: "endpoints persistentvolumeclaims pods pods/log " +
		"replicationcontrollers serviceaccounts services"},
	"privatekube":    {resources: "bindings events namespaces nodes persistentvolumes secrets"},
	"allkube-status": {resources: "namespaces/status pods/status resourcequotas/status"},
	"allkube":        {includes: "exposedkube privatekube quota"},
}
