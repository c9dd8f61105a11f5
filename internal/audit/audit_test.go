package audit_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/testenv"
)

// onlyLine is what act leaves in a new log.
func onlyLine(t *testing.T, act func(*audit.Log)) (line audit.Line) {
	t.Helper()
	log, file := &audit.Log{}, filepath.Join(t.TempDir(), "audit.log")
	testenv.Check(t, log.Open(file))
	defer log.Close()
	act(log)
	text := testenv.Must(os.ReadFile(file))
	testenv.WantEqual(t, strings.Count(string(text), "\n"), 1)
	testenv.Check(t, json.Unmarshal(text, &line))
	return line
}

func TestAReasonStaysOneLineAndLosesItsSecrets(t *testing.T) {
	for reason, want := range map[string]string{
		"a\n{\"who\":\"b\"}":                   "a\n{\"who\":\"b\"}",
		"no ftp://carol:sesame@host/file here": "no ftp://REDACTED@host/file here",
		`no "ftp://carol:sesa`:                 `no "ftp://carol:REDACTED`,
		"no https://host:8443/a?pass=sesame":   "no https://host:8443/a?REDACTED",
		"bad eyJhbGciOi.eyJzdWIi.c2ln":         "bad REDACTED",
		"bad -----BEGIN KEY-----\nsesame":      "bad REDACTED",
		strings.Repeat("x", 5000):              strings.Repeat("x", 1024),
	} {
		testenv.WantEqual(t, want, onlyLine(t, func(log *audit.Log) {
			_, trail := log.Begin(t.Context(), "bes", "")
			trail.Refuse(audit.Event{}, &job.Error{Code: job.Invalid, Message: reason})
		}).Reason)
	}
}

func TestAnEndpointCannotRefuseUnseen(t *testing.T) {
	line := onlyLine(t, func(log *audit.Log) {
		for _, status := range []int{http.StatusOK, http.StatusRequestedRangeNotSatisfiable, http.StatusTooManyRequests} {
			handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "too many", status) })
			log.Serve("https", handler, httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/new?pass=sesame", nil))
		}
	})
	testenv.WantEqual(t, []string{line.Request, line.Outcome, string(line.Code), line.Reason}, []string{"GET /new", audit.Refused, string(job.OverLimit), "too many"})
}

func TestAFullDiskIsReportedOnceWithWhatItCost(t *testing.T) {
	var said strings.Builder
	log := &audit.Log{Errors: slog.New(slog.NewTextHandler(&said, nil))}
	defer log.Close()
	for _, file := range []string{"/dev/full", "/dev/full", filepath.Join(t.TempDir(), "audit.log")} {
		testenv.Check(t, log.Open(file))
		_, trail := log.Begin(t.Context(), "bes", "")
		trail.Did(audit.Event{Action: "submit"})
	}
	if strings.Count(said.String(), "cannot be written") != 1 || !strings.Contains(said.String(), "lines_lost=2") {
		t.Errorf("the gateway's log says:\n%s", &said)
	}
}
