// Package console uses the web console in headless Chromium, as a person would: by what is written on the page. The
// history that it looks at is that of `decklog demo`. Any error in the browser's console fails the test that caused it.
package console
