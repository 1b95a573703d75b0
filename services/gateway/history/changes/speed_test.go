package changes_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"

	"github.com/decklog/decklog/services/servicetest"
)

// Other objects' events are copied in behind the server's back, since writing a million would take minutes.
const padLog = `
	insert into events (position, previous, cause, time, command, last, type, resource, namespace, name, uid, actor,
		impersonator, reason, size, encoding, body)
	select n, case when n - 1000 > model.position then n - 1000 else 0 end, 0, time, command, true, type, resource,
		case when n %% 10 = 0 then namespace else 'other-' || n %% 100 end, 'other-' || n %% 1000, uid, actor, '', '',
		size, encoding, body
	from (select * from events where name = 'a' order by position desc limit 1) as model,
		generate_series((select max(position) + 1 from events), %d) as n;
	analyze events`

// BenchmarkOneObject asks about an object with 20 events, in logs of two lengths.
func BenchmarkOneObject(b *testing.B) {
	cluster := servicetest.New(b)
	handler := cluster.Handler()
	gateway := cluster.Gateway()

	gateway.Expect(b, http.StatusCreated, "POST "+configMaps, `{"metadata":{"name":"a"},"data":{"fixed":"x"}}`)

	for i := range 19 {
		gateway.Expect(b, http.StatusOK, "PATCH "+configMaps+"/a", holding("a", strconv.Itoa(i)))
	}

	handler.Stop()

	for _, length := range []int{10_000, 1_000_000} {
		gateway.Exec(b, fmt.Sprintf(padLog, length))
		servicetest.Poll(b, "the gateway to catch up", func() bool { return int(gateway.Store.Current().Position) == length })

		for _, question := range []string{"log?", "blame?", "diff?from=1h&"} {
			b.Run(fmt.Sprint(length, "/", question), func(b *testing.B) {
				for b.Loop() {
					gateway.Expect(b, http.StatusOK, "GET /history/v1/"+question+"kind=cm&namespace=default&name=a", "")
				}
			})
		}
	}
}
