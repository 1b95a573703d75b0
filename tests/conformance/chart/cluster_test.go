package chart

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/tests/servers"
)

const (
	namespace = "delivery"
	chartDir  = "../../../deploy/chart"
	required  = " --set=image=decklog.example/decklog:1,database.secret=postgres,nats.secret=nats "
)

var must = servers.Must

// run returns all that a client printed. It inherits nothing, so a developer's own cluster stays out of reach.
func run(t *testing.T, kubeconfig, line string) (string, error) {
	t.Helper()
	words := strings.Fields(line)
	program, err := servers.Tool(words[0])
	if err != nil {
		return "", err
	}
	command := exec.CommandContext(t.Context(), program, words[1:]...)
	command.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	output, err := command.CombinedOutput()
	return string(output), err
}

func succeed(t *testing.T, kubeconfig, line string) string {
	t.Helper()
	output, err := run(t, kubeconfig, line)
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, output)
	}
	return output
}

// cluster is a kube-apiserver with a namespace that enforces the restricted level of Pod Security.
type cluster struct {
	*kubernetes.Clientset

	t        *testing.T
	endpoint *servers.Endpoint
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	peer, err := servers.StartKubernetes(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, peer.Stop()) })
	config, err := clientcmd.BuildConfigFromFlags("", peer.Kubeconfig)
	must(t, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	must(t, err)

	c := &cluster{client, t, peer.Endpoint}
	c.do("kubectl create namespace " + namespace)
	c.do("kubectl label namespace " + namespace + " pod-security.kubernetes.io/enforce=restricted")
	c.do("kubectl create serviceaccount default")
	if output, _ := c.try("kubectl run unconfined --image=any --dry-run=server"); !strings.Contains(output, "violates PodSecurity") {
		t.Fatalf("the namespace admits anything: %s", output)
	}
	return c
}

func (c *cluster) try(line string) (string, error) {
	return run(c.t, c.endpoint.Kubeconfig, line+" --namespace="+namespace)
}

func (c *cluster) do(line string) string {
	c.t.Helper()
	return succeed(c.t, c.endpoint.Kubeconfig, line+" --namespace="+namespace)
}

func (c *cluster) putSecret(name string, data map[string][]byte) {
	c.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
	_, err := c.CoreV1().Secrets(namespace).Create(c.t.Context(), secret, metav1.CreateOptions{})
	must(c.t, err)
}

func (c *cluster) secret(name string) map[string][]byte {
	c.t.Helper()
	secret, err := c.CoreV1().Secrets(namespace).Get(c.t.Context(), name, metav1.GetOptions{})
	must(c.t, err)
	return secret.Data
}

// release runs a helm command that waits for the init job, and runs that job meanwhile. It returns what both printed.
func (c *cluster) release(verb, settings string) (string, error) {
	c.t.Helper()
	var output string
	finished := make(chan error, 1)
	go func() {
		var err error
		output, err = c.try("helm " + verb + " decklog " + chartDir + required + settings)
		finished <- err
	}()

	for {
		job, err := c.BatchV1().Jobs(namespace).Get(c.t.Context(), "decklog-init", metav1.GetOptions{})
		// One that has failed stays until the next release.
		if err == nil && job.Status.StartTime == nil {
			printed, failure := c.runJob(job)
			err := <-finished
			return printed + output, errors.Join(failure, err)
		} else if !apierrors.IsNotFound(err) {
			must(c.t, err)
		}
		select {
		case err := <-finished:
			c.t.Fatalf("helm %s ran no job: %v\n%s", verb, err, output)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// runJob is the job controller too.
func (c *cluster) runJob(job *batchv1.Job) (string, error) {
	c.t.Helper()
	output, failure := c.admit(job.Spec.Template).command(c.t.Context()).CombinedOutput()

	now := metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1}
	conditions := []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	if failure != nil {
		job.Status = batchv1.JobStatus{StartTime: &now, Failed: 1}
		conditions = []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	}
	for _, condition := range conditions {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{Type: condition, Status: corev1.ConditionTrue})
	}
	_, err := c.BatchV1().Jobs(namespace).UpdateStatus(c.t.Context(), job, metav1.UpdateOptions{})
	must(c.t, err)
	return string(output), failure
}

// deploy starts one pod of each Deployment, and returns them by component once all are ready.
func (c *cluster) deploy() map[string]*pod {
	c.t.Helper()
	deployments, err := c.AppsV1().Deployments(namespace).List(c.t.Context(), metav1.ListOptions{})
	must(c.t, err)
	pods := map[string]*pod{}
	for _, deployment := range deployments.Items {
		started := c.admit(deployment.Spec.Template)
		started.start()
		pods[started.container.Name] = started
	}
	for _, started := range pods {
		started.awaitProbes()
	}
	return pods
}

// adminKubeconfig follows the chart's notes. The gateway's port is on this machine, as after a port-forward.
func (c *cluster) adminKubeconfig() string {
	c.t.Helper()
	path := c.t.TempDir() + "/decklog.kubeconfig"
	must(c.t, os.WriteFile(path, c.secret("decklog-keys")["admin.kubeconfig"], 0o600))
	return path
}
