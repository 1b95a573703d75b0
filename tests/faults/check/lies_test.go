package check_test

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// which picks the requests that a lie is told about.
type which func(*http.Request) bool

// isWrite leaves out the writes that set a run up.
func isWrite(request *http.Request) bool { return request.Header.Get("Decklog-Reason") != "" }

// matching picks by a pattern for a line such as "GET /api/v1/secrets?watch=true".
func matching(pattern string) which {
	compiled := regexp.MustCompile(pattern)
	return func(request *http.Request) bool {
		return compiled.MatchString(request.Method + " " + request.URL.RequestURI())
	}
}

// meet tells a lie to the requests that are picked, and the truth to the rest.
func (picks which) meet(tell lie) lie {
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		if picks(request) {
			return tell(honest, request)
		}
		return honest.RoundTrip(request)
	}
}

func drain(body io.ReadCloser) []byte {
	if body == nil {
		return nil
	}
	defer body.Close()
	content, _ := io.ReadAll(body) // A client that hangs up has no use for the rest.
	return content
}

// withBody returns a copy of a request that does not end with it.
func withBody(request *http.Request, body []byte) *http.Request {
	copied := request.Clone(context.WithoutCancel(request.Context()))
	copied.Body, copied.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return copied
}

func exchange(honest http.RoundTripper, request *http.Request) (code int, body []byte, err error) {
	response, err := honest.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func respond(code int, body []byte, err error) (*http.Response, error) {
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body))}, nil
}

// answering never asks decklog.
func answering(code int) lie {
	return func(http.RoundTripper, *http.Request) (*http.Response, error) { return respond(code, nil, nil) }
}

func alteringRequest(alter func(*http.Request)) lie {
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		alter(request)
		return honest.RoundTrip(request)
	}
}

func addingQuery(parameter string) lie {
	return alteringRequest(func(request *http.Request) { request.URL.RawQuery += "&" + parameter })
}

// shiftingVersion adds to the resourceVersion that a request asks for.
func shiftingVersion(by int) lie {
	return alteringRequest(func(request *http.Request) {
		query := request.URL.Query()
		version, _ := strconv.Atoi(query.Get("resourceVersion"))
		query.Set("resourceVersion", strconv.Itoa(max(1, version+by)))
		request.URL.RawQuery = query.Encode()
	})
}

func rewritingRequest(pattern, replacement string) lie {
	compiled := regexp.MustCompile(pattern)
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		return honest.RoundTrip(withBody(request, compiled.ReplaceAll(drain(request.Body), []byte(replacement))))
	}
}

func rewritingReply(rewrite func([]byte) []byte) lie {
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		code, body, err := exchange(honest, request)
		return respond(code, rewrite(body), err)
	}
}

func replacing(pattern, replacement string) func([]byte) []byte {
	compiled := regexp.MustCompile(pattern)
	return func(body []byte) []byte { return compiled.ReplaceAll(body, []byte(replacement)) }
}

func withoutFirstItem(list []byte) []byte {
	return bytes.Replace(list, []byte(gjson.GetBytes(list, "items.0").Raw+","), nil, min(1, int(gjson.GetBytes(list, "items.#").Int())))
}

// lagging answers each request with the reply to the one like it before.
func lagging() lie {
	var earlier sync.Map
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		code, body, err := exchange(honest, request)
		if code == http.StatusOK {
			if stale, found := earlier.Swap(request.URL.RequestURI(), body); found {
				body = stale.([]byte)
			}
		}
		return respond(code, body, err)
	}
}

// redelivering sends each request again, after the next one to the same object.
func redelivering() lie {
	var earlier sync.Map
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		sent := drain(request.Body)
		code, body, err := exchange(honest, withBody(request, sent))
		if again, found := earlier.Swap(request.URL.Path, withBody(request, sent)); found && err == nil {
			_, _, err = exchange(honest, again.(*http.Request))
		}
		return respond(code, body, err)
	}
}

// disowning passes a request on, and then says that nothing was written.
func disowning(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
	_, _, err := exchange(honest, request)
	response, err := respond(http.StatusServiceUnavailable, nil, err)
	if err == nil {
		response.Header.Set("Retry-After", "1")
	}
	return response, err
}

// unsealing also stores what is sent for a Secret as a ConfigMap.
func unsealing(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
	sent := drain(request.Body)
	leak := withBody(request, sent)
	leak.URL.Path = strings.Replace(leak.URL.Path, "/secrets", "/configmaps", 1)
	leak.Header.Del("Decklog-Reason")
	if _, _, err := exchange(honest, leak); err != nil {
		return nil, err
	}
	return honest.RoundTrip(withBody(request, sent))
}

// editingWatch passes a watch's lines on in pairs, as edit returns them. A bookmark ends a pair early, unedited.
func editingWatch(edit func(first, second string) string) lie {
	return func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		response, err := honest.RoundTrip(request)
		if err != nil {
			return nil, err
		}
		original := response.Body
		edited, out := io.Pipe()
		response.Body = edited
		go func() {
			defer original.Close()
			defer out.Close()
			held := ""
			for lines := bufio.NewScanner(original); lines.Scan(); {
				switch line := lines.Text() + "\n"; {
				case gjson.Get(line, "type").Str == "BOOKMARK":
					_, _ = io.WriteString(out, held+line)
					held = ""
				case held == "":
					held = line
				default:
					_, _ = io.WriteString(out, edit(held, line))
					held = ""
				}
			}
		}()
		return response, nil
	}
}

func bookmarkAt(line string) string {
	version := gjson.Get(line, "object.metadata.resourceVersion").Raw
	return `{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":` + version + "}}}\n"
}
