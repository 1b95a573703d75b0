package engine

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
)

// A refusal quotes what it refuses, which can be megabytes. It must still fit on the bus.
const (
	maxCauses       = 100
	maxMessageBytes = 8 << 10
)

// quotedValue finds where the decoders and the merge library repeat a value of the wrong type, and where
// strategic merge prints the whole map that it cannot patch.
var quotedValue = regexp.MustCompile(`(, got) .*|(cannot unmarshal number) [-+.\deE]+|(\bmap)\[(?s:.*)`)

// refusal words an error for the client. Any that is not an API error is also a fault. Refusals end up in
// terminals and build logs, so those of kinds with secrets repeat no value.
func refusal(err error, sealed bool) (status *metav1.Status, fault error) {
	refused, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		refused, fault = apierrors.NewInternalError(err), err
	}

	status = refused.ErrStatus.DeepCopy()
	word := func(message string) string {
		if sealed {
			message = quotedValue.ReplaceAllString(message, "$1$2$3 [hidden]")
		}

		return shorten(message)
	}

	status.Message = word(status.Message)

	if details := status.Details; details != nil {
		details.Name = shorten(details.Name)
		details.Causes = details.Causes[:min(len(details.Causes), maxCauses)]

		for i, cause := range details.Causes {
			details.Causes[i].Field, details.Causes[i].Message = shorten(cause.Field), word(cause.Message)
		}
	}

	return status, fault
}

// shorten cuts from the middle, since the reason usually comes after the value.
func shorten(text string) string {
	if len(text) <= maxMessageBytes {
		return text
	}

	return strings.ToValidUTF8(text[:maxMessageBytes/2]+" [...] "+text[len(text)-maxMessageBytes/2:], "")
}

// listIndex finds the [3] in the path of a field.
var listIndex = regexp.MustCompile(`\[\d+\]`)

// invalid returns the 422 for a list of problems. It leaves out a value that is, or holds, one of [kinds.Kind.Secrets].
func invalid(kind *kinds.Kind, name string, problems field.ErrorList) error {
	problems = problems[:min(len(problems), maxCauses)]

	for _, problem := range problems {
		path := strings.Split(listIndex.ReplaceAllString(problem.Field, "."+kinds.AnyItem), ".")
		if kind.Secrets != nil && kind.Secrecy().Covers(path) {
			problem.BadValue = field.OmitValueType{}
		}
	}

	return apierrors.NewInvalid(kind.GroupKind(), fmt.Sprintf("%.300s", name), problems)
}
