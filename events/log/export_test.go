package log

// Statements returns what is run for a trail, and with what.
func (t Trail) Statements() (statements []string, arguments []any) {
	chosen, arguments := t.statements(), t.arguments()

	return []string{chosen.forward, chosen.backward, chosen.ends, chosen.glance}, arguments[len(arguments)-7:]
}

// Statements whose plans are tested.
const (
	SelectHead        = selectHead
	DeleteOldOutcomes = deleteOldOutcomes
	EmptyQuoting      = emptyQuoting
)
