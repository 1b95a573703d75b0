package argocd_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/servicetest"
)

func TestARepeatOverGRPCGetsTheFirstOutcome(t *testing.T) {
	s := serve(t)

	for name, mediaType := range map[string]string{"native": "application/grpc", "web": "application/grpc-web+proto"} {
		create := func(repository string) reply {
			encoded, err := wire.Of[message.ApplicationCreateRequest]().AppendRequest(nil, "",
				[]byte(`{"application":`+application(`"name":"`+name+`"`, "", repository)+`}`))
			servicetest.Check(t, err)

			frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(encoded))), encoded...)

			return s.Do(t, "POST /application.ApplicationService/Create", string(frame),
				"Content-Type: "+mediaType, "idempotency-key: "+name)
		}

		first := create("one")
		s.ok("DELETE "+applications+"/"+name+"?cascade=false", "")

		second := create("one")
		if !strings.Contains(first.Body, "git.example.com/one") || second.Body != first.Body ||
			second.Header.Get("Idempotent-Replayed") != "true" {
			t.Errorf("%s: got %q, and then %q with %v", name, first.Body, second.Body, second.Header)
		}

		// Only gRPC-Web has its status among the headers.
		other := create("two")
		if other.Body != "" || name == "web" && !strings.Contains(other.Header.Get("Grpc-Message"), "different request") {
			t.Errorf("%s: another request with the key got %q with %v", name, other.Body, other.Header)
		}
	}

	if left := names(s.ok("GET "+applications, "")); left != "" {
		t.Errorf("the repeats made %s", left)
	}
}
