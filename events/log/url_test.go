package log

import (
	"strings"
	"testing"
)

// Nothing here connects.
func TestAnotherMachineIsVerifiedUnlessTheURLSaysOtherwise(t *testing.T) {
	t.Setenv("PGSSLMODE", "")

	for url, want := range map[string]bool{
		"postgres://u:p@db.example/d":                    true,
		"postgres://u:p@192.0.2.7/d?pool_max_conns=2":    true,
		"postgres://u:p@db.example/d?":                   true,
		"postgres://u:p@localhost,db.example/d":          true,
		"host=db.example user=u":                         true,
		"postgres://u:p@db.example/d?sslmode=disable":    false,
		"postgres://u:p@db.example/d?sslmode=require":    false,
		"postgres://u:p@localhost/d":                     false,
		"postgres://u:p@[::1]/d":                         false,
		"postgres://u@/d?host=/var/run/postgresql":       false,
		"postgres://u:p@127.0.0.1/d?sslmode=verify-full": true,
	} {
		config, err := parseURL(url)
		if err != nil {
			t.Fatalf("%s: %v", url, err)
		}

		verified := config.ConnConfig.TLSConfig != nil && !config.ConnConfig.TLSConfig.InsecureSkipVerify
		for _, fallback := range config.ConnConfig.Fallbacks {
			verified = verified && fallback.TLSConfig != nil && !fallback.TLSConfig.InsecureSkipVerify
		}

		if verified != want {
			t.Errorf("%s: verified = %t, want %t", url, verified, want)
		}
	}
}

func TestABadURLIsExplainedWithoutItsPassword(t *testing.T) {
	for url, want := range map[string]string{
		"postgres://u:hunter2@localhost/d?sslmode=verify-full&sslrootcert=/absent.crt": "/absent.crt: no such file",
		"postgres://u:hunter2@localhost/d?sslmode=strict":                              "sslmode is invalid",
		"postgres://u:hunter2@localhost/d?sslmode=require&sslcert=/dev/null":           "sslkey",
		"postgres://u:12/hunter2@localhost/d":                                          "malformed",
		"postgres://u:hunter2@localhost:port/d":                                        "malformed",
	} {
		_, err := parseURL(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}

// A setting could name a file to read, so none is given.
func FuzzAnotherMachineIsVerifiedByDefault(f *testing.F) {
	f.Setenv("PGSSLMODE", "")
	f.Add("p", "d")
	f.Add("p%3F", "d?")
	f.Add("sslmode", "d#")

	f.Fuzz(func(t *testing.T, password, rest string) {
		if strings.Contains(password+rest, "=") {
			return
		}

		url := "postgres://u:" + password + "@db.example/" + rest

		config, err := parseURL(url)
		if err != nil || !isRemote(&config.ConnConfig.Config) {
			return
		}

		if settings := config.ConnConfig.TLSConfig; settings == nil || settings.InsecureSkipVerify {
			t.Errorf("%s is not verified", url)
		}
	})
}
