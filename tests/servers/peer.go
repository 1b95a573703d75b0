package servers

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// CRDSettleTime is how long kube-apiserver delays creates, on purpose, after a CRD is established.
const CRDSettleTime = 5 * time.Second

// Peer is kube-apiserver on its own etcd, holding what decklog starts with: the Application and
// AppProject kinds, namespace argocd and project default. It runs no controller unless asked to.
type Peer struct {
	*Endpoint

	dir, etcdURL string
	// processes begins with etcd and kube-apiserver.
	processes []*Process
}

// StartPeer returns once a fresh peer is ready. It needs the CRDs of the reference folder,
// and fails with ErrNoReference without them.
func StartPeer(ctx context.Context) (*Peer, error) {
	definitions, err := readArgoDefinitions()
	if err != nil {
		return nil, err
	}
	return startPeer(ctx, definitions)
}

// StartKubernetes is [StartPeer] with nothing of Argo CD's, and so with no need of the reference folder.
func StartKubernetes(ctx context.Context) (*Peer, error) {
	return startPeer(ctx, nil)
}

func startPeer(ctx context.Context, definitions [][]byte) (*Peer, error) {
	dir, err := os.MkdirTemp("", "decklog-peer-")
	if err != nil {
		return nil, fmt.Errorf("make a directory for the peer: %w", err)
	}
	p := &Peer{dir: dir}
	if err := p.start(ctx, definitions); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

// StartControllers adds the two controllers that decklog has: garbage collection and namespace teardown, and any others.
func (p *Peer) StartControllers(ctx context.Context, others ...string) error {
	controllers := append([]string{"garbage-collector-controller", "namespace-controller"}, others...)
	_, err := p.run(ctx, "kube-controller-manager", "--kubeconfig="+p.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=500", "--kube-api-burst=500", "--controllers="+strings.Join(controllers, ","))
	return err
}

// ProcessIDs lists the roots of the process trees that make up this server.
func (p *Peer) ProcessIDs() []int {
	return idsOf(p.processes)
}

// LogTail returns the last of what kube-apiserver has printed.
func (p *Peer) LogTail() string {
	return p.apiServer().LogTail()
}

func (p *Peer) apiServer() *Process { return p.processes[1] }

// Stop ends the peer and deletes its data. Nothing is kept, so nothing needs to drain.
func (p *Peer) Stop() error {
	for _, process := range slices.Backward(p.processes) {
		process.Kill()
	}
	if err := os.RemoveAll(p.dir); err != nil {
		return fmt.Errorf("delete the peer's data: %w", err)
	}
	return nil
}

func (p *Peer) start(ctx context.Context, definitions [][]byte) error {
	ports, err := freePorts(ctx, 3)
	if err != nil {
		return err
	}
	etcdURL, raftURL := loopbackURL("http", ports[0]), loopbackURL("http", ports[1])
	p.etcdURL = etcdURL
	// etcd syncs its log at every commit unless told otherwise.
	_, err = p.run(ctx, "etcd", "--data-dir="+p.path("etcd"), "--log-level=warn", "--quota-backend-bytes=8589934592",
		"--max-request-bytes=3145728", // as much as kube-apiserver takes
		"--listen-client-urls="+etcdURL, "--advertise-client-urls="+etcdURL,
		"--listen-peer-urls="+raftURL, "--initial-advertise-peer-urls="+raftURL, "--initial-cluster=default="+raftURL)
	if err != nil {
		return err
	}
	apiServer, err := p.startAPIServer(ctx, etcdURL, ports[2])
	if err != nil {
		return err
	}
	if err := p.aggregateRoles(ctx); err != nil || definitions == nil {
		return err
	}
	return p.seed(ctx, apiServer, definitions)
}

func (p *Peer) startAPIServer(ctx context.Context, etcdURL string, port int) (*Process, error) {
	token, memberToken := rand.Text(), rand.Text()
	tokens := token + ",admin,admin,system:masters\n" + memberToken + "," + MemberName + "," + MemberName + "\n"
	if err := os.WriteFile(p.path("tokens.csv"), []byte(tokens), 0o600); err != nil {
		return nil, fmt.Errorf("write the peer's tokens: %w", err)
	}
	signingKey := p.path("signing.key")
	if err := writeSigningKey(signingKey); err != nil {
		return nil, err
	}
	url := loopbackURL("https", port)
	apiServer, err := p.run(ctx, "kube-apiserver", "--etcd-servers="+etcdURL, "--cert-dir="+p.dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+strconv.Itoa(port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--token-auth-file="+p.path("tokens.csv"), "--authorization-mode=RBAC", "--service-account-issuer="+url,
		"--service-account-key-file="+signingKey, "--service-account-signing-key-file="+signingKey,
		// It would queue a member's requests, which decklog does not do.
		"--enable-priority-and-fairness=false",
		// It guards a claim while pods use it, with a finalizer that no controller here would remove.
		"--disable-admission-plugins=StorageObjectInUseProtection")
	if err != nil {
		return nil, err
	}
	return apiServer, apiServer.Await(ctx, func(ctx context.Context) error {
		kubeconfig, caFile := p.path("admin.kubeconfig"), p.path("apiserver.crt")
		if err := writeKubeconfig(kubeconfig, url, caFile, token); err != nil {
			return err
		}
		if p.Endpoint, err = LoadEndpoint(kubeconfig, caFile); err != nil {
			return err
		}
		p.memberToken = func(context.Context) (string, error) { return memberToken, nil }
		return p.Answers(ctx, "/readyz")
	})
}

func (p *Peer) seed(ctx context.Context, apiServer *Process, definitions [][]byte) error {
	create := func(path string, body []byte) error {
		_, err := p.Expect(ctx, http.StatusCreated, Request{Method: http.MethodPost, Path: path, Body: body})
		return err
	}
	for _, definition := range definitions {
		if err := create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition); err != nil {
			return err
		}
	}
	if err := create("/api/v1/namespaces", []byte(`{"metadata":{"name":"argocd"}}`)); err != nil {
		return err
	}
	const argocd = "/apis/argoproj.io/v1alpha1/namespaces/argocd/"
	err := apiServer.Await(ctx, func(ctx context.Context) error {
		return errors.Join(p.Answers(ctx, argocd+"applications"), p.Answers(ctx, argocd+"appprojects"))
	})
	if err != nil {
		return err
	}
	return create(argocd+"appprojects", []byte(`{"apiVersion":"argoproj.io/v1alpha1","kind":"AppProject",
		"metadata":{"name":"default"},"spec":{"sourceRepos":["*"],"destinations":[{"server":"*","namespace":"*"}]}}`))
}

func (p *Peer) run(ctx context.Context, tool string, args ...string) (*Process, error) {
	program, err := Tool(tool)
	if err != nil {
		return nil, err
	}
	started, err := startProcess(ctx, p.dir, program, args...)
	if err != nil {
		return nil, err
	}
	p.processes = append(p.processes, started)
	return started, nil
}

func (p *Peer) path(name string) string {
	return filepath.Join(p.dir, name)
}

func loopbackURL(scheme string, port int) string {
	return scheme + "://127.0.0.1:" + strconv.Itoa(port)
}

func readArgoDefinitions() ([][]byte, error) {
	var definitions [][]byte
	for _, name := range []string{"argocd/application-crd.json", "argocd/appproject-crd.json"} {
		path, err := Reference(name)
		if err != nil {
			return nil, err
		}
		definition, err := os.ReadFile(filepath.Clean(path))
		if err != nil {
			return nil, fmt.Errorf("read a CRD for the peer: %w", err)
		}
		definitions = append(definitions, definition)
	}
	return definitions, nil
}

// writeSigningKey makes the key for service account tokens, without which kube-apiserver does not start.
func writeSigningKey(path string) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return fmt.Errorf("generate the peer's signing key: %w", err)
	}
	encoded, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return fmt.Errorf("encode the peer's signing key: %w", err)
	}
	if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded}), 0o600); err != nil {
		return fmt.Errorf("write the peer's signing key: %w", err)
	}
	return nil
}

func writeKubeconfig(path, url, caFile, token string) error {
	authority, err := os.ReadFile(filepath.Clean(caFile))
	if err != nil {
		return fmt.Errorf("read the server's certificate: %w", err)
	}
	config := clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: url, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		CurrentContext: "test",
	}
	if err := clientcmd.WriteToFile(config, path); err != nil {
		return fmt.Errorf("write a kubeconfig: %w", err)
	}
	return nil
}
