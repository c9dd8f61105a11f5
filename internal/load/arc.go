package load

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"net/http"
	"strings"
	"time"

	"gridgate/arc/adl"
	"gridgate/soap"
	"gridgate/translators"
)

const arcHeaders = "Accept: application/xml\r\nContent-Type: application/xml\r\n"

var arcEndings = map[string]outcome{
	"FINISHED": {ended: true}, "WIPED": {ended: true}, "FAILED": {true, "the job is FAILED"}, "KILLED": {true, "the job is KILLED"},
}

type arcSite struct {
	endpoint
	jobs   string
	create []byte
}

func openARC(t Target) (service, error) {
	to, err := endpointOf(t)
	if err != nil {
		return nil, err
	}
	base := cmp.Or(strings.TrimSuffix(strings.TrimRight(to.EscapedPath(), "/"), "/rest/1.0"), "/arex")
	s := &arcSite{endpoint: to, jobs: base + "/rest/1.0/jobs"}
	description, _ := translators.ToARC(&t.Job) // ADL can say all of a command and a queue
	s.create = s.request(http.MethodPost, s.jobs+"?action=new", arcHeaders, string(soap.Marshal(adl.Write(description))))
	return s, nil
}

func (s *arcSite) action(verb string, ids ...string) []byte {
	var body strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&body, "<job><id>%s</id></job>", html.EscapeString(id))
	}
	return s.request(http.MethodPost, s.jobs+"?action="+verb, arcHeaders, "<jobs>"+body.String()+"</jobs>")
}

func (s *arcSite) batch() int { return 100 }

func (s *arcSite) connect(ctx context.Context) (connection, error) {
	c := &arcConnection{site: s, wire: wire{to: s.endpoint}}
	return c, c.dial(ctx)
}

type arcConnection struct {
	site *arcSite
	wire
	// listed holds the jobs that had ended when the site's list was last read.
	listed   map[string]outcome
	nextList time.Time
}

type arcJob struct {
	ID     string `xml:"id"`
	Status int    `xml:"status-code"`
	Reason string `xml:"reason"`
	State  string `xml:"state"`
}

func (j arcJob) refusal() error {
	err := fmt.Errorf("%s (%d)", j.Reason, j.Status)
	if j.Status == http.StatusServiceUnavailable {
		return busy{err, usualWait}
	}
	return err
}

func arcJobsIn(r reply) ([]arcJob, error) {
	var list struct {
		XMLName xml.Name `xml:"jobs"`
		Jobs    []arcJob `xml:"job"`
	}
	if r.StatusCode >= http.StatusMultipleChoices || xml.Unmarshal(r.body, &list) != nil {
		return nil, r.unexpected()
	}
	return list.Jobs, nil
}

func (c *arcConnection) call(request []byte) ([]arcJob, error) {
	r, err := c.exchange(request)
	if err != nil {
		return nil, err
	}
	return arcJobsIn(r)
}

// send returns a reply that gives its one job the status code.
func (c *arcConnection) send(request []byte, code string) (reply, error) {
	r, err := c.exchange(request)
	if err != nil || r.StatusCode < http.StatusMultipleChoices && r.has(code) {
		return r, err
	}
	jobs, err := arcJobsIn(r)
	if err != nil || len(jobs) != 1 {
		return r, r.unexpected()
	}
	return r, jobs[0].refusal()
}

func (c *arcConnection) submit() (string, error) {
	r, err := c.send(c.site.create, "status-code>201<")
	return string(r.body), err
}

func (c *arcConnection) nameIn(receipt string) (string, error) {
	_, rest, _ := strings.Cut(receipt, "<id>")
	id, _, found := strings.Cut(rest, "</id>")
	if !found {
		return "", errors.New("the site's reply names no job")
	}
	return html.UnescapeString(id), nil
}

func (c *arcConnection) query(id string) []byte { return c.site.action("status", id) }

func (c *arcConnection) ask(query []byte) error {
	_, err := c.send(query, "status-code>200<")
	return err
}

// readList is for A-REX, whose answer to action=status can be a minute old. A list is long, so it gets
// at most a twentieth of the time.
func (c *arcConnection) readList() error {
	began := time.Now()
	if began.Before(c.nextList) {
		return nil
	}
	jobs, err := c.call(c.site.request(http.MethodGet, c.site.jobs+"?state=FINISHED,FAILED,KILLED,WIPED", arcHeaders, ""))
	c.listed, c.nextList = map[string]outcome{}, began.Add(20*time.Since(began))
	for _, j := range jobs {
		c.listed[j.ID] = arcEndings[j.State]
	}
	return err
}

func (c *arcConnection) outcomes(ids []string) ([]outcome, error) {
	jobs, err := c.call(c.site.action("status", ids...))
	if err != nil {
		return nil, err
	}
	if len(jobs) != len(ids) {
		return nil, fmt.Errorf("the site answers for %d jobs, and %d were named", len(jobs), len(ids))
	}
	outcomes := make([]outcome, len(ids))
	for i, j := range jobs {
		if j.Status == http.StatusNotFound {
			outcomes[i] = outcome{true, j.refusal().Error()}
			continue
		}
		outcomes[i] = cmp.Or(arcEndings[j.State], c.listed[j.ID])
	}
	if !outcomes[0].ended {
		err = c.readList()
	}
	return outcomes, err
}

func (c *arcConnection) cancel(ids []string) error {
	_, err := c.call(c.site.action("kill", ids...))
	return err
}

func (c *arcConnection) clean(ids []string) error {
	jobs, err := c.call(c.site.action("clean", ids...))
	for _, j := range jobs {
		if j.Status != http.StatusAccepted && j.Status != http.StatusNotFound {
			return j.refusal()
		}
	}
	return err
}
