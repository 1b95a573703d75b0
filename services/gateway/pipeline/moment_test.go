package pipeline

import (
	"testing"
	"time"
)

var noon = time.Date(2027, time.March, 10, 12, 0, 0, 0, time.UTC)

func TestTimesDatesAndAges(t *testing.T) {
	for text, want := range map[string]string{
		"2027-01-02T15:04:05+01:00": "2027-01-02T14:04:05Z",
		"2027-01-02T15:04:05.5Z":    "2027-01-02T15:04:05.5Z",
		"2027-01-02":                "2027-01-02T00:00:00Z",
		"90m":                       "2027-03-10T10:30:00Z",
		"3d":                        "2027-03-07T12:00:00Z",
		"1d2h30m":                   "2027-03-09T09:30:00Z",

		"": "", "d": "", "-2h": "", "2h3d": "", "1d2": "", "1.5d": "", "yesterday": "", "2027-01-02T15:04:05": "", "2027-13-01": "",
	} {
		if when, ok := TimeOf(text, noon); ok != (want != "") || ok && when.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q gave %v, %t", text, when, ok)
		}
	}
}

func FuzzAnAgeIsNeverInTheFuture(f *testing.F) {
	for _, seed := range []string{"2h", "9999d2562047h", "1d-1h", "0d"} {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, text string) {
		when, ok := TimeOf(text, noon)
		if later, _ := TimeOf(text, noon.Add(time.Hour)); ok && !later.Equal(when) && when.After(noon) {
			t.Errorf("%q gave %v", text, when)
		}
	})
}
