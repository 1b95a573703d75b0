package workload

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds/typed"
)

// ValidatePace checks how far a rolling update may go below and above the pods that are wanted.
func ValidatePace(path *field.Path, maxUnavailable, maxSurge *intstr.IntOrString) field.ErrorList {
	unavailablePath := path.Child("maxUnavailable")
	unavailable, unavailableProblems := parseAmount(unavailablePath, maxUnavailable)
	surge, surgeProblems := parseAmount(path.Child("maxSurge"), maxSurge)

	if problems := slices.Concat(unavailableProblems, surgeProblems); len(problems) > 0 {
		return problems
	}

	return slices.Concat(
		typed.If(unavailable == 0 && surge == 0,
			field.Invalid(unavailablePath, maxUnavailable, "may not be 0 when `maxSurge` is 0")),
		typed.If(maxUnavailable.Type == intstr.String && unavailable > 100,
			field.Invalid(unavailablePath, maxUnavailable, "must not be greater than 100%")),
	)
}

// parseAmount returns the figure in a number of pods or in a percentage of them.
func parseAmount(path *field.Path, amount *intstr.IntOrString) (int, field.ErrorList) {
	if amount.Type == intstr.Int {
		return int(amount.IntVal), typed.NonNegative(path, amount.IntVal)
	}

	percent, _ := strconv.Atoi(strings.TrimSuffix(amount.StrVal, "%")) // the check below reports what is no number

	return percent, typed.Check(path, amount.StrVal, validation.IsValidPercent)
}
