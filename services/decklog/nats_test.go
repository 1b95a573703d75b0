package main

import (
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

// guardedNATS starts a server with more lines in its configuration, and returns its address.
func guardedNATS(t *testing.T, settings string) string {
	t.Helper()
	const common = "listen: \"127.0.0.1:-1\"\nmax_payload: 8MB\njetstream {store_dir: %q, max_mem: 512MB}\n"
	options, err := server.ProcessConfigFile(saved(t, fmt.Sprintf(common, t.TempDir())+settings))
	check(t, err)
	options.NoSigs = true
	broker, err := server.NewServer(options)
	check(t, err)
	broker.Start()
	t.Cleanup(broker.WaitForShutdown)
	t.Cleanup(broker.Shutdown)
	if !broker.ReadyForConnections(patience) {
		t.Fatal("NATS did not start")
	}
	return broker.Addr().String()
}

// natsIdentity is an operator, an account or a user.
type natsIdentity struct {
	pair         nkeys.KeyPair
	public, seed string
}

func newNATSIdentity(t *testing.T, kind nkeys.PrefixByte) natsIdentity {
	t.Helper()
	pair, err := nkeys.CreatePair(kind)
	check(t, err)
	public, publicErr := pair.PublicKey()
	seed, seedErr := pair.Seed()
	check(t, errors.Join(publicErr, seedErr))
	return natsIdentity{pair, public, string(seed)}
}

func (i natsIdentity) sign(t *testing.T, claims jwt.Claims) string {
	t.Helper()
	token, err := claims.Encode(i.pair)
	check(t, err)
	return token
}

// credentials returns the file that an account gives to a user.
func (i natsIdentity) credentials(t *testing.T, user natsIdentity) string {
	t.Helper()
	content, err := jwt.FormatUserConfig(i.sign(t, jwt.NewUserClaims(user.public)), []byte(user.seed))
	check(t, err)
	return saved(t, string(content))
}

// operatorSettings makes a server trust the users of one account.
func operatorSettings(t *testing.T, account natsIdentity) string {
	t.Helper()
	operator, system := newNATSIdentity(t, nkeys.PrefixByteOperator), newNATSIdentity(t, nkeys.PrefixByteAccount)
	claims := jwt.NewAccountClaims(account.public)
	claims.Limits.MemoryStorage = jwt.NoLimit
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload {%[2]s: %q, %s: %q}",
		operator.sign(t, jwt.NewOperatorClaims(operator.public)),
		system.public, operator.sign(t, jwt.NewAccountClaims(system.public)), account.public, operator.sign(t, claims))
}

// expectDiscretion stops a process, and checks what it has printed.
func (p *process) expectDiscretion(secrets ...string) {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	p.wait()
	for _, secret := range append(secrets, "hunter", "PRIVATE KEY") {
		if strings.Contains(p.stdout.String()+p.stderr.String(), secret) {
			p.t.Errorf("%q was printed", secret)
		}
	}
}

func TestNATSIsGivenWhatItDemands(t *testing.T) {
	t.Parallel()
	site := newInstallation(t, "DECKLOG_DATABASE_URL="+localtest.Database(t))
	site.run(t, "init")
	authority := newIssuer(t)
	serving, client := authority.issue(t, "nats", "127.0.0.1"), authority.issue(t, "decklog", "decklog.example")
	user, stranger := newNATSIdentity(t, nkeys.PrefixByteUser), newNATSIdentity(t, nkeys.PrefixByteUser)
	account, foreign := newNATSIdentity(t, nkeys.PrefixByteAccount), newNATSIdentity(t, nkeys.PrefixByteAccount)

	mutual := guardedNATS(t, fmt.Sprintf(`tls {cert_file: "%s/tls.crt", key_file: "%[1]s/tls.key", ca_file: %q, verify: true}`,
		serving, authority.file))
	password := guardedNATS(t, `authorization {user: decklog, password: "hunter/2"}`)
	token := guardedNATS(t, `authorization {token: hunter2}`)
	nkey := guardedNATS(t, `authorization {users: [{nkey: `+user.public+`}]}`)
	operated := guardedNATS(t, operatorSettings(t, account))
	trusting := " --nats-ca-file " + authority.file
	certified := " --nats-cert-file " + client + "/tls.crt --nats-key-file " + client + "/tls.key"

	const violation = "(?i)authorization violation"
	for flags, refusal := range map[string]string{
		"tls://" + mutual + trusting + certified: "",
		"tls://" + mutual + certified:            "unknown authority",
		"tls://" + mutual + trusting:             "certificate required|tls error",
		"tls://decklog:hunter%2F2@" + password:   "does not offer",
		"nats://decklog:hunter%2F2@" + password:  "",
		"nats://decklog:hunter3@" + password:     violation,
		"nats://hunter2@" + token:                "",
		"nats://hunter3@" + token:                violation,

		nkey + " --nats-nkey-file " + saved(t, user.seed):     "",
		nkey + " --nats-nkey-file " + saved(t, stranger.seed): violation,

		operated + " --nats-credentials-file " + account.credentials(t, user): "",
		operated + " --nats-credentials-file " + foreign.credentials(t, user): violation,
	} {
		p := site.start(t, strings.Fields("projector --health-listen 127.0.0.1:0 --nats-url "+flags)...)
		if refusal == "" {
			awaitReady(t, "http://"+p.await(`for=health address=(\S+)\n`))
		} else {
			p.await("cannot connect to NATS.*(" + refusal + ")")
		}
		p.expectDiscretion(user.seed, stranger.seed)
	}
}

func TestBadNATSFlagsAreRefusedAtOnce(t *testing.T) {
	t.Parallel()
	site := newInstallation(t)
	for flags, complaint := range map[string]string{
		"--nats-ca-file ca.crt":                                                 "need --nats-url",
		"--nats-url nats://hunter/2@127.0.0.1":                                  "percent-encoded",
		"--nats-url 127.0.0.1 --nats-cert-file tls.crt":                         "go together",
		"--nats-url 127.0.0.1 --nats-credentials-file absent":                   "no such file",
		"--nats-url 127.0.0.1 --nats-nkey-file " + saved(t, "SUhunter2"):        "--nats-nkey-file",
		"--nats-url 127.0.0.1 --nats-nkey-file a --nats-credentials-file other": "already holds a seed",
	} {
		site.refuse(t, complaint, strings.Fields("up "+flags)...).expectDiscretion()
	}
}
