package document_test

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds/document"
)

// within returns a message as the field of a field of another, the innermost first.
func within(message []byte, fields ...protowire.Number) []byte {
	for _, field := range fields {
		message = protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), message)
	}

	return message
}

func enveloped(message []byte) []byte { return append([]byte("k8s\x00"), within(message, 2)...) }

// largePod has text that could pass for messages, and each sort of field that has an encoding of its own.
func largePod(tb testing.TB) []byte {
	tb.Helper()

	pod := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			CreationTimestamp: metav1.Unix(1e9, 0), Annotations: map[string]string{"a": strings.Repeat("\n\x00", 200_000)},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Resources:     corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}},
			LivenessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.Parse("web")}}},
		}}},
	}

	encoded, err := pod.Marshal()
	if err != nil {
		tb.Fatal(err)
	}

	return enveloped(encoded)
}

func TestProtobufIsMeasuredBeforeItIsDecoded(t *testing.T) {
	t.Parallel()

	if _, err := document.Parse(document.Protobuf, largePod(t), &corev1.Pod{}); err != nil {
		t.Errorf("a large pod: %v", err)
	}

	containers := enveloped(within(bytes.Repeat(within(nil, 2), 1e6), 2))
	if _, err := document.Parse(document.Protobuf, containers, &corev1.Pod{}); err == nil || !strings.Contains(err.Error(), "messages") {
		t.Errorf("a million containers: got %v", err)
	}

	// A schema's "not" is a schema. It is in a validation, in a version, in a definition's spec.
	var schema []byte
	for range 5000 {
		schema = within(schema, 28)
	}

	_, err := document.Parse(document.Protobuf, enveloped(within(schema, 1, 4, 7, 2)), &apiextensionsv1.CustomResourceDefinition{})
	if err == nil || !strings.Contains(err.Error(), "levels deep") {
		t.Errorf("a deep schema: got %v", err)
	}
}

func FuzzProtobuf(f *testing.F) {
	f.Add(largePod(f))
	f.Add(enveloped(within(bytes.Repeat(within([]byte{0xff}, 2), 5000), 2)))

	f.Fuzz(func(t *testing.T, body []byte) {
		if parsed, err := document.Parse(document.Protobuf, body, &corev1.Pod{}); err == nil && parsed.Value == nil {
			t.Error("neither a value nor an error")
		}
	})
}
