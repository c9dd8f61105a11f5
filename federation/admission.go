package federation

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Admission is how much of a backend its owner lends. A zero field sets no limit.
type Admission struct {
	// MaxUsers and MaxJobs count the backend's local ones too.
	MaxUsers, MaxJobs         int64
	MaxGridUsers, MaxGridJobs int64
	// RefuseWhenFull turns jobs away while all their backends say so and are full or closed, so that a scheduler above moves on.
	RefuseWhenFull bool
}

// allowance is what a backend's limits leave for the gateway, and the key that sets it.
type allowance struct {
	most int64
	key  string
}

const unlimited = math.MaxInt64

func (a *allowance) bound(key string, limit int64, local float64) {
	if left := limit - int64(min(max(math.Ceil(local), 0), float64(limit))); limit > 0 && left < a.most {
		*a = allowance{left, key}
	}
}

func (m *member) allowances() (jobs, users allowance) {
	jobs.most, users.most = unlimited, unlimited
	local, limits := m.gauged.Load().variables, &m.Admission
	jobs.bound("max_running", m.MaxRunning, 0)
	jobs.bound("limits.max_grid_jobs", limits.MaxGridJobs, 0)
	users.bound("limits.max_grid_users", limits.MaxGridUsers, 0)
	if local != nil {
		jobs.bound("limits.max_jobs", limits.MaxJobs, local[LocalJobsRunning]+local[LocalJobsWaiting])
		users.bound("limits.max_users", limits.MaxUsers, local[LocalUsers])
	}
	return jobs, users
}

func (m *member) isLimited() bool { return m.MaxRunning > 0 || m.Admission != Admission{} }

func (m *member) limitsUsers() bool { return m.Admission.MaxUsers > 0 || m.Admission.MaxGridUsers > 0 }

func usersPrefix(backend string) string { return usersCounter + backend + "/" }

// countUsers is needed only under a limit.
func (v *vacancy) countUsers(placed map[string]int64) {
	v.users = map[string]bool{}
	for name := range placed {
		if owner, here := strings.CutPrefix(name, usersPrefix(v.Name)); here {
			v.users[owner] = true
		}
	}
}

// admits reports whether the limits on users let an owner's job in.
func (v *vacancy) admits(owner string) bool {
	return v.users == nil || int64(len(v.users)) < v.mostUsers.most || (v.users[owner] && int64(len(v.users)) == v.mostUsers.most)
}

// atLimit says which limit keeps an owner's job out, if one does, in words that follow the backend's name.
func (v *vacancy) atLimit(owner string) string {
	switch {
	case v.capped():
		return fmt.Sprintf("has %s, which is the most (%s)", count(int(v.jobs), "job"), v.mostJobs.key)
	case !v.admits(owner):
		return fmt.Sprintf("has as many users as it allows (%s)", v.mostUsers.key)
	}
	return ""
}

// allowed gives, for each backend with limits, how many more slots they leave to a newcomer's jobs of one slot each.
func (f *Federation) allowed(ctx context.Context, members []*member) (map[string]int, error) {
	if !slices.ContainsFunc(members, (*member).isLimited) {
		return nil, nil
	}
	o, err := f.lookOut(ctx)
	if err != nil {
		return nil, err
	}
	allowed := map[string]int{}
	for name, v := range o.vacancies {
		if !v.admits("") {
			allowed[name] = 0
		} else if v.mostJobs.most != unlimited {
			allowed[name] = int(max(v.mostJobs.most-v.jobs, 0))
		}
	}
	return allowed, nil
}

// HasRoom is a *job.Error while a job of the identity's for a queue would be refused for lack of room.
func (f *Federation) HasRoom(ctx context.Context, who certs.Identity, queue string) error {
	var names []string
	for _, m := range f.current.Load().named(who.Backends, strings.Fields(queue)) {
		names = append(names, m.Name)
	}
	return f.checkRoom(ctx, &job.Job{Owner: who.Name}, names)
}

// checkRoom refuses a job whose backends all ask for that when they are full or closed, and all are.
func (f *Federation) checkRoom(ctx context.Context, j *job.Job, backends []string) error {
	config := f.current.Load()
	lets := func(name string) bool { m := config.byName[name]; return m == nil || !m.Admission.RefuseWhenFull }
	if len(backends) == 0 || j.HoldsClaim() || slices.ContainsFunc(backends, lets) {
		return nil
	}
	o, err := f.lookAhead(ctx)
	if err != nil {
		return err
	}
	var reasons []string
	for _, name := range backends {
		v, reason := o.vacancies[name], "is closed"
		if v != nil {
			ahead := int(math.Ceil(o.backlog[name]))
			v.room, v.jobs = v.room-ahead, v.jobs+int64(ahead)
			if reason = v.atLimit(j.Owner); reason == "" && v.room > 0 {
				return nil
			} else if reason == "" {
				reason = "has no free slot"
			}
		}
		reasons = append(reasons, config.byName[name].shown+" "+reason)
	}
	return job.Errorf(job.Closed, "the site is full at present: %s", strings.Join(reasons, "; "))
}
