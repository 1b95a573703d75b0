package console

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const ledgerPath = "/history/v1/ledger/"

type proofPage struct {
	Origin, Size, Root, Signed, Key string
	// Inclusion means that the user may have the proof of an event.
	Inclusion bool
}

func (v *visit) mayProve() bool { return v.Authorize(history.WholeLog) == nil }

func (v *visit) readLedger() (ledger proofPage, err error) {
	signed, err := v.call(question{Path: ledgerPath + "checkpoint"})
	if apierrors.IsForbidden(err) {
		return ledger, refuse.Forbiddenf(
			"the ledger covers every project, so it takes the history verb on everything, cluster-wide")
	} else if err != nil {
		return ledger, err
	}

	key, err := v.call(question{Path: ledgerPath + "key"})
	lines := strings.Split(string(signed), "\n")

	return proofPage{lines[0], lines[1], lines[2], string(signed), string(key), v.mayProve()}, err
}

func (v *visit) proof() error {
	if position := v.param("position"); position != "" {
		return v.Redirect(http.StatusSeeOther, pathOf("events", position, "proof"))
	}

	body, err := v.readLedger()
	if err != nil {
		return err
	}

	return render(v, http.StatusOK, "proof", v.frame.titled("Proof"), body)
}

func (v *visit) checkpoint() error { return v.passOn(ledgerPath+"checkpoint", "decklog.checkpoint") }

func (v *visit) publicKey() error { return v.passOn(ledgerPath+"key", "ledger.pub") }

func (v *visit) passOn(path, name string) error {
	content, err := v.call(question{Path: path})
	if err != nil {
		return err
	}

	v.offer(name)

	return pipeline.Send(v, http.StatusOK, echo.MIMETextPlainCharsetUTF8, content)
}

// inclusion sends an event's proof with the checkpoint that it leads to, without which it would prove nothing.
func (v *visit) inclusion() error {
	position, err := positionIn(v.Segment("position"))
	if err != nil {
		return err
	}

	ledger, err := v.readLedger()
	if err != nil {
		return err
	}

	proof, err := v.call(question{Path: address(ledgerPath+"inclusion", "position", position.String(), "size", ledger.Size)})
	if err != nil {
		return err
	}

	file, err := json.Marshal(struct {
		Position   events.Position `json:"position"`
		Checkpoint string          `json:"checkpoint"`
		Inclusion  jsontext.Value  `json:"inclusion"`
	}{position, ledger.Signed, proof}, jsontext.WithIndent("  "))
	if err != nil {
		return err
	}

	v.offer("event-" + position.String() + ".proof.json")

	return pipeline.Send(v, http.StatusOK, document.JSON, file, []byte("\n"))
}
