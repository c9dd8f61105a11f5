package protocol_test

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gridgate/gram/protocol"
)

func reader(text string) *bufio.Reader { return bufio.NewReader(strings.NewReader(text)) }

func codeOf(err error) protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Error](err); ok {
		return refusal.Code
	}
	return protocol.OK
}

// writes records each Write apart.
type writes []string

func (w *writes) Write(p []byte) (int, error) {
	*w = append(*w, string(p))
	return len(p), nil
}

func TestEachMessageIsOneWriteWithGlobussHeaders(t *testing.T) {
	var got writes
	err := errors.Join(
		protocol.Request{Target: "/1/", Body: protocol.Query{Verb: protocol.QueryStatus}.Encode()}.Write(&got, "h"),
		protocol.WriteReply(&got, protocol.JobReply{Contact: "https://h:1/1/"}.Encode()))
	want := writes{
		"POST /1/ HTTP/1.1\r\nHost: h\r\nContent-Type: application/x-globus-gram\r\nContent-Length: 32\r\n\r\n" +
			"protocol-version: 2\r\n\"status\"\r\n\x00",
		"HTTP/1.1 200 OK\r\nContent-Type: application/x-globus-gram\r\nContent-Length: 66\r\n\r\n" +
			"protocol-version: 2\r\nstatus: 0\r\njob-manager-url: https://h:1/1/\r\n\x00",
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("%v (-want +got)\n%s", err, diff)
	}
}

func TestReadRequest(t *testing.T) {
	got, err := protocol.ReadRequest(reader("POST ping/jobmanager HTTP/1.1\r\ncontent-length: 2\r\n\r\nabc"), 2)
	if err != nil || got.Target != "ping/jobmanager" || string(got.Body) != "ab" {
		t.Errorf("got %+v, %v", got, err)
	}
	const start = "POST / HTTP/1.1\r\n"
	for text, says := range map[string]string{
		"GET / HTTP/1.1\r\n\r\n":                "does not start a GRAM request",
		start + "Content-Length: -1\r\n\r\n":    "not a Content-Length",
		start + "Content-Length: 11\r\n\r\n":    "the limit is 10",
		start + "Content-Length: 9\r\n\r\nabc":  "after 3 of its 9 bytes",
		start + strings.Repeat("a: b\r\n", 100): "more than 64 headers",
		start + strings.Repeat("a", 10000):      "buffer full",
	} {
		if _, err := protocol.ReadRequest(reader(text), 10); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.60q gave %v; want %q", text, err, says)
		}
	}
}

func TestHTTPErrorsBecomeCodes(t *testing.T) {
	for line, want := range map[string]protocol.Code{
		"HTTP/1.1 200 OK": 0, "HTTP/1.1 400 Bad": 10, "HTTP/1.1 403 Forbidden": 7, "HTTP/1.1 404 Not Found": 93,
		"HTTP/1.1 500 Oops": 47, "HTTP/1.1 302 Found": 89, "220 ready": 89,
	} {
		if _, err := protocol.ReadReply(reader(line + "\r\n\r\n")); codeOf(err) != want {
			t.Errorf("%s gave %v; want code %d", line, err, want)
		}
	}
}

func TestJobRequestKeepsAnyRSL(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a: \r\n\"\\é"))).Draw(t, "rsl")
		want := protocol.JobRequest{RSL: text, Callback: "https://h:1/", Mask: protocol.AllStates}
		if got, err := protocol.ParseJobRequest(want.Encode()); got != want || err != nil {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestParseJobRequest(t *testing.T) {
	const version = "protocol-version: 2\r\n"
	for body, want := range map[string]protocol.Code{
		version + "job-state-mask: 0\r\ncallback-url: \"\"\r\nrsl: \"a\"\r\n\x00":             protocol.OK,
		version + "job-state-mask: \"8\"\r\ncallback-url: u\r\nnew: 1\r\nrsl: a\r\n\r\n":      protocol.OK,
		"protocol-version: 1\r\nrsl: a\r\n":                                                   protocol.VersionMismatch,
		version:                                                                               protocol.MissingField,
		version + "rsl: \"a\\\"":                                                              protocol.BadHTTP,
		version + "nonsense\r\nrsl: a\r\n":                                                    protocol.BadHTTP,
		version + "job-state-mask: all\r\ncallback-url: u\r\nrsl: a\r\n":                      protocol.BadHTTP,
		version + strings.Repeat("a: b\r\n", 300) + "job-state-mask: 0\r\nrsl: a\r\n\r\n\r\n": protocol.BadHTTP,
	} {
		if got, err := protocol.ParseJobRequest([]byte(body)); codeOf(err) != want || err == nil && got.RSL != "a" {
			t.Errorf("%.80q gave %+v, %v; want code %d", body, got, err, want)
		}
	}
}

func TestQueryReplies(t *testing.T) {
	for _, want := range []protocol.QueryReply{
		{Status: protocol.Status{State: protocol.Done, ExitCode: new(0)}},
		{Status: protocol.Status{State: protocol.Failed, Failure: protocol.NoExecutable, Reason: "no \"x\"\r\nstatus: 8"}},
		{Refusal: protocol.Errorf(protocol.UnknownJob, "gone")},
	} {
		if got, err := protocol.ParseQueryReply(want.Encode()); err != nil || !cmp.Equal(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
	long := protocol.QueryReply{Refusal: protocol.Errorf(protocol.Denied, "%s", strings.Repeat(`"`, 1<<20))}
	if size := len(long.Encode()); size > 16000 {
		t.Errorf("a reply of %d bytes does not fit one TLS record", size)
	}
}

func TestContacts(t *testing.T) {
	gatekeeper, url := protocol.ParseGatekeeper, protocol.ParseURL
	for _, c := range []struct {
		parse func(string) (protocol.Contact, error)
		text  string
		want  protocol.Contact
	}{
		{gatekeeper, "h", protocol.Contact{Host: "h", Port: "2119", Path: "/jobmanager", ServerHost: "h"}},
		{gatekeeper, "[::1]:9/jobmanager-a", protocol.Contact{Host: "::1", Port: "9", Path: "/jobmanager-a", ServerHost: "::1"}},
		{gatekeeper, "h::/CN=a b", protocol.Contact{Host: "h", Port: "2119", Path: "/jobmanager", ServerDN: "/CN=a b"}},
		{gatekeeper, "h/s:/CN=a", protocol.Contact{Host: "h", Port: "2119", Path: "/s", ServerDN: "/CN=a"}},
		{gatekeeper, "h:99999", protocol.Contact{}},
		{gatekeeper, "", protocol.Contact{}},
		{url, "https://h:9/1/2/", protocol.Contact{Host: "h", Port: "9", Path: "/1/2/"}},
		{url, protocol.JobContact("h:9", "id", "name"), protocol.Contact{Host: "h", Port: "9", Path: "/id/", ServerHost: "name"}},
		{url, "http://h:9/", protocol.Contact{}},
		{url, "https://h:9/a\r\nb", protocol.Contact{}},
	} {
		if got, err := c.parse(c.text); got != c.want || (err != nil) != (c.want == protocol.Contact{}) {
			t.Errorf("%q gave %+v, %v; want %+v", c.text, got, err, c.want)
		}
	}
}
