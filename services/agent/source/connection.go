package source

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// connection is the traffic of one listing or one fetch, by one goroutine. It shares no socket and no setting with
// any other.
type connection struct {
	*remote

	authorization string     // the value of that header
	trusted       []*url.URL // the servers that get it, and the client certificate
	transports    map[string]*http.Transport
	secrets       []string
}

// connect does some work against the repository, within a time limit.
func (r *remote) connect(ctx context.Context, limit time.Duration, work func(context.Context, *connection) error) error {
	r.ending.Lock()

	if err := r.life.Err(); err != nil {
		r.ending.Unlock()

		return err
	}

	r.working.Add(1)
	r.ending.Unlock()

	defer r.working.Done()

	late := fmt.Errorf("not finished after %s: %w", limit, context.DeadlineExceeded)

	ctx, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()

	c := &connection{remote: r, trusted: []*url.URL{r.url}, transports: map[string]*http.Transport{}}
	c.authorize(r.Repository.Username, r.Repository.Password, r.Repository.BearerToken)

	err := work(ctx, c)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}

	for _, transport := range c.transports {
		transport.CloseIdleConnections()
	}

	return c.censor(err)
}

func (c *connection) authorize(username, password, token string) {
	basic := base64.StdEncoding.EncodeToString([]byte(username + ":" + password))

	switch {
	case token != "":
		c.authorization = "Bearer " + token
	case username+password != "":
		c.authorization = "Basic " + basic
	}

	c.secrets = append(c.secrets, basic, password, token)
	if password == "" && c.url.Scheme != "ssh" {
		c.secrets = append(c.secrets, username) // it is a token
	}
}

func (c *connection) trusts(u *url.URL) bool {
	for _, own := range c.trusted {
		if mayFollow(own, u) {
			return true
		}
	}

	return false
}

// RoundTrip decides about credentials for each request anew, so that a redirect cannot take them along.
func (c *connection) RoundTrip(request *http.Request) (*http.Response, error) {
	own := c.trusts(request.URL)
	if own && c.authorization != "" {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", c.authorization)
	}

	server := request.URL.Scheme + "://" + hostAndPort(request.URL)

	if c.transports[server] == nil {
		transport, err := c.newTransport(request.Context(), request.URL, own)
		if err != nil {
			return nil, err
		}

		c.transports[server] = transport
	}

	return c.transports[server].RoundTrip(request)
}

func (c *connection) newTransport(ctx context.Context, server *url.URL, own bool) (*http.Transport, error) {
	proxy, err := c.proxyFor(ctx, server)
	if err != nil {
		return nil, err
	}

	settings := &c.Repository
	config := &tls.Config{InsecureSkipVerify: settings.Insecure} //nolint:gosec // the repository's owner asked for it

	authorities := c.Authorities[server.Hostname()]
	if proxy != nil {
		authorities += "\n" + c.Authorities[proxy.Hostname()]
	}

	if authorities != "" {
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			return nil, err
		}

		config.RootCAs.AppendCertsFromPEM([]byte(authorities))
	}

	if own && settings.TLSClientCertData+settings.TLSClientCertKey != "" {
		pair, err := tls.X509KeyPair([]byte(settings.TLSClientCertData), []byte(settings.TLSClientCertKey))
		if err != nil {
			return nil, errors.New("tlsClientCertData and tlsClientCertKey are not a certificate and its key in PEM")
		}

		config.Certificates = []tls.Certificate{pair}
	}

	return &http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: c.network.DialContext, TLSClientConfig: config,
		TLSHandshakeTimeout: 20 * time.Second, MaxResponseHeaderBytes: 1 << 20,
	}, nil
}

// proxyFor returns the proxy that leads to a server, or nil.
func (c *connection) proxyFor(ctx context.Context, server *url.URL) (*url.URL, error) {
	config := c.network.proxies

	if own := c.Repository.Proxy; own != "" {
		// httpproxy would pass over a malformed one, and connect directly.
		if parsed, err := url.Parse(own); err != nil || parsed.Host == "" {
			return nil, errors.New("the proxy is not a URL such as http://HOST:PORT")
		}

		config = httpproxy.Config{HTTPProxy: own, HTTPSProxy: own, NoProxy: c.Repository.NoProxy}
	}

	proxy, err := config.ProxyFunc()(server)
	if err != nil || proxy == nil {
		return nil, err
	}

	password, _ := proxy.User.Password()
	c.secrets = append(c.secrets, password)

	// The proxy does the dialling, and may know names that we do not. What we can tell about the server, we check.
	if _, err := c.network.Addresses(ctx, server.Hostname()); errors.Is(err, ErrForbiddenAddress) {
		return nil, err
	}

	return proxy, nil
}

func (c *connection) client() *http.Client {
	return &http.Client{Transport: c, CheckRedirect: func(next *http.Request, before []*http.Request) error {
		if len(before) >= 10 {
			return errors.New("too many redirects")
		}

		if before[len(before)-1].URL.Scheme == "https" && next.URL.Scheme != "https" {
			return errors.New("a redirect from HTTPS to plain HTTP is not followed")
		}

		// A registry's token is set above RoundTrip, and net/http would pass it to other ports and to subdomains.
		if !mayFollow(before[0].URL, next.URL) {
			next.Header.Del("Authorization")
		}

		next.Header.Del("Referer")

		return nil
	}}
}

// statusError is a refusal. It leaves out the body, which is another server's page if the URL is not a repository's.
type statusError struct {
	code int
	url  *url.URL
}

func (e statusError) Error() string {
	shown := url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path}
	text := fmt.Sprintf("%s answered %d %s", &shown, e.code, http.StatusText(e.code))

	if e.Is(ErrDenied) {
		return fmt.Sprintf("%v: %s; check the repository's credentials", ErrDenied, text)
	}

	return text
}

func (e statusError) Is(target error) bool {
	return target == ErrDenied && (e.code == http.StatusUnauthorized || e.code == http.StatusForbidden)
}

// send returns a successful response, whose body fails past a limit.
func (c *connection) send(
	ctx context.Context, method string, to *url.URL, header http.Header, body io.Reader, limit int64,
) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), body)
	if err != nil {
		return nil, err
	}

	maps.Copy(request.Header, header)
	request.Header.Set("User-Agent", cmp.Or(header.Get("User-Agent"), "decklog"))

	response, err := c.client().Do(request)
	if err != nil {
		return nil, err
	}

	if response.StatusCode/100 != 2 {
		response.Body.Close()

		return nil, statusError{response.StatusCode, response.Request.URL}
	}

	response.Body = struct {
		io.Reader
		io.Closer
	}{limited(response.Body, "the reply", limit), response.Body}

	return response, nil
}

// limited is an io.LimitReader that fails at its limit, where that would pass for the end.
func limited(r io.Reader, what string, limit int64) io.Reader {
	return &limitedReader{io.LimitedReader{R: r, N: limit + 1}, tooLarge(what, limit)}
}

type limitedReader struct {
	rest     io.LimitedReader
	exceeded error
}

func (l *limitedReader) Read(p []byte) (int, error) {
	n, err := l.rest.Read(p)
	if l.rest.N == 0 {
		return 0, l.exceeded
	}

	return n, err
}
