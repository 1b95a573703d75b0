package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
)

// patience is reached only by a test that is failing.
const patience = 45 * time.Second

// tab has cookies of its own.
type tab struct {
	t   *testing.T
	ctx context.Context //nolint:containedctx // To chromedp, a context is the tab.

	// refusals are the addresses that have been seen to answer with the error that was expected of them.
	refusals   map[string]bool
	complaints []chromedp.ConsoleMessage
}

func newTab(t *testing.T) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, refusals: map[string]bool{}}
	must(t, chromedp.Do(ctx))

	// The browser reports there what a content security policy blocks, and each request that fails.
	messages, flushed := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(flushed)
		for message, err := range messages {
			if err != nil || message.Text == "the test is over" {
				return
			}
			b.complaints = append(b.complaints, message)
		}
	}()
	t.Cleanup(func() {
		defer closeTab()
		if t.Failed() {
			t.Logf("the page at %.200s says:\n%.3000s", b.address(), b.text("body"))
		}
		b.do(chromedp.Evaluate[chromedp.Void](`console.log("the test is over")`))
		<-flushed
		for _, message := range b.complaints {
			if message.Type != chromedp.ConsoleDebug && (message.Source != "network" || !b.refusals[message.URL]) {
				t.Errorf("the browser's console has %s (%s)", message, message.URL)
			}
		}
	})
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func run[T any](b *tab, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
	return result
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	run(b, "drive the browser", chromedp.Steps(steps...))
}

// evaluate takes a format, in which %q makes a string that JavaScript reads too.
func evaluate[T any](b *tab, format string, arguments ...any) T {
	b.t.Helper()
	script := fmt.Sprintf(format, arguments...)
	return run(b, fmt.Sprintf("evaluate %.200s", script), chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
}

// load does what leads to another page, and returns that page's status once it has loaded.
func (b *tab) load(what string, cause chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	return run(b, what, func(ctx context.Context, _ *chromedp.Target) (int, error) {
		response, err := chromedp.RunResponse(ctx, cause)
		if err != nil {
			return 0, err
		}
		if response.Status >= http.StatusBadRequest {
			b.refusals[response.URL] = true
		}
		return int(response.Status), nil
	})
}

func (b *tab) loadWell(what string, cause chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if status := b.load(what, cause); status != http.StatusOK {
		b.t.Fatalf("%s: the status is %d", what, status)
	}
}

// try opens a path, and returns the status.
func (b *tab) try(path string) int {
	b.t.Helper()
	return b.load("open "+path, chromedp.Navigate(server.URL+path))
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.loadWell("open "+path, chromedp.Navigate(server.URL+path))
}

// control is the first link, button or summary that shows and has this text, within an element that has all the others.
func (b *tab) control(text string, near ...string) chromedp.JSPath {
	b.t.Helper()
	found := fmt.Sprintf(`(%s)(%q, %q.split("\n"))`, findControl, text, strings.Join(near, "\n"))
	if !evaluate[bool](b, "Boolean(%s)", found) {
		b.t.Fatalf("there is no control %q near %q", text, near)
	}
	return chromedp.JSPath(found)
}

// findControl takes the control whose surroundings reach all of those words soonest.
const findControl = `(text, near) => {
	const reach = element => !element ? Infinity
		: near.every(word => element.innerText.includes(word)) ? element.innerText.length : reach(element.parentElement);
	return [...document.querySelectorAll("a[href]:not(svg a), button, summary")]
		.filter(control => control.checkVisibility() && control.innerText.trim().startsWith(text) && reach(control) < Infinity)
		.sort((a, b) => reach(a) - reach(b))[0];
}`

// follow clicks a control with the mouse, and waits for the page that it leads to.
func (b *tab) follow(text string, near ...string) {
	b.t.Helper()
	b.loadWell("follow "+text, chromedp.Click(b.control(text, near...)))
}

func (b *tab) fill(field, text string) {
	b.t.Helper()
	input := fmt.Sprintf("input[name=%q]:not([type=hidden])", field)
	// A page's autofocus comes with its first frame, which may follow the load.
	evaluate[bool](b, `new Promise(resolve => requestAnimationFrame(() => resolve(true)))`)
	evaluate[chromedp.Void](b, `(input => { input.focus(); input.select(); })(document.querySelector(%q))`, input)
	b.do(chromedp.KeyEvent(text))
}

func (b *tab) address() string {
	b.t.Helper()
	return strings.TrimPrefix(run(b, "read the address", chromedp.Location()), server.URL)
}

var spaces = regexp.MustCompile(`\s+`)

// text is what shows in the elements of a selector, a line for each.
func (b *tab) text(selector string) string {
	b.t.Helper()
	texts := evaluate[[]string](b, `[...document.querySelectorAll(%q)].map(element => element.innerText)`, selector)
	for i, text := range texts {
		texts[i] = spaces.ReplaceAllString(text, " ")
	}
	return strings.Join(texts, "\n")
}

// expect wants one element of a selector to show all of the texts.
func (b *tab) expect(selector string, texts ...string) {
	b.t.Helper()
	shown := b.text(selector)
	for line := range strings.Lines(shown) {
		if !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(line, text) }) {
			return
		}
	}
	b.t.Fatalf("no %s at %s shows %q:\n%.2000s", selector, b.address(), texts, shown)
}

// expectAbsent looks at the markup, since what is hidden has been sent all the same.
func (b *tab) expectAbsent(texts ...string) {
	b.t.Helper()
	markup := evaluate[string](b, `document.documentElement.outerHTML`)
	for _, text := range texts {
		if strings.Contains(markup, text) {
			b.t.Errorf("%s has %q", b.address(), text)
		}
	}
}

// await returns once a condition holds in this page. It fails if the page is left meanwhile.
func (b *tab) await(condition string, arguments ...any) {
	b.t.Helper()
	evaluate[bool](b, `new Promise(resolve => {
		const check = () => (`+condition+`) && resolve(true);
		new MutationObserver(check).observe(document, {subtree: true, childList: true, characterData: true, attributes: true});
		check();
	})`, arguments...)
}

func (b *tab) awaitText(text string) {
	b.t.Helper()
	b.await(`document.body.innerText.includes(%q)`, text)
}

// download clicks a control, and returns the path of the file that the browser saves.
func (b *tab) download(text string) string {
	b.t.Helper()
	dir, link := b.t.TempDir(), b.control(text)

	return run(b, "download "+text, func(ctx context.Context, _ *chromedp.Target) (string, error) {
		progress := chromedp.BrowserEvents(ctx, browser.DownloadProgress)
		_, err := chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
			Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir, EventsEnabled: new(true),
			BrowserContextID: chromedp.FromContext(ctx).BrowserContextID,
		})
		if err = errors.Join(err, chromedp.Do(ctx, chromedp.Click(link))); err != nil {
			return "", err
		}
		for event, err := range progress {
			if err != nil || event.State == browser.DownloadProgressStateCompleted && filepath.Dir(event.FilePath) == dir {
				return event.FilePath, err
			}
		}
		return "", ctx.Err()
	})
}
