package servers

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/crypto/bcrypt"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Registry is Docker's registry, in plain HTTP on loopback. Like [EngineFor], it needs [RunIsolated].
type Registry struct {
	Host string // with the port

	login authn.AuthConfig
}

// RegistryFor returns a registry of the test's own, which is open to all.
func RegistryFor(tb testing.TB) *Registry {
	tb.Helper()
	return PrivateRegistryFor(tb, "", "")
}

// PrivateRegistryFor returns a registry of the test's own, which asks for this login.
func PrivateRegistryFor(tb testing.TB, username, password string) *Registry {
	tb.Helper()
	if errNoEngine != nil {
		tb.Skipf("not checking builds: %v", errNoEngine)
	}
	dir := tb.TempDir()
	ports, err := freePorts(tb.Context(), 1)
	Must(tb, err)
	r := &Registry{Host: fmt.Sprint("127.0.0.1:", ports[0]), login: authn.AuthConfig{Username: username, Password: password}}

	settings := fmt.Appendf(nil, "version: 0.1\nhttp: {addr: %q}\nstorage: {filesystem: {rootdirectory: %q}}\n", r.Host, dir)
	if password != "" {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		Must(tb, err)
		logins := filepath.Join(dir, "htpasswd")
		Must(tb, os.WriteFile(logins, fmt.Appendf(nil, "%s:%s\n", username, hash), 0o600))
		settings = fmt.Appendf(settings, "auth: {htpasswd: {realm: tests, path: %q}}\n", logins)
	}
	Must(tb, os.WriteFile(filepath.Join(dir, "registry.yaml"), settings, 0o600))

	process, err := startProcess(tb.Context(), dir, "docker-registry", "serve", filepath.Join(dir, "registry.yaml"))
	Must(tb, err)
	tb.Cleanup(process.Kill)
	Must(tb, process.Await(tb.Context(), func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", r.Host)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
	return r
}

// Secret returns a pull and push secret with the registry's login.
func (r *Registry) Secret(name string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: name}, Type: corev1.SecretTypeDockerConfigJson,
		Data: map[string][]byte{corev1.DockerConfigJsonKey: fmt.Appendf(nil, `{"auths":{%q:{"username":%q,"password":%q}}}`,
			r.Host, r.login.Username, r.login.Password)},
	}
}
