package arc

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/sync/errgroup"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
	"gridgate/soap"
)

const (
	// concurrentWrites lets the changes of one request share the store's syncs.
	concurrentWrites = 64
	// statusUnfit is A-REX's code for an action that the job's state rules out.
	statusUnfit = 505
	// defaultReruns is how often a job that names no number may be restarted.
	defaultReruns = 5
)

// action does one thing to a job, and adds what it has to say beyond its status to the job's part of the reply.
type action struct {
	do     func(h *handler, ctx context.Context, c *call, j *job.Job, part *etree.Element) error
	right  certs.Right
	status int
	reason string
}

var actions = map[string]action{
	"status":      {(*handler).addStatus, certs.Read, http.StatusOK, "OK"},
	"info":        {(*handler).addInfo, certs.Read, http.StatusOK, "OK"},
	"delegations": {(*handler).addDelegations, certs.Read, http.StatusOK, "OK"},
	"kill":        {(*handler).kill, certs.Cancel, http.StatusAccepted, "Queued for killing"},
	"clean":       {(*handler).clean, certs.Cancel, http.StatusAccepted, "Queued for cleaning"},
	"restart":     {(*handler).restart, certs.Modify, http.StatusAccepted, "Queued for restarting"},
}

// isCleaned hides a job from the moment that its clean is accepted.
func isCleaned(j *job.Job) bool { return !j.DestroyAt.IsZero() && !j.DestroyAt.After(time.Now()) }

// job finds one for a request that needs a right.
func (h *handler) job(c *call, right certs.Right, id job.ID) (*job.Job, error) {
	if err := c.who.Need(right); err != nil {
		return nil, err
	}
	j, err := h.Federation.Job(c.request.Context(), c.who.Reading(), id)
	if job.HasCode(err, job.NotFound) || (err == nil && isCleaned(j)) {
		return nil, job.Errorf(job.NotFound, "Job not found")
	}
	return j, err
}

func (h *handler) jobs(c *call) error {
	name := c.query("action")
	act, known := actions[name]
	switch {
	case c.reads():
		return h.list(c)
	case c.request.Method != http.MethodPost:
		return c.wrongMethod(http.MethodGet, http.MethodPost)
	case !known && name != "new":
		return refusef(http.StatusNotImplemented, "there is no action %.40q", name)
	}
	body, err := h.body(c)
	if err != nil {
		return err
	}
	if name == "new" {
		return h.submit(c, body)
	}
	ids, err := h.idsIn(body)
	if err != nil {
		return err
	}
	c.tally.Allow(h.Limits.BodyBytes, len(ids))
	return c.replyForEach(len(ids), act.right != certs.Read, func(i int, part *etree.Element) {
		status, reason := addText(part, "status-code", strconv.Itoa(act.status)), addText(part, "reason", act.reason)
		addText(part, "id", string(ids[i]))
		j, err := h.job(c, act.right, ids[i])
		if err == nil && act.right == certs.Read {
			err = c.tally.Next(c.request.Context())
		}
		if err == nil {
			err = act.do(h, c.request.Context(), c, j, part)
		}
		if err == nil {
			return
		}
		refused := h.explain(err)
		audit.From(c.request.Context()).Refuse(audit.Event{Job: ids[i]}, refused)
		status.SetText(strconv.Itoa(map[job.Code]int{job.NotFound: http.StatusNotFound, job.Denied: http.StatusForbidden, job.WrongState: statusUnfit}[refused.Code]))
		if reason.SetText(refused.Message); status.Text() == "0" {
			status.SetText(strconv.Itoa(http.StatusInternalServerError))
		}
		if name == "status" {
			addText(part, "state", "None")
		}
	})
}

// replyForEach answers with 201 even to a query, since clients drop the job on a 200. Each part is kept only as text,
// which takes a fraction of its tree's memory.
func (c *call) replyForEach(n int, writes bool, fill func(i int, part *etree.Element)) error {
	format, parts := c.format(), make([][]byte, n)
	var filling errgroup.Group
	filling.SetLimit(concurrentWrites)
	for i := range n {
		render := func() error {
			part := etree.NewElement("job")
			fill(i, part)
			parts[i] = renderPart(format, part)
			c.tally.Add(len(parts[i]))
			return nil
		}
		if !writes || n == 1 {
			_ = render()
		} else {
			filling.Go(render)
		}
	}
	_ = filling.Wait() // each error is in its part
	return c.sendParts(http.StatusCreated, format, parts)
}

// idsIn takes XML, JSON with one job or an array, and the empty body that an empty list may have become.
func (h *handler) idsIn(body []byte) (ids []job.ID, err error) {
	type named struct{ ID job.ID }
	switch body = bytes.TrimSpace(body); {
	case len(body) == 0:
	case body[0] == '<':
		var root *etree.Element
		root, err = soap.Parse(body, soap.Limits{MaxBytes: h.Limits.BodyBytes, MaxDepth: h.Limits.Nesting, DepthSetting: "limits.nesting"})
		for _, e := range root.NotNil().SelectElements("job") {
			ids = append(ids, job.ID(soap.Text(e.SelectElement("id"))))
		}
	default:
		var request struct{ Job json.RawMessage }
		var jobs []named
		if err = json.Unmarshal(body, &request); err == nil && len(request.Job) > 0 {
			if request.Job[0] == '{' {
				request.Job = slices.Concat([]byte("["), request.Job, []byte("]"))
			}
			err = json.Unmarshal(request.Job, &jobs)
		}
		for _, j := range jobs[:min(len(jobs), h.Limits.IDsPerQuery+1)] {
			ids = append(ids, j.ID)
		}
	}
	if err != nil {
		return nil, job.Errorf(job.Invalid, `the body is neither <jobs><job><id>ID</id></job></jobs> nor {"job":[{"id":"ID"}]}: %v`, err)
	}
	if len(ids) > h.Limits.IDsPerQuery {
		return nil, job.Errorf(job.OverLimit, "the request names more jobs than the limit of %d (limits.ids_per_query)", h.Limits.IDsPerQuery)
	}
	return ids, nil
}

func (h *handler) list(c *call) error {
	root, wanted := etree.NewElement("jobs"), strings.FieldsFunc(strings.ToUpper(c.query("state")), func(r rune) bool { return r == ',' })
	for j, err := range h.Federation.Jobs(c.request.Context(), c.who, federation.Filter{Owner: c.who.Name}) {
		if err == nil && len(root.Child) == overload.ManyItems {
			err = overload.From(c.request.Context()).Enlarge(c.request.Context())
		}
		if err != nil {
			return err
		}
		if state := stateOf(j); !isCleaned(j) && (len(wanted) == 0 || slices.Contains(wanted, state)) {
			part := root.CreateElement("job")
			if addText(part, "id", string(j.ID)); len(wanted) > 0 {
				addText(part, "state", state)
			}
		}
	}
	return c.reply(http.StatusOK, root)
}

func (*handler) addStatus(_ context.Context, _ *call, j *job.Job, part *etree.Element) error {
	addText(part, "state", stateOf(j))
	return nil
}

func (*handler) addDelegations(_ context.Context, _ *call, j *job.Job, part *etree.Element) error {
	if j.Delegation != "" {
		addText(part, "delegation_id", string(j.Delegation))
	}
	return nil
}

func (h *handler) kill(ctx context.Context, c *call, j *job.Job, _ *etree.Element) error {
	if _, err := h.Federation.Cancel(ctx, c.who, j.ID); !job.HasCode(err, job.WrongState) {
		return err
	}
	return nil // it has ended, as was asked
}

// clean also takes a job that is still dying, since HTCondor sends it straight after kill.
func (h *handler) clean(ctx context.Context, c *call, j *job.Job, _ *etree.Element) error {
	_, err := h.Federation.DestroyAt(ctx, c.who, j.ID, time.Now())
	return err
}

func (h *handler) restart(ctx context.Context, c *call, j *job.Job, _ *etree.Element) (err error) {
	allowed, unsaid := strconv.Atoi(j.Notes[rerunsNote])
	if unsaid != nil {
		allowed = defaultReruns
	}
	switch {
	case stateOf(j) != failed:
		return job.Errorf(job.WrongState, "Job has not failed")
	case j.Restarts >= allowed:
		return job.Errorf(job.WrongState, "No more restarts allowed")
	}
	// Its delegation may have been renewed since it failed, which is why many jobs are restarted.
	switch kept, gone := h.delegation(ctx, c.who, j.Delegation); {
	case gone == nil && kept.proxy() != nil:
		err = h.Federation.Renew(ctx, c.who, j.ID, kept.proxy())
	case gone == nil && kept.Token != "":
		err = h.Federation.RenewToken(ctx, c.who, j.ID, kept.Token)
	}
	if err == nil {
		_, err = h.Federation.Restart(ctx, c.who, j.ID)
	}
	return err
}
