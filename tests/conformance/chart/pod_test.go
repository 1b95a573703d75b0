package chart

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/tests/servers"
)

// pod is an admitted pod, with a directory for its file system and loopback addresses for its ports.
type pod struct {
	*cluster

	labels    map[string]string
	spec      corev1.PodSpec
	container corev1.Container
	root      string
	// mounted is the content of the read-only files, by path.
	mounted map[string]string
	// addresses goes by the name of the port.
	addresses map[string]string
	process   *servers.Process
}

// admit has the server admit a pod of a template, and lays out what a kubelet would.
func (c *cluster) admit(template corev1.PodTemplateSpec) *pod {
	c.t.Helper()
	template.GenerateName = "decklog-"
	admitted, err := c.CoreV1().Pods(namespace).Create(c.t.Context(),
		&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(c.t, err)

	p := &pod{
		cluster: c, labels: admitted.Labels, spec: admitted.Spec, container: admitted.Spec.Containers[0],
		root: c.t.TempDir(), mounted: map[string]string{}, addresses: map[string]string{},
	}
	// Pod Security asks for neither.
	if !*p.container.SecurityContext.ReadOnlyRootFilesystem || p.container.Resources.Limits.Memory().IsZero() {
		c.t.Errorf("%s can write to its image, or has no limit on memory", p.container.Name)
	}
	for _, mount := range p.container.VolumeMounts {
		p.mount(mount)
	}
	for _, port := range p.container.Ports {
		// The API's port is a setting, which the test has chosen to be free. Every pod has the same others.
		if p.addresses[port.Name] = fmt.Sprint("127.0.0.1:", port.ContainerPort); port.Name != "https" {
			p.addresses[port.Name], err = servers.FreeAddress(c.t.Context())
			must(c.t, err)
		}
	}
	return p
}

func (p *pod) mount(mount corev1.VolumeMount) {
	p.t.Helper()
	dir := filepath.Join(p.root, mount.MountPath)
	must(p.t, os.MkdirAll(dir, 0o700))
	volume := p.spec.Volumes[slices.IndexFunc(p.spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
	if volume.Secret == nil {
		return
	}
	data, items := p.secret(volume.Secret.SecretName), volume.Secret.Items
	if len(items) == 0 {
		for key := range data {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	for _, item := range items {
		if data[item.Key] == nil {
			p.t.Fatalf("the Secret %s has no %s", volume.Secret.SecretName, item.Key)
		}
		path := filepath.Join(dir, item.Path)
		p.mounted[path] = string(data[item.Key])
		must(p.t, os.WriteFile(path, data[item.Key], fs.FileMode(*volume.Secret.DefaultMode)))
	}
}

// command is the container's. Its paths lead below the pod's root, and its ports to the pod's addresses.
func (p *pod) command(ctx context.Context) *exec.Cmd {
	p.t.Helper()
	binary, err := servers.Binary()
	must(p.t, err)
	command := exec.CommandContext(ctx, binary, slices.Concat(p.container.Command[1:], p.container.Args)...)
	command.Dir, command.Env = p.root, []string{"HOME=" + p.root, "TMPDIR=" + p.root, "KUBECONFIG=" + p.serviceAccount(ctx)}
	for _, variable := range p.container.Env {
		value := variable.Value
		if strings.HasPrefix(value, "/") {
			value = filepath.Join(p.root, value)
		}
		for _, port := range p.container.Ports {
			if value == ":"+strconv.Itoa(int(port.ContainerPort)) {
				value = p.addresses[port.Name]
			}
		}
		command.Env = append(command.Env, variable.Name+"="+value)
	}
	return command
}

// serviceAccount returns a kubeconfig with the rights that the pod would have.
func (p *pod) serviceAccount(ctx context.Context) string {
	p.t.Helper()
	if !*p.spec.AutomountServiceAccountToken {
		return os.DevNull
	}
	token, err := p.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, p.spec.ServiceAccountName,
		&authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(p.t, err)
	config, err := clientcmd.LoadFromFile(p.endpoint.Kubeconfig)
	must(p.t, err)
	current := config.Contexts[config.CurrentContext]
	current.Namespace, config.AuthInfos[current.AuthInfo].Token = namespace, token.Status.Token
	path := filepath.Join(p.t.TempDir(), "kubeconfig")
	must(p.t, clientcmd.WriteToFile(*config, path))
	return path
}

func (p *pod) start() {
	p.t.Helper()
	var err error
	p.process, err = servers.Launch(p.command(context.WithoutCancel(p.t.Context())), filepath.Join(p.t.TempDir(), "log"))
	must(p.t, err)
	p.t.Cleanup(p.process.Kill)
}

func (p *pod) awaitProbes() {
	p.t.Helper()
	for _, probe := range []*corev1.Probe{p.container.LivenessProbe, p.container.ReadinessProbe} {
		p.await(probe.HTTPGet.Port.StrVal, probe.HTTPGet.Path, http.StatusOK)
	}
}

// await returns the reply to a GET on a named port, once that has a status code.
func (p *pod) await(port, path string, code int) (body string) {
	p.t.Helper()
	must(p.t, p.process.Await(p.t.Context(), func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+p.addresses[port]+path, nil)
		must(p.t, err)
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		content, err := io.ReadAll(response.Body)
		if body = string(content); response.StatusCode != code {
			return fmt.Errorf("%s: %s: %s", path, response.Status, body)
		}
		return err
	}))
	return body
}

// stop expects a clean end, and that the process has had no need to write anywhere.
func (p *pod) stop() {
	p.t.Helper()
	must(p.t, p.process.Stop())
	found := map[string]string{}
	must(p.t, filepath.WalkDir(p.root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		found[path] = string(content)
		return err
	}))
	// A service does without its witness where it cannot write, but here nothing stops it.
	maps.DeleteFunc(found, func(path, _ string) bool { return filepath.Base(path) == "witness.json" })
	if !maps.Equal(found, p.mounted) {
		p.t.Errorf("%s has written among %q", p.container.Name, slices.Sorted(maps.Keys(found)))
	}
}
