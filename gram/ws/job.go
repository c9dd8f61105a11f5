package ws

import (
	"context"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
	"gridgate/translators"
)

// managed is an executable job or a multi-job, as the operations that they share see it.
type managed struct {
	status
	parts    []*job.Job
	subject  wsrfhost.Subject
	lifetime *wsrf.Lifetime
	// document and own are the kind's own properties.
	document soap.Name
	own      []wsrf.Property
}

func (m *managed) ids() []job.ID {
	ids := make([]job.ID, len(m.parts))
	for i, part := range m.parts {
		ids[i] = part.ID
	}
	return ids
}

func (s *server) serveJob(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	ed := editionOf(c)
	j, err := s.Job(ctx, c.Who, job.ID(wsrf.Key(c.Headers, resourceKey)))
	if err != nil {
		return nil, err
	}
	m := &managed{
		status: statusOf(ed, j, j.State), parts: []*job.Job{j}, subject: wsrfhost.Subject{Front: Front},
		lifetime: s.JobLifetime(ctx, c.Who, j.DestroyAt, j.ID), document: ed.Exec.Name("managedExecutableJobResourceProperties"),
	}
	var stdout, stderr, proxy string
	// Without its workspace, the job's other properties can still be read.
	if w, err := s.Federation.Workspace(ctx, c.Who, j.ID); err == nil {
		gridFTP := func(path string) string {
			if path == "" {
				return ""
			}
			return (&url.URL{Scheme: "gsiftp", Host: s.Hostname + ":2811", Path: w.Resolve(path)}).String()
		}
		if stdout, stderr = gridFTP(w.Spec.Stdout), gridFTP(w.Spec.Stderr); w.Credential != nil {
			proxy = w.ProxyFile()
		}
	}
	m.own = []wsrf.Property{
		wsrf.Text(ed.Exec.Name("stdoutURL"), stdout), wsrf.Text(ed.Exec.Name("stderrURL"), stderr), wsrf.Text(ed.Exec.Name("credentialPath"), proxy),
	}
	if ed == jdd.GT42 {
		m.own = append(m.own, wsrf.Text(ed.Exec.Name("localJobId"), string(j.ID)))
	}
	return s.serveManaged(ctx, c, ed, m)
}

func (s *server) serveManaged(ctx context.Context, c *wsrfhost.Call, ed *jdd.Edition, m *managed) (*etree.Element, error) {
	switch {
	case ed.Job.Is(c.Body, "release"):
		for _, id := range m.ids() {
			if _, err := s.Federation.Release(ctx, c.Who, id); err != nil {
				return nil, err
			}
		}
		return ed.Job.New("releaseResponse"), nil
	case ed.Job.Is(c.Body, "terminate"):
		return s.terminate(ctx, c, ed, m)
	}
	producer := s.Producer(ctx, c.Who, topicsOf(ed), m.subject, m.ids()...)
	producer.Current = func(soap.Name) *etree.Element { return m.message(ed) }
	return c.Standard(&wsrf.Resource{Document: m.document, Lifetime: m.lifetime, Producer: producer, Properties: slices.Concat(m.own, []wsrf.Property{
		wsrf.Text(ed.Types.Name("exitCode"), m.exitCode()),
		wsrf.One(ed.Description.Name("serviceLevelAgreement"), func(e *etree.Element) { e.AddChild(describe(ed, m.parts)) }),
		wsrf.Text(ed.Types.Name("userSubject"), m.parts[0].Owner),
		{Name: ed.Faults.Name("fault"), Values: func() []*etree.Element { return m.fault(ed) }},
		wsrf.Text(ed.Types.Name("localUserId"), m.parts[0].Account),
		wsrf.Text(ed.Types.Name("holding"), strconv.FormatBool(m.holding)),
		wsrf.Text(ed.Types.Name("state"), m.state),
	})})
}

// describe writes the stored jobs, which hold no password.
func describe(ed *jdd.Edition, parts []*job.Job) *etree.Element {
	jobs := make([]jdd.Job, len(parts))
	for i, part := range parts {
		jobs[i], _ = translators.ToJDD(&part.Spec) // what it cannot say is left out
		jobs[i].Extensions = slices.DeleteFunc(jobs[i].Extensions, func(e *etree.Element) bool { return e.NamespaceURI() == "" })
	}
	return ed.Write(jobs...)
}

// terminate is 4.2's cancel.
func (s *server) terminate(ctx context.Context, c *wsrfhost.Call, ed *jdd.Edition, m *managed) (*etree.Element, error) {
	asks := func(flag string) bool { return soap.True(soap.Text(c.Body.SelectElement(flag))) }
	completed := true
	for _, part := range m.parts {
		j, err := s.Federation.Cancel(ctx, c.Who, part.ID)
		if err != nil && !job.HasCode(err, job.WrongState) {
			return nil, err
		}
		if completed = completed && (err != nil || j.State.Final()); asks("destroyDelegatedCredentials") && part.Delegation != "" {
			if err := s.destroyDelegation(ctx, c.Who, part.Delegation); err != nil && !job.HasCode(err, job.NotFound) {
				return nil, err
			}
		}
	}
	if asks("destroyAfterCleanup") {
		// A job that is still stopping stays long enough for its client to learn the end.
		const lastWords = time.Minute
		end := time.Now()
		if !completed {
			end = end.Add(lastWords)
		}
		if _, err := m.lifetime.Set(end); err != nil {
			return nil, err
		}
	}
	reply := ed.Job.New("terminateResponse")
	ed.Job.AddText(reply, "terminationCompleted", strconv.FormatBool(completed))
	return reply, nil
}
