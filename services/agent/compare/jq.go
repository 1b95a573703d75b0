package compare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/itchyny/gojq"
)

const (
	jqTimeLimit = time.Second
	jqPathLimit = 100_000
)

// Whoever writes an application chooses what jq runs, in the agent's own process. Nothing limits jq's memory, and it looks
// at the clock only between steps. So it gets only what selects and tests, and nothing that can double a value in a step.
var (
	jqOperators = []gojq.Operator{
		0, gojq.OpPipe, gojq.OpComma, gojq.OpAnd, gojq.OpOr, gojq.OpAlt,
		gojq.OpEq, gojq.OpNe, gojq.OpGt, gojq.OpLt, gojq.OpGe, gojq.OpLe,
	}
	jqFunctions = strings.Fields(`select not empty has in IN any all first last isempty getpath keys to_entries length type
		test startswith endswith contains inside index ascii_downcase ascii_upcase ltrimstr rtrimstr tostring tonumber
		objects arrays strings numbers booleans nulls values scalars iterables`)
	// jqOneField is the array of `[.name] | inside(["a", "b"])`.
	jqOneField = regexp.MustCompile(`^\[(\.\w+)+\]$`)
)

// byJQ gives the expression nothing but the object: no environment, files or further input.
func byJQ(ctx context.Context, expression string) (selector, error) {
	query, err := gojq.Parse(expression)
	if err != nil {
		return nil, err
	} else if query.String() == "" {
		return nil, errors.New("it is empty")
	}

	if part := refusedIn(reflect.ValueOf(query), false); part != nil {
		return nil, fmt.Errorf("it may select and test values but not make them, and so cannot have `%.60s`", part)
	}

	code, err := gojq.Compile(&gojq.Query{
		Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: "path", Args: []*gojq.Query{query}}},
	})
	if err != nil {
		return nil, err
	}

	return func(object map[string]any) ([]path, error) { return runJQ(ctx, code, expression, object) }, nil
}

func runJQ(ctx context.Context, code *gojq.Code, expression string, object map[string]any) (found []path, _ error) {
	// jq knows no int64.
	var input any
	if text, err := json.Marshal(object); err != nil || json.Unmarshal(text, &input) != nil {
		return nil, fmt.Errorf("the jq expression %q cannot be run on an object that is not JSON", expression)
	}

	excess := fmt.Errorf("the jq expression %q ran for more than %s, or selects more than %d values",
		expression, jqTimeLimit, jqPathLimit)

	ctx, cancel := context.WithTimeoutCause(ctx, jqTimeLimit, excess)
	defer cancel()

	for results := code.RunWithContext(ctx, input); ctx.Err() == nil; {
		// An error, such as that of iterating over a list that is absent, selects nothing more. It may quote the object.
		result, _ := results.Next()

		steps, isPath := result.([]any)
		if !isPath {
			break
		}

		if found = append(found, pathOf(steps, object)); len(found) > jqPathLimit {
			return nil, excess
		}
	}

	return found, context.Cause(ctx)
}

// refusedIn returns the first part of a syntax tree that may not run, or nil. An array or an object must be constant.
func refusedIn(node reflect.Value, constant bool) fmt.Stringer {
	var children []reflect.Value

	switch {
	case node.Kind() == reflect.Slice:
		for _, item := range node.Seq2() {
			children = append(children, item)
		}
	case node.Kind() == reflect.Pointer && !node.IsNil():
		if part, is := node.Interface().(fmt.Stringer); is && !mayRun(part, constant) {
			return part
		}

		switch part := node.Interface().(type) {
		case *gojq.Array:
			constant = constant || !jqOneField.MatchString(part.String())
		case *gojq.Object:
			constant = true
		}

		for _, field := range node.Elem().Fields() {
			children = append(children, field)
		}
	}

	for _, child := range children {
		if part := refusedIn(child, constant); part != nil {
			return part
		}
	}

	return nil
}

func mayRun(part fmt.Stringer, constant bool) bool {
	switch part := part.(type) {
	case *gojq.Query:
		return slices.Contains(jqOperators, part.Op) && (!constant || part.Op != gojq.OpPipe)
	case *gojq.Term:
		return part.Type != gojq.TermTypeFormat && (!constant || !slices.Contains([]gojq.TermType{
			gojq.TermTypeIdentity, gojq.TermTypeRecurse, gojq.TermTypeIndex, gojq.TermTypeFunc, gojq.TermTypeIf, gojq.TermTypeTry,
		}, part.Type))
	case *gojq.Func:
		return strings.HasPrefix(part.Name, "$") || slices.Contains(jqFunctions, part.Name)
	case *gojq.String:
		return part.Queries == nil
	case *gojq.ObjectKeyVal:
		return part.Val != nil
	case *gojq.FuncDef, *gojq.Import, *gojq.Reduce, *gojq.Foreach:
		return false
	default:
		return true
	}
}
