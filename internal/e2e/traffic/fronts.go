package traffic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/beevik/etree"

	arcclient "gridgate/arc/client"
	besclient "gridgate/bes/client"
	"gridgate/federation/job"
	gramclient "gridgate/gram/client"
	"gridgate/gram/jdd"
	"gridgate/gram/protocol"
	"gridgate/soap"
	"gridgate/soap/wsrf"
	"gridgate/translators"
)

type besFront struct{ *besclient.Client }

func besMeaning(err error) error {
	if refusal, refused := errors.AsType[*job.Error](err); refused {
		return meaning(refusal.Code, err)
	}
	return err
}

func (f besFront) submit(ctx context.Context, j *Job) (job.ID, string, error) {
	definition, _ := translators.ToJSDL(&j.spec) // a gridgate reads all of it
	activity, err := f.Create(ctx, definition, j.Token)
	return job.ID(activity), "", besMeaning(err)
}

func (f besFront) release(ctx context.Context, j *Job) error {
	if !j.Upload {
		return nil
	}
	return besMeaning(f.Upload(ctx, besclient.Activity(j.ID), uploadName, strings.NewReader(uploadText), int64(len(uploadText))))
}

func (f besFront) state(ctx context.Context, j *Job) (got, done string, err error) {
	now, err := f.Await(ctx, besclient.Activity(j.ID), 0)
	return string(now.State), string(job.Finished), besMeaning(err)
}

type arcFront struct{ *arcclient.Client }

func arcMeaning(err error) error {
	switch refusal, refused := errors.AsType[*arcclient.Error](err); {
	case refused && refusal.Status == http.StatusServiceUnavailable:
		return meaning(job.Closed, err)
	case refused && refusal.Status < http.StatusInternalServerError:
		return meaning(job.Refused, err)
	}
	return err
}

func (f arcFront) submit(ctx context.Context, j *Job) (job.ID, string, error) {
	description, _ := translators.ToARC(&j.spec) // the job shows whether its files came
	id, err := f.Submit(ctx, description)
	return job.ID(id), id, arcMeaning(err)
}

func (f arcFront) release(ctx context.Context, j *Job) error {
	if !j.Upload {
		return nil
	}
	return arcMeaning(f.Upload(ctx, j.handle, uploadName, strings.NewReader(uploadText), int64(len(uploadText))))
}

func (f arcFront) state(ctx context.Context, j *Job) (got, done string, err error) {
	details, err := f.Details(ctx, []string{j.handle})
	got = "unknown"
	for _, state := range details[j.handle] {
		if word, isREST := strings.CutPrefix(state, "arcrest:"); isREST {
			got = word
		}
	}
	return got, "FINISHED", arcMeaning(err)
}

type gramFront struct {
	*gramclient.Client
	gatekeeper, callbacks string
}

func gramMeaning(err error) error {
	switch refusal, refused := errors.AsType[*protocol.Error](err); {
	case !refused, refusal.Code == protocol.IOFailed:
		return err
	case refusal.Code == protocol.NotAccepting:
		return meaning(job.Closed, err)
	}
	return meaning(job.Refused, err)
}

func (f gramFront) submit(ctx context.Context, j *Job) (job.ID, string, error) {
	rsl, _ := translators.ToRSL(&j.spec) // it has no word for the name
	request := protocol.JobRequest{RSL: rsl + "(two_phase = 180)"}
	if j.Callback {
		request.Callback, request.Mask = f.callbacks+j.Token, protocol.Done|protocol.Failed
	}
	reply, err := f.Submit(ctx, f.gatekeeper, request)
	if err != nil {
		return "", "", gramMeaning(err)
	}
	const idAt = 3 // https://HOST/ID/
	return job.ID(strings.Split(reply.Contact, "/")[idAt]), reply.Contact, nil
}

func (f gramFront) release(ctx context.Context, j *Job) error {
	_, err := f.Signal(ctx, j.handle, protocol.SignalCommit, "")
	return gramMeaning(err)
}

func (f gramFront) state(ctx context.Context, j *Job) (got, done string, err error) {
	status, err := f.Status(ctx, j.handle)
	return status.State.String(), protocol.Done.String(), gramMeaning(err)
}

// wsFront speaks WS-GRAM 4.0.
type wsFront struct {
	*http.Client
	site, callbacks string
}

const wsKey = "ResourceID"

func (f wsFront) call(ctx context.Context, service, key, action string, body *etree.Element) (*etree.Element, error) {
	to := wsrf.Reference{Address: f.site + "/wsrf/services/" + service, Parameters: []*etree.Element{jdd.GT40.Job.NewText(wsKey, key)}}
	message := jdd.GT40.WSRF.Message(to, action, body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Address, bytes.NewReader(message.Marshal()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", message.Version.ContentType())
	response, err := f.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, unread := soap.Read(response.Body, response.Header.Get("Content-Type"), soap.Limits{})
	if unread != nil {
		return nil, fmt.Errorf("%s, and not in SOAP: %s", response.Status, unread.Reason)
	}
	fault := reply.Fault()
	if fault == nil {
		return reply.Body, nil
	}
	code := job.Refused
	if said := fault.Detail.NotNil().FindElement(".//ErrorCode[@dialect='" + soap.Gridgate.URI + "']"); said != nil {
		code = job.Code(soap.Text(said))
	}
	return nil, meaning(code, fault)
}

func (f wsFront) submit(ctx context.Context, j *Job) (job.ID, string, error) {
	edition := jdd.GT40
	request := edition.Job.New("createManagedJob")
	edition.Job.AddText(request, "JobID", "uuid:"+j.Token)
	if j.Callback {
		consumer := wsrf.Reference{Address: f.callbacks + j.Token}
		request.AddChild(wsrf.Subscription{Generation: edition.WSRF, Consumer: consumer, Topic: edition.Types.Name("state")}.Element())
	}
	description, _ := translators.ToJDD(&j.spec) // it has no word for the name
	request.AddChild(edition.Write(description))
	reply, err := f.call(ctx, "ManagedJobFactoryService", "Fork", edition.Job.URI+"/ManagedJobFactoryPortType/createManagedJobRequest", request)
	if err != nil {
		return "", "", err
	}
	id := wsrf.Key(wsrf.ReadReference(reply.SelectElement("managedJobEndpoint")).Parameters, wsKey)
	return job.ID(id), id, nil
}

func (wsFront) release(context.Context, *Job) error { return nil }

func (f wsFront) state(ctx context.Context, j *Job) (got, done string, err error) {
	request := jdd.GT40.WSRF.Properties.New("GetResourceProperty")
	jdd.GT40.Types.Name("state").SetIn(request)
	reply, err := f.call(ctx, "ManagedExecutableJobService", j.handle, jdd.GT40.WSRF.Action(request), request)
	return soap.Text(reply.NotNil().SelectElement("state")), "Done", err
}
