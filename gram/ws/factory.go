package ws

import (
	"cmp"
	"context"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
	"gridgate/translators"
)

var (
	// wholeSite lists the factory types that mean any backend. Fork is what clients send unless told otherwise.
	wholeSite = []string{"", "fork", "multi", "gw", "gridgate"}
	// globusTypes gives the backend type for each factory type that Globus spells otherwise.
	globusTypes = map[string]string{"condor": "htcondor", "sge": "gridengine"}
)

// queueOf is the queue that a factory type stands for, or empty for any.
func (s *server) queueOf(who certs.Identity, factoryType string) (string, error) {
	lower := strings.ToLower(factoryType)
	if slices.Contains(wholeSite, lower) {
		return "", nil
	}
	for _, queue := range []string{factoryType, cmp.Or(globusTypes[lower], lower)} {
		if s.Federation.HasQueue(who, queue) {
			return queue, nil
		}
	}
	return "", job.Errorf(job.NotFound, "there is no factory type %.64q: use GW, or a backend's name", factoryType)
}

func (s *server) serveFactory(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	ed, factoryType := editionOf(c), wsrf.Key(c.Headers, resourceKey)
	if _, err := s.queueOf(c.Who, factoryType); err != nil {
		return nil, err
	}
	if ed.Job.Is(c.Body, "createManagedJob") {
		return s.create(ctx, c, ed, factoryType)
	}
	figures, err := s.Info.FactoryProperties(ctx)
	if err != nil {
		return nil, err
	}
	text := func(name, value string) wsrf.Property { return wsrf.Text(ed.Job.Name(name), value) }
	delegation := func(name string) wsrf.Property {
		return wsrf.One(ed.Job.Name(name), func(e *etree.Element) {
			ed.WSRF.Write(e, wsrf.Reference{Address: s.BaseURL + wsrfhost.Path + delegationFactoryService})
		})
	}
	return c.Standard(&wsrf.Resource{Document: ed.Job.Name("managedJobFactoryResourceProperties"), Properties: append([]wsrf.Property{
		text("localResourceManager", cmp.Or(factoryType, "GW")), text("globusLocation", "/usr"),
		text("hostCPUType", runtime.GOARCH), text("hostManufacturer", ""), text("hostOSName", "Linux"), text("hostOSVersion", ""),
		text("scratchBaseDirectory", ""), delegation("delegationFactoryEndpoint"), delegation("stagingDelegationFactoryEndpoint"),
		text("condorArchitecture", ""), text("condorOS", ""), text("availableLocalResourceManager", "GW"),
	}, figures...)})
}

// creation is one createManagedJob.
type creation struct {
	*server
	who certs.Identity
	// key is the client's JobID.
	key          string
	end          time.Time
	subscription *wsrf.Subscription
	submissions  []federation.Submission
}

func (s *server) create(ctx context.Context, c *wsrfhost.Call, ed *jdd.Edition, factoryType string) (*etree.Element, error) {
	cr := &creation{server: s, who: c.Who}
	description, err := cr.readRequest(c.Body, ed)
	if err == nil {
		err = cr.translate(ctx, description, factoryType)
	}
	if err != nil {
		return nil, err
	}
	service, create := executableService, cr.createJob
	if description.Tag == "multiJob" {
		service, create = multiService, cr.createMulti
	}
	id, subscribed, err := create(ctx)
	if err != nil {
		return nil, err
	}
	reply := ed.Job.New("createManagedJobResponse")
	wsrf.SetTime(ed.Job.Add(reply, "NewTerminationTime"), cr.end)
	wsrf.SetTime(ed.Job.Add(reply, "CurrentTime"), time.Now())
	ed.WSRF.Write(ed.Job.Add(reply, "managedJobEndpoint"), reference(ed, s.BaseURL, service, id))
	if subscribed != nil {
		ed.WSRF.Write(ed.Job.Add(reply, "subscriptionEndpoint"), subscribed.Reference)
	}
	return reply, nil
}

func (cr *creation) readRequest(request *etree.Element, ed *jdd.Edition) (description *etree.Element, err error) {
	for e := range request.ChildElementsSeq() {
		switch {
		case e.Tag == "InitialTerminationTime":
			if cr.end, err = wsrf.ReadTime(e); err != nil {
				return nil, job.Errorf(job.Invalid, "%v", err)
			}
		case e.Tag == "JobID":
			cr.key = soap.Text(e)
		case e.Tag == "Subscribe":
			subscription, err := wsrf.ReadSubscription(e, topicsOf(ed))
			if cr.subscription = &subscription; err != nil {
				return nil, err
			}
		case jdd.IsRoot(e) && description == nil:
			description = e
		default:
			return nil, job.Errorf(job.Invalid, "%s does not belong in createManagedJob, which takes one job or multiJob", e.Tag)
		}
	}
	switch {
	case description == nil:
		return nil, job.Errorf(job.Invalid, "createManagedJob holds neither a job nor a multiJob")
	case !cr.end.IsZero() && !cr.end.After(time.Now()):
		return nil, job.Errorf(job.Invalid, "the InitialTerminationTime has passed: it is now %s", wsrf.FormatTime(time.Now()))
	}
	return description, nil
}

func (cr *creation) translate(ctx context.Context, description *etree.Element, factoryType string) error {
	// Each job of a multiJob gets a copy of the defaults.
	jobs, size := len(description.SelectElements("job")), int64(0)
	for e := range description.ChildElementsSeq() {
		if copies := int64(max(jobs, 1)); e.Tag == "job" {
			size += int64(len(soap.Marshal(e)))
		} else {
			size += copies * int64(len(soap.Marshal(e)))
		}
	}
	switch {
	case jobs > cr.JobsPerRequest:
		return job.Errorf(job.OverLimit, "the multiJob has %d jobs, and the limit is %d (limits.jobs_per_request)", jobs, cr.JobsPerRequest)
	case size > cr.DescriptionBytes:
		return job.Errorf(job.OverLimit, "the description is larger than the limit of %d bytes (limits.description_bytes)", cr.DescriptionBytes)
	}
	requests, err := translators.FromJDD(description, translators.JDDOptions{Account: cr.who.Account, Hostname: cr.Hostname})
	for i := range requests {
		submission, err := cr.submission(ctx, &requests[i], factoryType, jobs > 0)
		if err != nil {
			return err
		}
		cr.submissions = append(cr.submissions, submission)
	}
	return err
}

func (cr *creation) submission(ctx context.Context, request *translators.JDDRequest, factoryType string, inMulti bool) (federation.Submission, error) {
	submission := federation.Submission{ID: cr.Federation.NewID(), Spec: request.Spec, Front: Front, PauseAt: request.PauseAt, DestroyAt: cr.end}
	if address := request.Factory.Address; inMulti && address != "" {
		if factory, err := url.Parse(address); err != nil || !slices.Contains([]string{strings.ToLower(cr.Hostname), "localhost"}, strings.ToLower(factory.Hostname())) {
			return submission, job.Errorf(job.Unsupported, "a job's factoryEndpoint is %.200s, and this site runs only the parts that are for itself", address)
		}
		factoryType = wsrf.Key(request.Factory.Parameters, resourceKey)
	}
	queue, err := cr.queueOf(cr.who, factoryType)
	if err != nil {
		return submission, job.Errorf(job.UnknownQueue, "%v", err)
	}
	spec := &submission.Spec
	if spec.StartInHome = true; queue != "" && (len(spec.Queues) == 0 || spec.Queues[0] == job.AnyQueue) {
		spec.Queues = []string{queue}
	}
	if request.Credential.Address != "" {
		submission.Delegation = job.ID(wsrf.Key(request.Credential.Parameters, delegationKey))
		submission.Credential, err = cr.delegated(ctx, cr.who, submission.Delegation)
	}
	return submission, err
}

// createJob has the callback in place before the job can change.
func (cr *creation) createJob(ctx context.Context) (id job.ID, subscribed *wsrfhost.Subscribed, err error) {
	submission := cr.submissions[0]
	if cr.key != "" {
		submission.Key = Front + " " + cr.key
	}
	if cr.subscription != nil {
		if subscribed, err = cr.Subscribe(ctx, cr.who, *cr.subscription, wsrfhost.Subject{Front: Front}); err != nil {
			return "", nil, err
		}
		submission.Callbacks = []job.Callback{subscribed.Callback}
	}
	j, err := cr.Federation.Submit(ctx, cr.who, submission)
	if err == nil && subscribed != nil && j.ID != submission.ID {
		// A repeat may come after the last change, so it is told the state as it is.
		subscribed.Callback.Pending = []job.State{j.State}
		_, err = cr.Federation.Subscribe(ctx, cr.who, j.ID, subscribed.Callback)
	}
	if err != nil {
		if subscribed != nil {
			subscribed.Undo()
		}
		return "", nil, err
	}
	cr.end = j.DestroyAt
	return j.ID, subscribed, nil
}
