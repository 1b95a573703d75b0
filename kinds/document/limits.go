package document

import "fmt"

const (
	// MaxBytes is the size limit of a request body, and of an object.
	MaxBytes = 3 << 20
	// MaxDepth is how many maps and lists may enclose a value.
	MaxDepth = 256
	// MaxWidth is how many members one map or list may have. Recording who owns them takes time that grows
	// with the square of their number.
	MaxWidth = 50_000
	// MaxValues is how many values a body may hold in all. An object of [MaxBytes] has far fewer, unless they are
	// nearly empty, and then each takes a hundred times its size to check.
	MaxValues = 300_000
)

var (
	errTooDeep = fmt.Errorf("the document is nested more than %d levels deep", MaxDepth)
	errTooMany = fmt.Errorf("the document has more than %d values", MaxValues)
	errTooWide = fmt.Errorf("a map or list has more than %d members", MaxWidth)
)

// checkLimits checks a value that depth maps and lists enclose.
func checkLimits(value Value, depth int) error {
	var width int

	switch value := value.(type) {
	case Tree:
		width = len(value)

		for _, member := range value {
			if err := checkLimits(member, depth+1); err != nil {
				return err
			}
		}
	case []Value:
		width = len(value)

		for _, member := range value {
			if err := checkLimits(member, depth+1); err != nil {
				return err
			}
		}
	default:
		return nil
	}

	switch {
	case depth >= MaxDepth:
		return errTooDeep
	case width > MaxWidth:
		return errTooWide
	default:
		return nil
	}
}
