package codec

import (
	"bytes"
	"testing"
	"time"

	"gridgate/internal/testenv"
)

type record struct {
	Arguments   []string          `json:"arguments,omitempty"`
	Environment map[string]string `json:"environment,omitempty"`
	ExitCode    *int              `json:"exit_code,omitempty"`
	Started     time.Time         `json:"started"`
	Ended       time.Time         `json:"ended"`
	Password    string            `json:"-"`
}

func TestValuesComeBackExactly(t *testing.T) {
	want := &record{
		Arguments:   append([]string{"", "caf\xe9", "a\x00b"}, make([]string, 200_000)...),
		Environment: map[string]string{"\xff": "\xfe"},
		ExitCode:    new(0),
		Started:     time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600)),
	}
	got := testenv.Must(Read[record](bytes.NewReader(Encode(want))))
	if len(got.Arguments) != len(want.Arguments) {
		t.Fatalf("got %d arguments, want %d", len(got.Arguments), len(want.Arguments))
	}
	got.Arguments, want.Arguments = got.Arguments[:3], want.Arguments[:3]
	testenv.WantEqual(t, got, want)
}

func TestAFieldHiddenFromJSONIsNotStored(t *testing.T) {
	if encoded := Encode(&record{Password: "hunter2"}); bytes.Contains(encoded, []byte("hunter2")) {
		t.Errorf("the password is in %q", encoded)
	}
}

func TestUnknownFieldsArePassedOver(t *testing.T) {
	later := map[string][]string{"arguments": {"a"}, "added_later": {"b"}}
	testenv.WantEqual(t, testenv.Must(Decode[record](Encode(&later))), &record{Arguments: []string{"a"}})
}

func TestAValueCutShortIsAnError(t *testing.T) {
	whole := Encode(&record{Arguments: []string{"a", "b"}})
	for length := range whole {
		if _, err := Decode[record](whole[:length]); err == nil {
			t.Errorf("%d bytes of %d were decoded", length, len(whole))
		}
	}
}
