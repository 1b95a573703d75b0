package task

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const (
	roleLabel    = "openshift.io/deployer-pod.type"
	graceSeconds = 10
)

// Hook returns a strategy's hook for a role, or nil.
func Hook(strategy *appsv1.DeploymentStrategy, role Role) *appsv1.LifecycleHook {
	switch rolling, recreate := strategy.RollingParams, strategy.RecreateParams; {
	case strategy.Type == appsv1.DeploymentStrategyTypeRolling && rolling != nil:
		return map[Role]*appsv1.LifecycleHook{Pre: rolling.Pre, Post: rolling.Post}[role]
	case strategy.Type == appsv1.DeploymentStrategyTypeRecreate && recreate != nil:
		return map[Role]*appsv1.LifecycleHook{Pre: recreate.Pre, Mid: recreate.Mid, Post: recreate.Post}[role]
	default:
		return nil
	}
}

func describe(rc *corev1.ReplicationController, strategy *appsv1.DeploymentStrategy, request Request) (Task, error) {
	if rc.Spec.Template == nil {
		return Task{}, errors.New("the replication controller has no template")
	}

	task, template := Task{Name: request.Name(rc.Name)}, rc.Spec.Template.Spec.DeepCopy()

	var err error

	switch hook := Hook(strategy, request.Role); {
	case hook != nil && hook.ExecNewPod != nil:
		task.Pod.Spec, err = hookPod(template, hook.ExecNewPod)
	case request.Role == Deploy && strategy.CustomParams != nil:
		task.Scales = append([]string{rc.Name}, request.Scales...)
		task.Pod.Spec = deployerPod(task.Name, strategy)
	default:
		err = fmt.Errorf("the strategy has no pod for %.30q", request.Role)
	}

	if err != nil {
		return Task{}, err
	}

	task.Pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	task.Pod.ObjectMeta = metav1.ObjectMeta{
		Name: task.Name,
		Labels: labels.Merge(strategy.Labels,
			labels.Set{appsv1.DeployerPodForDeploymentLabel: rc.Name, roleLabel: string(request.Role)}),
		Annotations: labels.Merge(strategy.Annotations, labels.Set{appsv1.DeploymentAnnotation: rc.Name}),
	}

	spec := &task.Pod.Spec
	spec.RestartPolicy, spec.TerminationGracePeriodSeconds = corev1.RestartPolicyNever, new(int64(graceSeconds))
	spec.NodeSelector, spec.Tolerations = template.NodeSelector, template.Tolerations
	spec.ImagePullSecrets, spec.ActiveDeadlineSeconds = template.ImagePullSecrets, strategy.ActiveDeadlineSeconds
	spec.Containers[0].Env = override(spec.Containers[0].Env, whereabouts(rc))

	return task, nil
}

// hookPod runs a command as one of the template's containers would, with only the volumes that the hook names.
func hookPod(template *corev1.PodSpec, hook *appsv1.ExecNewPodHook) (corev1.PodSpec, error) {
	i := slices.IndexFunc(template.Containers, func(c corev1.Container) bool { return c.Name == hook.ContainerName })
	if i < 0 {
		return corev1.PodSpec{}, fmt.Errorf("the template has no container %.63q", hook.ContainerName)
	}

	base, unwanted := &template.Containers[i], func(volume string) bool { return !slices.Contains(hook.Volumes, volume) }

	return corev1.PodSpec{
		ServiceAccountName: template.ServiceAccountName, AutomountServiceAccountToken: template.AutomountServiceAccountToken,
		SecurityContext: template.SecurityContext,
		Volumes:         slices.DeleteFunc(template.Volumes, func(volume corev1.Volume) bool { return unwanted(volume.Name) }),
		Containers: []corev1.Container{{
			Name: "lifecycle", Image: base.Image, ImagePullPolicy: base.ImagePullPolicy,
			Command: hook.Command, WorkingDir: base.WorkingDir, Env: override(base.Env, hook.Env), EnvFrom: base.EnvFrom,
			Resources: base.Resources, SecurityContext: base.SecurityContext,
			VolumeMounts: slices.DeleteFunc(base.VolumeMounts, func(mount corev1.VolumeMount) bool { return unwanted(mount.Name) }),
		}},
	}, nil
}

func deployerPod(account string, strategy *appsv1.DeploymentStrategy) corev1.PodSpec {
	params := strategy.CustomParams

	return corev1.PodSpec{
		ServiceAccountName: account,
		Containers: []corev1.Container{{
			Name: "deployment", Image: params.Image, Command: params.Command, Env: params.Environment,
			Resources: strategy.Resources,
		}},
	}
}

// whereabouts leaves the namespace to the cluster, where it need not have the project's name.
func whereabouts(rc *corev1.ReplicationController) []corev1.EnvVar {
	return []corev1.EnvVar{
		{Name: "OPENSHIFT_DEPLOYMENT_NAME", Value: rc.Name},
		{Name: "OPENSHIFT_DEPLOYMENT_NAMESPACE", ValueFrom: &corev1.EnvVarSource{
			FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"},
		}},
	}
}

// override keeps the order, since a value may refer to the variables before it.
func override(base, added []corev1.EnvVar) []corev1.EnvVar {
	merged, places := make([]corev1.EnvVar, 0, len(base)+len(added)), map[string]int{}

	for _, variable := range slices.Concat(base, added) {
		if i, known := places[variable.Name]; known {
			merged[i] = variable
		} else {
			places[variable.Name], merged = len(merged), append(merged, variable)
		}
	}

	return merged
}

// Access is what lets a task's pod call the API of the cluster that it runs in. It needs no way to decklog and no
// token of decklog's: the cluster issues one, which ends with the pod.
type Access struct {
	Account corev1.ServiceAccount
	Role    rbacv1.Role
	Binding rbacv1.RoleBinding
}

// Access returns the objects to make in a namespace before the pod and to delete with it, or nil if there are none.
// The pod may write only the scale subresource, since a template that it wrote would pass by the agent's checks.
func (t *Task) Access(namespace string) *Access {
	if len(t.Scales) == 0 {
		return nil
	}

	meta, core := metav1.ObjectMeta{Namespace: namespace, Name: t.Name}, []string{corev1.GroupName}
	ofRBAC := func(kind string) metav1.TypeMeta {
		return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: kind}
	}

	return &Access{
		Account: corev1.ServiceAccount{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ServiceAccount"}, ObjectMeta: meta},
		Role: rbacv1.Role{TypeMeta: ofRBAC("Role"), ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: core, Resources: []string{"pods", "replicationcontrollers"}, Verbs: []string{"get", "list", "watch"}},
			{
				APIGroups: core, Resources: []string{"replicationcontrollers/scale"}, ResourceNames: t.Scales,
				Verbs: []string{"get", "patch", "update"},
			},
		}},
		Binding: rbacv1.RoleBinding{
			TypeMeta: ofRBAC("RoleBinding"), ObjectMeta: meta,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: t.Name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: t.Name}},
		},
	}
}
