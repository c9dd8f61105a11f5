package reserving_test

import (
	"bytes"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/beevik/etree"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

func TestZeepDrivesTheThreeServicesFromOurWSDL(t *testing.T) {
	python := testenv.Python(t, "zeep", "python3-zeep")
	s := start(t)
	result := s.Run(nil, python, testenv.Must(filepath.Abs("testdata/services.py")), s.URL, s.CA.CertFile, s.Alice.ProxyFile, s.Bob.ProxyFile, stamp(tomorrow(0)))
	if result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	report := decode[struct {
		Seen   map[string]json.RawMessage
		Faults map[string]string
	}](s, result.Stdout)
	const booking = `{"from": 0.0, "to": 1.0, "slots": {"east": 10.0, "west": 2.0}, "links": {"wire": 1000000000}}`
	for step, want := range map[string]string{
		"created":  `["Created", null]`,
		"aborted":  `["Prepared", "Aborted", "Created"]`,
		"prepared": `["Prepared", "reserve", ` + booking + `, null]`,
		"phases":   `["Prepared", "Committed"]`,
		"reserved": `["Reserved", ` + booking + `]`,
		"available": `{"east": [10, [], [[0.0, 0], [1.0, 10]]], "west": [22, [], [[0.0, 20], [1.0, 22]]], ` +
			`"wire": [2000000000, ["east", "west"], [[0.0, 1000000000], [1.0, 2000000000]]]}`,
		"no room":           `["Aborted", "no-room", 1.0]`,
		"renewed":           `true`,
		"before the commit": `"Activated"`,
		"changes":           `["Created", "Reserved", "Activated", "Released"]`,
	} {
		if got := string(report.Seen[step]); got != want {
			t.Errorf("%s: got %s, want %s", step, got, want)
		}
	}
	for step, words := range map[string][2]string{
		"past":                {"BaseFault invalid", "is in the past"},
		"short":               {"BaseFault invalid", "too short for a duration of 2h"},
		"link":                {"BaseFault invalid", "there is no link named cable"},
		"slots":               {"BaseFault unsupported", "east has 10 slots"},
		"speed":               {"BaseFault unsupported", "IndividualCPUSpeed"},
		"no room":             {"BaseFault wrong-state", "the earliest start that fits is " + stamp(tomorrow(1))},
		"other's reservation": {"ResourceUnknownFault", "you have no reservation"},
		"other's command":     {"ResourceUnknownFault", "you have no reservation"},
		"unsubscribed":        {"ResourceUnknownFault", "there is no subscription"},
	} {
		if got := report.Faults[step]; !strings.HasPrefix(got, words[0]) || !strings.Contains(got, words[1]) {
			t.Errorf("%s: got %q, want %q", step, got, words)
		}
	}
}

var rsv = soap.Namespace{Prefix: "rsv", URI: "urn:gridgate:reservation:1"}

func (s site) send(to wsrf.Reference, body *etree.Element) *soap.Message {
	s.t.Helper()
	response, err := s.Client(s.user).Post(to.Address, "text/xml", bytes.NewReader(wsrf.Standard.Message(to, "urn:test", body).Marshal()))
	testenv.Check(s.t, err)
	defer response.Body.Close()
	reply, unreadable := soap.Read(response.Body, "text/xml", soap.Limits{})
	if unreadable != nil {
		s.t.Fatalf("the reply is %s: %v", response.Status, unreadable)
	}
	return reply
}

// call is for an operation that returns a reference.
func (s site) call(to wsrf.Reference, body *etree.Element) wsrf.Reference {
	s.t.Helper()
	reply := s.send(to, body)
	if fault := reply.Fault(); fault != nil {
		s.t.Fatalf("%s failed: %v", body.Tag, fault)
	}
	return wsrf.ReadReference(reply.Body.FindElement("*"))
}

func subscription(address string, topic string) *etree.Element {
	return wsrf.Subscription{Generation: wsrf.Standard, Consumer: wsrf.Reference{Address: address}, Topic: rsv.Name(topic)}.Element()
}

// consumer refuses what it is told until it is open.
type consumer struct {
	url  string
	open atomic.Bool
	told chan *etree.Element
}

func listen(t *testing.T) *consumer {
	c := &consumer{told: make(chan *etree.Element, 10)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if message, fault := soap.Read(r.Body, "text/xml", soap.Limits{}); fault == nil && c.open.Load() {
			c.told <- message.Body.FindElement(".//Message/*")
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *consumer) next(t *testing.T) *etree.Element {
	t.Helper()
	select {
	case status := <-c.told:
		return status
	case <-time.After(rig.Patience):
		t.Fatal("no notification came")
		return nil
	}
}

func TestNotificationsOutlastACrashAndHoldNobodyUp(t *testing.T) {
	s := start(t)
	away := listen(t)
	mute := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer mute.Close()
	id := s.do("reserve URL --duration 1h --slots 1 --start " + stamp(tomorrow(0)))
	booked := wsrf.Reference{Address: s.URL + "/wsrf/services/ReservationService", Parameters: []*etree.Element{rsv.NewText("ResourceID", id)}}
	if fault := s.as(s.Admin).send(booked, subscription(away.url, "ReservationStatus")).Fault(); fault == nil || !strings.Contains(fault.Reason, "only its owner") {
		t.Errorf("an admin's subscription gave %v", fault)
	}
	s.call(booked, subscription(away.url, "ReservationStatus"))
	s.call(booked, subscription("http://"+mute.Addr().String(), "ReservationStatus"))
	s.do("reservation release URL", id)
	s.Kill()
	away.open.Store(true)
	s.Restart()
	for _, want := range []string{"Reserved", "Released"} {
		testenv.WantEqual(t, rsv.Text(away.next(t), "State"), want)
	}
}

func TestAPreparedCommandExpiresByItself(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Reservations.CommitWithin = config.Duration(time.Second) })
	listener := listen(t)
	listener.open.Store(true)
	created := s.call(wsrf.Reference{Address: s.URL + "/wsrf/services/ReservationFactoryService"}, rsv.New("create"))
	command := s.call(created, testenv.Must(soap.Parse([]byte(`<reserve xmlns="`+rsv.URI+`"><Window><Duration>PT1H</Duration></Window>
		<Link><Name>wire</Name><Bandwidth>2Gbit</Bandwidth></Link></reserve>`), soap.Limits{})))
	s.call(command, subscription(listener.url, "ReservationCommandStatus"))
	status := listener.next(t)
	for rsv.Text(status, "State") != "Aborted" {
		status = listener.next(t)
	}
	testenv.WantEqual(t, rsv.Text(status, "Reason"), "it was not committed in time")
	s.reserve("--duration 1h --link wire=2Gbit --end-by +70m")
}
