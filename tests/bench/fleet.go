package main

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/decklog/decklog/tests/servers"
)

// fleet is the applications that an agent deploys. Each has a folder in one repository.
type fleet struct {
	applications int
	// parts is how many times each has a Deployment, a Service and a ConfigMap.
	parts  int
	source string
	// profileListen is the agent's, which cannot share the server's address.
	profileListen string
}

// fleetKind is a manifest whose only verb is the name.
type fleetKind struct{ collection, format string }

var fleetKinds = []fleetKind{
	{"/api/v1/namespaces/default/configmaps", `apiVersion: v1
kind: ConfigMap
metadata:
  name: %[1]s
  labels: {app: "%[1]s"}
data:
  LOG_LEVEL: info
  UPSTREAM: http://%[1]s.default.svc
`},
	{"/api/v1/namespaces/default/services", `apiVersion: v1
kind: Service
metadata:
  name: %[1]s
  labels: {app: "%[1]s"}
spec:
  selector: {app: "%[1]s"}
  ports:
  - {name: http, port: 80, targetPort: 8080}
`},
	{"/apis/apps/v1/namespaces/default/deployments", `apiVersion: apps/v1
kind: Deployment
metadata:
  name: %[1]s
  labels: {app: "%[1]s"}
spec:
  replicas: 2
  selector:
    matchLabels: {app: "%[1]s"}
  template:
    metadata:
      labels: {app: "%[1]s"}
    spec:
      containers:
      - name: web
        image: registry.example/%[1]s:1.0.0
        ports:
        - {name: http, containerPort: 8080}
        envFrom:
        - configMapRef: {name: "%[1]s"}
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        readinessProbe:
          httpGet: {path: /ready, port: http}
`},
}

func (f *fleet) addFlags() {
	flag.IntVar(&f.applications, "agent-applications", 1000, "how many applications the agent deploys")
	flag.IntVar(&f.parts, "agent-parts", 1, "how many times each has a Deployment, a Service and a ConfigMap")
	flag.StringVar(&f.source, "agent-source", "directory", "their `type`: directory, helm or kustomize")
	flag.StringVar(&f.profileListen, "agent-profile-listen", "", "the agent's `address` for /debug/pprof/")
}

func (f *fleet) check() error {
	if f.applications < 1 || f.parts < 1 {
		return errors.New("-agent-applications and -agent-parts must be at least 1")
	}
	if !slices.Contains([]string{"directory", "helm", "kustomize"}, f.source) {
		return fmt.Errorf("-agent-source is %q, want directory, helm or kustomize", f.source)
	}
	return nil
}

func (f *fleet) objects() int { return f.applications * f.parts * len(fleetKinds) }

func (f *fleet) files() map[string]string {
	files := map[string]string{}
	for i := range f.applications {
		name := applicationName(i)
		switch f.source {
		case "helm":
			files[name+"/Chart.yaml"] = "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n"
			files[name+"/values.yaml"] = "name: " + name + "\n"
			files[name+"/templates/objects.yaml"] = f.manifests("{{ .Values.name }}")
		case "kustomize":
			files[name+"/kustomization.yaml"] = "namespace: default\nresources: [objects.yaml]\n"
			fallthrough
		default:
			files[name+"/objects.yaml"] = f.manifests(name)
		}
	}
	return files
}

func (f *fleet) manifests(application string) string {
	documents := make([]string, 0, len(fleetKinds)*f.parts)
	for part := range f.parts {
		for _, kind := range fleetKinds {
			documents = append(documents, fmt.Sprintf(kind.format, partName(application, part)))
		}
	}
	return strings.Join(documents, "---\n")
}

func partName(application string, part int) string { return fmt.Sprintf("%s-%d", application, part) }

// applies is what the agent is compared with: one request for each object, with nothing fetched, rendered or recorded.
func (f *fleet) applies() load {
	return load{count: f.objects(), want: http.StatusCreated, clients: agentWorkers, request: func(i int) servers.Request {
		kind, part := fleetKinds[i%len(fleetKinds)], i/len(fleetKinds)
		name := partName(applicationName(part/f.parts), part%f.parts)
		return servers.Request{
			Method: http.MethodPatch, Path: kind.collection + "/" + name + "?fieldManager=bench",
			ContentType: "application/apply-patch+yaml", Body: fmt.Appendf(nil, kind.format, name),
		}
	}}
}

func (f *fleet) creates(repository string) load {
	return creates(f.applications, func(i int) servers.Request {
		return post(applicationsPath, fmt.Appendf(nil, `{"apiVersion":"argoproj.io/v1alpha1","kind":"Application",
			"metadata":{"name":%[1]q},"spec":{"project":"default","source":{"repoURL":%[2]q,"path":%[1]q},
			"destination":{"name":"in-cluster","namespace":"default"},
			"syncPolicy":{"automated":{"prune":true,"selfHeal":true}}}}`, applicationName(i), repository))
	})
}
