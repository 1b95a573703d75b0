package argocd

import (
	"cmp"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/grpc/codes"
)

// replayed is an exchange whose request has been made again.
type replayed struct {
	*replay

	exchange      exchange
	recorded, got answer
}

// edit returns the whole answer that is expected of decklog. It may take what is chosen at random from the real one.
type edit func(t *testing.T, r replayed) answer

const (
	jsonType = "application/json"
	// asRecorded stands for the recorded message.
	asRecorded = ""
)

func answered(status int, body string) edit {
	return func(t *testing.T, _ replayed) answer {
		t.Helper()
		return parse(t, status, jsonType, body)
	}
}

func refused(status int, code codes.Code, message string) edit {
	return func(_ *testing.T, r replayed) answer {
		text := cmp.Or(message, at[string](r.recorded.Body, "message"))
		return answer{status, jsonType, object{"error": text, "code": float64(code), "message": text}}
	}
}

func merged(t *testing.T, body any, patch string) object {
	t.Helper()
	text, err := jsonpatch.MergePatch(encode(t, body), []byte(patch))
	must(t, err)
	return decode[object](t, text)
}

// patched expects what was recorded, but for a merge patch.
func patched(patch string) edit {
	return func(t *testing.T, r replayed) answer {
		t.Helper()
		return answer{r.recorded.Status, jsonType, merged(t, r.recorded.Body, patch)}
	}
}

// unreached expects the recorded list of one, less a merge patch, with no connection having been tried.
func unreached(patch string) edit {
	return func(t *testing.T, r replayed) answer {
		t.Helper()
		item := merged(t, at[[]any](r.recorded.Body, "items")[0], patch)
		eachObject(item, func(members object) {
			if members["connectionState"] != nil {
				members["connectionState"] = object{"status": "Unknown", "message": "no agent is connected", "attemptedAt": nil}
			}
		})
		return answer{http.StatusOK, jsonType, object{"metadata": object{}, "items": []any{item}}}
	}
}

// created expects a new application with the spec that was sent, but for a merge patch.
func created(patch string) edit {
	return func(t *testing.T, r replayed) answer {
		t.Helper()
		sent := decode[object](t, r.exchange.Request.Body)
		fresh := merged(t, object{"metadata": sent["metadata"], "spec": merged(t, sent["spec"], patch)}, `{
			"metadata":{"namespace":"argocd","generation":1,"uid":"`+varies+`","resourceVersion":"`+varies+`",
				"creationTimestamp":"`+varies+`","managedFields":"`+varies+`"},
			"status":{"health":{},"summary":{},"sourceHydrator":{},
				"sync":{"status":"","comparedTo":{"source":{"repoURL":""},"destination":{}}}}}`)

		prefix, name := at[string](sent, "metadata", "generateName"), at[string](r.got.Body, "metadata", "name")
		if prefix != "" && strings.HasPrefix(name, prefix) && name != prefix {
			at[object](fresh, "metadata")["name"] = name
		}
		return answer{http.StatusOK, jsonType, fresh}
	}
}

// stored expects an application as a get now shows it, which must have the values in a merge patch.
func stored(name, patch string) edit {
	return func(t *testing.T, r replayed) answer {
		t.Helper()
		now := get(t, r.server, applications+"/"+name)
		takeAgentCondition(t, now)
		r.mask(now)
		return answer{http.StatusOK, jsonType, merged(t, now, patch)}
	}
}

// versioned expects the recorded release with decklog's build, and this toolchain.
func versioned(patch string) edit {
	return func(t *testing.T, r replayed) answer {
		t.Helper()
		want := merged(t, r.recorded.Body, patch)
		release, _, _ := strings.Cut(at[string](want, "Version"), "+")
		if got := at[string](r.got.Body, "Version"); strings.HasPrefix(got, release+"+decklog.") {
			want["Version"] = got
		}
		if want["Platform"] != nil {
			want["GoVersion"], want["Platform"] = runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH
		}
		return answer{http.StatusOK, jsonType, want}
	}
}

// toldFromTheLog finds every recorded event among decklog's. Those may say more, and also tell of the requests that
// only decklog accepted.
func toldFromTheLog(t *testing.T, r replayed) answer {
	t.Helper()
	left := slices.Clone(at[[]any](r.got.Body, "items"))

	for _, want := range at[[]any](r.recorded.Body, "items") {
		message, _, _ := strings.Cut(at[string](want, "message"), " (") // the commit that HEAD was
		if message == "admin updated application spec" {
			message += ": "
		}
		found := slices.IndexFunc(left, func(got any) bool { return strings.HasPrefix(at[string](got, "message"), message) })
		if found < 0 {
			t.Errorf("no event is left that says %q", message)
			continue
		}
		for _, name := range []string{"involvedObject", "reason", "type", "count", "firstTimestamp", "lastTimestamp"} {
			same(t, message+": "+name, at[any](left[found], name), at[any](want, name))
		}
		left = slices.Delete(left, found, found+1)
	}
	list := object{"metadata": at[any](r.recorded.Body, "metadata"), "items": at[any](r.got.Body, "items")}
	return answer{http.StatusOK, jsonType, list}
}
