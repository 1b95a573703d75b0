package harness

import (
	"cmp"
	"slices"

	"github.com/google/uuid"

	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// envelope wraps every reply under /ng/api.
type envelope[Data any] struct {
	Status        string `json:"status"`
	Data          Data   `json:"data"`
	CorrelationID string `json:"correlationId"`
}

func success[Data any](data Data) envelope[Data] {
	return envelope[Data]{"SUCCESS", data, uuid.NewString()}
}

// platformEntity is an organization or a project, in a request or a reply.
type platformEntity struct {
	Organization *harness.Details        `json:"organization,omitzero"`
	Project      *harness.ProjectDetails `json:"project,omitzero"`

	CreatedAt      int64 `json:"createdAt"`
	LastModifiedAt int64 `json:"lastModifiedAt"`
	// Namespace is where access to it is granted.
	Namespace string `json:"decklogNamespace"`
}

func servePlatform(s *server) {
	serveDirectory(s, platformRoot+"/api/organizations", harness.Organizations,
		func(entity *platformEntity) **harness.Details { return &entity.Organization })
	serveDirectory(s, platformRoot+"/api/projects", harness.Projects,
		func(entity *platformEntity) **harness.ProjectDetails { return &entity.Project })
}

func serveDirectory[Body any](
	s *server, path string, directory *harness.Directory[Body], field func(*platformEntity) **Body,
) {
	show := func(entity harness.Entity[Body]) platformEntity {
		shown := platformEntity{
			CreatedAt: entity.Created.UnixMilli(), LastModifiedAt: entity.Modified.UnixMilli(),
			Namespace: directory.NamespaceOf(entity.Identity),
		}
		*field(&shown) = &entity.Body

		return shown
	}

	serve(s, path, entities[Body, envelope[platformEntity]]{
		collection: directory,
		show:       func(entity harness.Entity[Body]) envelope[platformEntity] { return success(show(entity)) },
		read: func(call *pipeline.Call) (*harness.Request[Body], error) {
			sent, err := readBody[platformEntity](call)
			if err != nil {
				return nil, err
			}

			return directoryRequest(call, directory, cmp.Or(*field(sent), new(Body))), nil
		},
	}, func() envelope[bool] { return success(true) })

	s.route("GET "+path, func(call *pipeline.Call) error {
		wanted := slices.DeleteFunc(call.QueryParams()["identifiers"], func(identifier string) bool { return identifier == "" })

		listed, err := searchDirectory(call, directory, show, func(entity *harness.Entity[Body]) bool {
			return len(wanted) == 0 || slices.Contains(wanted, entity.Identifier)
		})
		if err != nil {
			return err
		}

		return send(call, success(listed))
	})
}

func directoryRequest[Body any](call *pipeline.Call, directory *harness.Directory[Body], body *Body) *harness.Request[Body] {
	sent := directory.Details(body)
	identity := harness.Identity{
		Scope: scopeIn(call, sent.Scope), Identifier: cmp.Or(call.Segment("identifier"), sent.Identifier),
	}

	return &harness.Request[Body]{Address: harness.Address{Identity: identity}, Body: *body}
}

func searchDirectory[Body, Reply any](
	call *pipeline.Call, directory *harness.Directory[Body],
	show func(harness.Entity[Body]) Reply, passes func(*harness.Entity[Body]) bool,
) (page[Reply], error) {
	asked, err := searchOf(call)
	if err != nil {
		return page[Reply]{}, err
	}

	return found(call, asked, directory, func(entity *harness.Entity[Body]) []string {
		details := directory.Details(&entity.Body)

		return withTags(details.Name, details.Tags)
	}, passes, show)
}
