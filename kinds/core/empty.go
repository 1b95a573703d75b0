package core

import (
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// emptyKinds are those that `kubectl describe` and Helm list along with the kinds that are stored.
func emptyKinds() []*kinds.Kind {
	empty := []*kinds.Kind{
		{
			GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Pod"),
			Plural:           "pods",
			ShortNames:       []string{"po"},
			Categories:       []string{"all"},
			Schema:           typed.New(typed.Rules[corev1.Pod]{}),
			Fields: kinds.OwnPaths("spec.hostNetwork", "spec.nodeName", "spec.restartPolicy", "spec.schedulerName",
				"spec.serviceAccountName", "status.nominatedNodeName", "status.phase", "status.podIP", "status.podIPs"),
		},
		{
			GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Endpoints"),
			Plural:           "endpoints",
			ShortNames:       []string{"ep"},
			Schema:           typed.New(typed.Rules[corev1.Endpoints]{}), //nolint:staticcheck // older clients list them
		},
		{
			GroupVersionKind: corev1.SchemeGroupVersion.WithKind("ResourceQuota"),
			Plural:           "resourcequotas",
			ShortNames:       []string{"quota"},
			Schema:           typed.New(typed.Rules[corev1.ResourceQuota]{}),
		},
		{
			GroupVersionKind: corev1.SchemeGroupVersion.WithKind("LimitRange"),
			Plural:           "limitranges",
			ShortNames:       []string{"limits"},
			Schema:           typed.New(typed.Rules[corev1.LimitRange]{}),
		},
		{
			GroupVersionKind: discoveryv1.SchemeGroupVersion.WithKind("EndpointSlice"),
			Plural:           "endpointslices",
			Schema:           typed.New(typed.Rules[discoveryv1.EndpointSlice]{}),
		},
	}

	for _, kind := range empty {
		kind.Namespaced, kind.AlwaysEmpty = true, true
	}

	return empty
}
