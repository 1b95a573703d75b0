// Package argocd declares Argo CD's kinds, Application and AppProject. They are schema-driven, like a CRD's.
package argocd

import (
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/structural"
)

const (
	// Applications is the resource of the Application kind.
	Applications = "applications.argoproj.io"
	// Projects is that of AppProject.
	Projects = "appprojects.argoproj.io"
	// Group is the API group of both.
	Group = "argoproj.io"
	// Version is the one version that is served.
	Version = "v1alpha1"
	// Namespace is where applications live unless they say otherwise.
	Namespace = "argocd"
	// ControlLabel makes a namespace on which it is "true" an Argo CD installation of its own.
	ControlLabel = "decklog.io/control-namespace"
	// DefaultProject is the project of an application that names none.
	DefaultProject = "default"
)

// Kinds returns Application and AppProject, and the kind that takes the commands about repositories and clusters.
func Kinds() []*kinds.Kind {
	groupVersion := schema.GroupVersion{Group: Group, Version: Version}

	const wideOnly = 10

	application := &kinds.Kind{
		GroupVersionKind: groupVersion.WithKind("Application"),
		Plural:           "applications",
		ShortNames:       []string{"app", "apps"},
		Namespaced:       true,
		Schema:           applicationSchema{structural.New(schemaOf[message.Application]())},
		Generational:     kinds.ContentChanged,
		RequiresVersion:  true,
		Orders:           []string{"operation"},
		Actions:          applicationActions(),
		Guard:            guardOperation,
		Moot:             hasNothingToDelete,
		Index:            indexApplication,
		Columns: []kinds.Column{
			kinds.NameColumn(),
			column("Sync Status", "status.sync.status", 0),
			column("Health Status", "status.health.status", 0),
			column("Revision", "status.sync.revision", wideOnly),
			column("Project", "spec.project", wideOnly),
		},
	}

	project := &kinds.Kind{
		GroupVersionKind: groupVersion.WithKind("AppProject"),
		Plural:           "appprojects",
		ShortNames:       []string{"appproj", "appprojs"},
		Namespaced:       true,
		Generational:     kinds.ContentChanged,
		RequiresVersion:  true,
	}
	enforceRoles(project, structural.New(schemaOf[message.Project]()))
	maps.Copy(project.Actions, projectActions())

	project.Initial = func() []*kinds.Object { return []*kinds.Object{OpenProject(project, Namespace, DefaultProject)} }

	return []*kinds.Kind{application, project, registrationKind()}
}

// OpenProject returns a project that allows everything, as Argo CD's default one does.
func OpenProject(kind *kinds.Kind, namespace, name string) *kinds.Object {
	project := kind.NewObject(namespace, name)
	project.Content["spec"] = document.Tree{
		"sourceRepos":              []document.Value{"*"},
		"destinations":             []document.Value{document.Tree{"server": "*", "namespace": "*"}},
		"clusterResourceWhitelist": []document.Value{document.Tree{"group": "*", "kind": "*"}},
	}

	return project
}

func column(name, path string, priority int32) kinds.Column {
	return kinds.Column{
		TableColumnDefinition: metav1.TableColumnDefinition{
			Name: name, Type: "string", Priority: priority, Description: "The value of " + path + ".",
		},
		Cell: func(record *kinds.Record, _ time.Time) document.Value { return record.Get(path).Value() },
	}
}
