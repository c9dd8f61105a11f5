package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"

	arcclient "gridgate/arc/client"
	besclient "gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation/job"
	gramclient "gridgate/gram/client"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// Front is a protocol over which jobs are submitted.
type Front string

// The fronts, with what makes a submit over each safe to repeat.
const (
	BES    Front = "bes"    // a key
	WSGRAM Front = "wsgram" // a key
	GRAM   Front = "gram"   // a commit, so the repeat is a new job
	ARC    Front = "arc"    // an upload, so the repeat is a new job; without one, the first may run too
)

// Fronts lists them all.
var Fronts = []Front{BES, WSGRAM, GRAM, ARC}

// Order says what kind of job to run.
type Order struct {
	Front Front
	// Queue may be empty, for any backend.
	Queue string
	// Then is a shell command that the job ends with.
	Then string
	// Staged jobs fetch an input and deliver an output. Upload is for BES and ARC, and Callback for the other two.
	Staged, Upload, Callback bool
	// Clean removes the job once it has ended.
	Clean bool
}

// front is one user's client of a protocol. Its errors have been through meaning.
type front interface {
	// submit returns the job's id and the protocol's own name for it.
	submit(ctx context.Context, j *Job) (id job.ID, handle string, err error)
	// release lets a submitted job start, if it waits for a commit or an upload. It is safe to repeat.
	release(ctx context.Context, j *Job) error
	// state is the protocol's word for where the job is, and done that for a good end.
	state(ctx context.Context, j *Job) (got, done string, err error)
}

// User is one identity. It may run many jobs at once.
type User struct {
	// BES is also how it waits for jobs of every front, since that needs no polling.
	BES *besclient.Client

	world  *Traffic
	fronts map[Front]front
	// HangUp closes its idle connections.
	HangUp func()
	// endings has a channel for the final state that a callback tells, by token.
	endings sync.Map
}

// NewUser takes a user whom the gateway maps.
func (w *Traffic) NewUser(as *pki.User) *User {
	g := w.gateway
	u := &User{world: w, BES: g.BES(as)}
	arc := testenv.Must(arcclient.New(arcclient.Options{URL: g.URL, Trust: g.Trust(), Credential: func() *certs.Credential { return as.Proxy }}))
	w.t.Cleanup(arc.Close)
	callbacks, ws := u.listen(as), &http.Client{Transport: g.Client(as).Transport}
	u.HangUp = func() { u.BES.Close(); arc.Close(); ws.CloseIdleConnections() }
	u.fronts = map[Front]front{
		BES:    besFront{u.BES},
		ARC:    arcFront{arc},
		GRAM:   gramFront{&gramclient.Client{Credential: as.Proxy, Trust: g.Trust()}, g.Gatekeeper, callbacks},
		WSGRAM: wsFront{ws, g.URL, callbacks},
	}
	return u
}

// Job is an Order on its way.
type Job struct {
	Order
	Token string
	ID    job.ID

	spec   job.Spec
	handle string
}

const uploadName, uploadText = "upload", "uploaded"

func (u *User) newJob(order Order) *Job {
	w := u.world
	j := &Job{Order: order, Token: w.NewToken()}
	script := w.Mark(j.Token)
	if j.Upload {
		j.spec.StageIn = []job.Transfer{{Path: uploadName}}
		script += " && grep -q " + uploadText + " " + uploadName
	}
	if j.Staged {
		in, out, url := j.Token+".in", j.Token+".out", w.storage.URL+"/"+j.Token
		j.spec.StageIn, j.spec.StageOut = append(j.spec.StageIn, job.Transfer{Path: in, URL: url}), []job.Transfer{{Path: out, URL: url}}
		if script += " && cp " + in + " " + out; j.Front == GRAM || j.Front == WSGRAM {
			j.spec.CleanUp = []string{in, out} // it may start in the account's home
		}
	}
	j.spec.Name, j.spec.Executable, j.spec.Arguments = j.Token, "/bin/sh", []string{"-c", script + " && " + cmp.Or(j.Then, ":")}
	if j.Queue != "" {
		j.spec.Queues = []string{j.Queue}
	}
	if j.Callback {
		u.endings.Store(j.Token, make(chan bool, 1))
	}
	return j
}

// Run submits a job and sees it to its end. Whatever goes wrong is in the ledger.
func (u *User) Run(ctx context.Context, order Order) *Job {
	j, err := u.Submit(ctx, order)
	if err == nil {
		err = u.follow(ctx, j)
	}
	if u.endings.Delete(j.Token); err != nil {
		err = fmt.Errorf("job %s, %+v: %w", j.ID, order, err)
		u.world.Blame(j.Token, err)
		u.world.t.Log(j.Token, err) // a long run should not keep it to the end
	}
	return j
}

// Submit tries until a job is acknowledged and released.
func (u *User) Submit(ctx context.Context, order Order) (*Job, error) {
	via, j := u.fronts[order.Front], u.newJob(order)
	keyed, gated := order.Front == BES || order.Front == WSGRAM, order.Front == GRAM || order.Upload
	err := persist(ctx, func(ctx context.Context) (err error) {
		if j.ID, j.handle, err = via.submit(ctx, j); err == nil || errors.Is(err, errRefused) {
			return err
		}
		if u.world.noteUnanswered(order.Front, gated && !keyed); !gated && !errors.Is(err, errClosed) {
			u.world.Promise(AtMostOnce, j.Token)
		}
		if !keyed {
			u.endings.Delete(j.Token)
			j = u.newJob(order)
		}
		return err
	})
	if err != nil {
		return j, fmt.Errorf("submitting: %w", err)
	}
	u.world.Promise(Once, j.Token)
	return j, within("releasing", persist(ctx, func(ctx context.Context) error { return via.release(ctx, j) }))
}

// Await returns a job's summary once that is final.
func (u *User) Await(ctx context.Context, id job.ID) (end job.Summary, err error) {
	for deadline := time.Now().Add(u.world.JobPatience); err == nil && !end.State.Final(); {
		if time.Now().After(deadline) {
			return end, fmt.Errorf("after %v it is still %s (%s)", u.world.JobPatience, end.State, end.Reason)
		}
		err = Persist(ctx, func(ctx context.Context) (err error) {
			end, err = u.BES.Await(ctx, besclient.Activity(id), requestPatience/2)
			return err
		})
	}
	return end, within("waiting", err)
}

func (u *User) follow(ctx context.Context, j *Job) error {
	end, err := u.Await(ctx, j.ID)
	if err != nil {
		return err
	}
	if end.State != job.Finished || *end.ExitCode != 0 {
		return fmt.Errorf("it is %s on %s, with the exit code %d: %s", end.State, end.Backend, *cmp.Or(end.ExitCode, new(-1)), end.Reason)
	}
	if output, _ := u.world.delivered.Load(j.Token); j.Staged && output != inputOf(j.Token) {
		return fmt.Errorf("it has finished, and its delivered output is %q", output)
	}
	if err := persist(ctx, func(ctx context.Context) error {
		got, done, err := u.fronts[j.Front].state(ctx, j)
		if err == nil && got != done {
			return backoff.Permanent(fmt.Errorf("it has finished, and is now %s", got))
		}
		return err
	}); err != nil {
		return within("asking its own front", err)
	}
	if j.Callback {
		if err := u.awaitCallback(ctx, j); err != nil {
			return err
		}
	}
	if j.Clean {
		return within("cleaning", u.Clean(ctx, j.ID))
	}
	return nil
}

// Clean removes a final job.
func (u *User) Clean(ctx context.Context, id job.ID) error {
	tries := 0
	return Persist(ctx, func(ctx context.Context) error {
		results, err := u.BES.Clean(ctx, besclient.Activity(id))
		if tries++; err != nil || tries > 1 && job.HasCode(results[0].Err, job.NotFound) {
			return err
		}
		return results[0].Err
	})
}

// requestPatience is how long a client bears with one silent request.
const requestPatience = 30 * time.Second

func persist(ctx context.Context, request func(context.Context) error) error {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: time.Second}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, requestPatience)
		defer cancel()
		err := request(ctx)
		if errors.Is(err, errRefused) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(rig.Patience))
	return err
}

func within(step string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}
