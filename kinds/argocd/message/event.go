package message

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Event is something that happened to an object, in the likeness of a Kubernetes Event.
type Event struct {
	Metadata       metav1.ObjectMeta      `json:"metadata"         wire:"1"`
	InvolvedObject corev1.ObjectReference `json:"involvedObject"   wire:"2"`
	Reason         string                 `json:"reason,omitzero"  wire:"3"`
	Message        string                 `json:"message,omitzero" wire:"4"`
	Source         corev1.EventSource     `json:"source"           wire:"5"`
	FirstTimestamp metav1.Time            `json:"firstTimestamp"   wire:"6"`
	LastTimestamp  metav1.Time            `json:"lastTimestamp"    wire:"7"`
	Count          int32                  `json:"count,omitzero"   wire:"8"`
	Type           string                 `json:"type,omitzero"    wire:"9"`
	EventTime      metav1.MicroTime       `json:"eventTime"        wire:"10"`
}
