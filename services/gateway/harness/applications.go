package harness

import (
	"net/http"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/harness"
	argo "github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var applicationShape = wire.Of[message.Application]()

func serveApplications(s *server, config Config) {
	const all, one = agentPath + "/applications", agentPath + "/applications/:name"

	s.route("GET "+one, getApplication)
	s.route("GET "+all, listApplications)
	s.route("GET "+agentPath+"/stream/applications", watchApplications(config.Stopping))
	s.route("POST /gitops/api/v1/applications", pageApplications)
	s.route("GET /gitops/api/v1/applications/:name/exists", applicationExists)

	s.route("POST "+all, createApplication)
	s.route("PUT "+one, updateApplication)
	s.route("PUT "+one+"/spec", updateApplicationSpec)
	s.route("PATCH "+one, patchApplication)
	s.route("DELETE "+one, deleteApplication)

	s.route("POST "+one+"/sync", operate(argocd.Sync, resolve))
	s.route("POST "+one+"/rollback", operate(argocd.Rollback, recall(config.Log.ForThePast())))
	s.route("DELETE "+one+"/operation", terminateOperation)

	serveAgentCalls(s, config)
}

// wrapper is what Harness says of an application around the application itself.
type wrapper struct {
	harness.Scope
	harness.References
	harness.Times

	Name string `json:"name"`
	// Stale means that a refresh was asked for, and that no agent was there to make it.
	Stale bool `json:"stale,omitzero"`
}

// rendering is an application whose JSON is in Harness's form.
type rendering struct {
	*harness.ShownApplication

	name string
}

// servedRendering is kept with a record apart from the rendering that says that no agent serves it.
type servedRendering rendering

func render(call *pipeline.Call, record *kinds.Record) *rendering {
	return renderAs(record, argo.Served(call, record))
}

func renderAs(record *kinds.Record, served bool) *rendering {
	shown := harness.ShowApplication(record, served)
	shown.JSON = applicationShape.AppendHarness(nil, shown.JSON)

	return &rendering{shown, record.Key.Name}
}

// rendered is made once for each version, and kept with it. So it is not for a write's reply, or for a search.
func rendered(call *pipeline.Call, record *kinds.Record) *rendering {
	if argo.Served(call, record) {
		return (*rendering)(kinds.Derived(record, func(record *kinds.Record) *servedRendering {
			return (*servedRendering)(renderAs(record, true))
		}))
	}

	return kinds.Derived(record, func(record *kinds.Record) *rendering { return renderAs(record, false) })
}

// wrapper returns that of an application of a project. The agent is used if the application was given none.
func (r *rendering) wrapper(scope harness.Scope, agent string) *wrapper {
	return &wrapper{Scope: scope, References: r.ReferencesIn(scope, agent), Times: r.Times, Name: r.name}
}

// around returns the wrapper's JSON in parts, one of which is the application's own.
func (w *wrapper) around(application *rendering) [][]byte {
	head, _ := document.Encode(w) // any strings can be encoded

	return [][]byte{append(head[:len(head)-1], `,"app":`...), application.JSON, []byte("}")}
}

// sendApplication names the agent as the request does, since to Terraform another spelling is another agent.
func sendApplication(call *pipeline.Call, scope harness.Scope, application *rendering, stale bool) error {
	outer := application.wrapper(scope, "")
	outer.Agent, outer.Stale = call.Segment("agent"), stale

	return pipeline.Send(call, http.StatusOK, document.JSON, outer.around(application)...)
}

// finder returns what finds the application in a call's path, for a reader who may apply a verb to it.
func finder(call *pipeline.Call, verb string) argo.Finder {
	scope, reference, name := scopeOf(call), call.Segment("agent"), call.Segment("name")

	return func(reader kinds.Reader) (*kinds.Record, error) {
		agent, err := harness.ApplicationAgent(reader, verb, scope, reference)
		if err != nil {
			return nil, err
		}

		return agent.Application(reader, scope, name)
	}
}

func getApplication(call *pipeline.Call) error {
	find, depth := finder(call, "get"), call.QueryParam("query.refresh")

	found, err := find(call.Reader())
	if err != nil {
		return err
	}

	refreshes := depth != "" && argo.Served(call, found)
	if refreshes {
		inquiry, err := argo.Inquire(call, find)
		if err != nil {
			return err
		}

		if found, err = inquiry.Refresh(depth); err != nil {
			return err
		}
	}

	return sendApplication(call, scopeOf(call), rendered(call, found), depth != "" && !refreshes)
}

// applicationExists looks under every agent of the scope, unless the request names one.
func applicationExists(call *pipeline.Call) error {
	scope := scopeOf(call)
	if err := harness.Authorize(call.Reader(), "get", argocd.Applications, scope); err != nil {
		return err
	}

	var only harness.Agent

	if reference := call.QueryParam("agentIdentifier"); reference != "" {
		var err error
		if only, err = harness.ResolveAgent(call.Snapshot, scope, reference); apierrors.IsNotFound(err) {
			return send(call, false)
		} else if err != nil {
			return err
		}
	}

	for mapping := range harness.MappingsIn(call.Snapshot, scope) {
		under := harness.Agent{Namespace: mapping.Key.Namespace}
		if only.Namespace != "" && only.Namespace != under.Namespace {
			continue
		}

		found := call.Snapshot.Get(under.ApplicationKey(call.Segment("name")))
		if found != nil && argocd.ProjectNameOf(found) == mapping.Key.Name {
			return send(call, true)
		}
	}

	return send(call, false)
}

// messageReader returns what reads a body in Harness's JSON as a message, and gives the body as it was sent too.
func messageReader[T any]() func(*pipeline.Call) (*T, []byte, error) {
	shape := wire.Of[T]()

	return func(call *pipeline.Call) (*T, []byte, error) {
		_, sent, err := call.Body()
		if err != nil {
			return nil, nil, err
		}

		read := new(T)

		canonical, err := shape.FromHarness(sent)
		if err == nil {
			err = json.Unmarshal(canonical, read)
		}

		if err != nil {
			return nil, nil, apierrors.NewBadRequest("cannot read the request: " + err.Error())
		}

		return read, sent, nil
	}
}
