package argocd

import (
	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const repositoryService = "repository.RepositoryService/"

type (
	repositoryReply  = message.JSON[message.Repository]
	credentialsReply = message.JSON[message.Credentials]
	emptyReply       = message.JSON[message.Empty]
)

// repositoryStore serves repositories, and credentialStore their templates. Each has a second form, for writing.
type (
	repositoryStore struct{ of argocd.SecretType }
	credentialStore struct{ of argocd.SecretType }
)

func serveRepositories(server *rpc.Server) {
	read := repositoryStore{argocd.RepositorySecret}
	read.serve(server, "", "/api/v1/repositories")

	// The names that older clients, and the Terraform provider, call.
	rpc.Unary(server, repositoryService+"List", read.list)
	rpc.Unary(server, repositoryService+"Create", read.create)
	rpc.Unary(server, repositoryService+"Update", read.update)
	rpc.Unary(server, repositoryService+"Delete", read.remove)

	repositoryStore{argocd.WriteRepositorySecret}.serve(server, "Write", "/api/v1/write-repositories")
	credentialStore{argocd.CredentialsSecret}.serve(server, "", "/api/v1/repocreds")
	credentialStore{argocd.WriteCredentialsSecret}.serve(server, "Write", "/api/v1/write-repocreds")
	serveRepositoryContents(server)
}

func (s repositoryStore) serve(server *rpc.Server, form, path string) {
	const service = repositoryService

	rpc.Unary(server, service+"List"+form+"Repositories", s.list, "GET "+path)
	rpc.Unary(server, service+"Get"+form, ofThePresent(s.get), "GET "+path+"/{repo}")
	rpc.Unary(server, service+"Create"+form+"Repository", s.create, "POST "+path+" repo")
	rpc.Unary(server, service+"Update"+form+"Repository", s.update, "PUT "+path+"/{repo.repo} repo")
	rpc.Unary(server, service+"Delete"+form+"Repository", s.remove, "DELETE "+path+"/{repo}")
	rpc.Unary(server, service+"Validate"+form+"Access", ofThePresent(s.validate), "POST "+path+"/{repo}/validate repo")
}

func (s repositoryStore) list(
	call *pipeline.Call, query *message.RepositoryQuery,
) (message.JSON[message.List[message.Repository]], error) {
	return listed(call, s.connected(call, query.ForceRefresh, storeOf(call, s.of).Repositories(call.Reader())...))
}

func (s repositoryStore) get(call *pipeline.Call, query *message.RepositoryQuery) (message.Repository, error) {
	found, err := storeOf(call, s.of).Repository(call.Reader(), query)
	if err != nil {
		return found, err
	}

	return s.connected(call, query.ForceRefresh, found)[0], nil
}

func (s repositoryStore) create(call *pipeline.Call, request *message.RepositoryCreateRequest) (repositoryReply, error) {
	return changeStore[message.Repository](call, storeOf(call, s.of), argocd.RegisterRepository, &request.Repo, request.Upsert)
}

func (s repositoryStore) update(call *pipeline.Call, request *message.RepositoryUpdateRequest) (repositoryReply, error) {
	return changeStore[message.Repository](call, storeOf(call, s.of), argocd.UpdateRepository, &request.Repo, false)
}

func (s repositoryStore) remove(call *pipeline.Call, query *message.RepositoryQuery) (emptyReply, error) {
	return changeStore[message.Empty](call, storeOf(call, s.of), argocd.UnregisterRepository, query, false)
}

func (s repositoryStore) validate(call *pipeline.Call, query *message.RepositoryAccessQuery) (message.Empty, error) {
	repository := recast[message.Repository](query)
	if err := storeOf(call, s.of).CheckAccess(call.Reader(), repository); err != nil {
		return message.Empty{}, err
	}

	return message.Empty{}, checkWithAgent(call, installationOf(call), link.TestRepository, *repository)
}

func (s credentialStore) serve(server *rpc.Server, form, path string) {
	name := func(verb string) string { return "repocreds.RepoCredsService/" + verb + form + "RepositoryCredentials" }

	rpc.Unary(server, name("List"), s.list, "GET "+path)
	rpc.Unary(server, name("Create"), s.create, "POST "+path+" creds")
	rpc.Unary(server, name("Update"), s.update, "PUT "+path+"/{creds.url} creds")
	rpc.Unary(server, name("Delete"), s.remove, "DELETE "+path+"/{url}")
}

func (s credentialStore) list(
	call *pipeline.Call, _ *message.CredentialsQuery,
) (message.JSON[message.List[message.Credentials]], error) {
	registered := storeOf(call, s.of).Repositories(call.Reader())
	templates := make([]message.Credentials, 0, len(registered))

	for _, stored := range registered {
		template := recast[message.Credentials](&stored)
		template.URL = stored.Repo
		templates = append(templates, *template)
	}

	return listed(call, templates)
}

func (s credentialStore) create(call *pipeline.Call, request *message.CredentialsCreateRequest) (credentialsReply, error) {
	return s.write(call, argocd.RegisterRepository, &request.Creds, request.Upsert)
}

func (s credentialStore) update(call *pipeline.Call, request *message.CredentialsUpdateRequest) (credentialsReply, error) {
	return s.write(call, argocd.UpdateRepository, &request.Creds, false)
}

func (s credentialStore) write(
	call *pipeline.Call, action events.Action, template *message.Credentials, upsert bool,
) (credentialsReply, error) {
	repository := recast[message.Repository](template)
	repository.Repo = template.URL

	answer, err := changeStore[message.Repository](call, storeOf(call, s.of), action, repository, upsert)
	if err != nil {
		return nil, err
	}

	return message.Encode(&message.Credentials{URL: gjson.GetBytes(answer.Bytes(), "repo").Str})
}

func (s credentialStore) remove(call *pipeline.Call, query *message.CredentialsQuery) (emptyReply, error) {
	return repositoryStore(s).remove(call, &message.RepositoryQuery{Repo: query.URL})
}

// recast copies the fields that two of the messages for a repository have in common. Their names differ only in case.
func recast[To, From any](from *From) *To {
	to := new(To)

	encoded, err := document.Encode(from)
	if err == nil {
		err = json.Unmarshal(encoded, to, json.MatchCaseInsensitiveNames(true))
	}

	if err != nil {
		panic(err) // fields of one name have one type
	}

	return to
}
