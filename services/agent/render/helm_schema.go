package render

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/decklog/decklog/kinds/document"
)

const schemaURL = "file:///values.schema.json"

// checkValues checks a chart's values, and its subcharts', against their schemas.
func checkValues(c *chart.Chart, values document.Tree) error {
	if c.Schema != nil {
		if err := checkSchema(c, values); err != nil {
			return fmt.Errorf("%s/values.schema.json: %w", c.ChartFullPath(), err)
		}
	}

	for _, sub := range c.Dependencies() {
		if inner, given := values[sub.Name()].(document.Tree); given {
			if err := checkValues(sub, inner); err != nil {
				return err
			}
		}
	}

	return nil
}

func checkSchema(c *chart.Chart, values document.Tree) error {
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(chartSchemas{c})

	schema, err := compiler.Compile(schemaURL)
	if err != nil {
		return err
	}

	err = schema.Validate(values)
	if refusal, found := errors.AsType[*jsonschema.ValidationError](err); found {
		sorted := slices.Sorted(slices.Values(faults(refusal)))

		return fmt.Errorf("the values do not fit: %s", strings.Join(slices.Compact(sorted), "; "))
	}

	return err
}

// chartSchemas loads a chart's own files, and nothing else.
type chartSchemas struct{ chart *chart.Chart }

func (s chartSchemas) Load(url string) (any, error) {
	if strings.HasPrefix(url, "urn:") {
		return true, nil // Helm lets anything pass for these
	}

	if url == schemaURL {
		return jsonschema.UnmarshalJSON(bytes.NewReader(s.chart.Schema))
	}

	for _, file := range s.chart.Files {
		if url == "file:///"+file.Name {
			return jsonschema.UnmarshalJSON(bytes.NewReader(file.Data))
		}
	}

	return nil, errors.New("a $ref may name only a file of the chart: commit it, or set helm.skipSchemaValidation")
}

// faults says which rule each value breaks, and never what the value is.
func faults(refusal *jsonschema.ValidationError) (all []string) {
	for _, cause := range refusal.Causes {
		all = append(all, faults(cause)...)
	}

	if len(all) > 0 {
		return all
	}

	fault := "breaks the rule " + strings.Join(refusal.ErrorKind.KeywordPath(), ".")

	switch broken := refusal.ErrorKind.(type) {
	case *kind.Required:
		fault = "lacks " + strings.Join(broken.Missing, ", ")
	case *kind.AdditionalProperties:
		fault = "may not have " + strings.Join(broken.Properties, ", ")
	case *kind.Type:
		fault = fmt.Sprintf("must be of type %s, not %s", strings.Join(broken.Want, " or "), broken.Got)
	case *kind.Enum:
		fault = fmt.Sprintf("must be one of %v", broken.Want)
	case *kind.Pattern:
		fault = "must match " + broken.Want
	case *kind.FalseSchema, *kind.Not:
		fault = "is not allowed"
	}

	return []string{"/" + strings.Join(refusal.InstanceLocation, "/") + " " + fault}
}
