package federation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// bookedLane and a reservation's id name the lane of the jobs that wait for it.
const bookedLane = "booked/"

func isBooked(j *job.Job) bool { return j.Spec.Wishes.Reservation != "" && j.Spec.RunsProgram() }

func insideName(id job.ID, backend string) string { return insideCounter + string(id) + "/" + backend }

// partsFor lists the parts of a booking in which a job could ever run, or says why there are none.
func (c *configuration) partsFor(j *job.Job, b *booking) ([]held, error) {
	refuse := func(code job.Code, format string, args ...any) ([]held, error) {
		return nil, job.Errorf(code, "reservation %s %s", b.ID, fmt.Sprintf(format, args...)).In("wishes")
	}
	eligible, err := c.eligible(j)
	switch {
	case !b.belongsTo(j.Owner) && (j.Agent == "" || j.Agent != b.Agent):
		return nil, job.AsError(noReservation(b.ID))
	case b.Ending != "" || b.State.Final():
		return refuse(job.Invalid, "has ended")
	case b.State == reservation.Created:
		return refuse(job.Invalid, "has no booking yet")
	case j.Spec.WallTime.Duration() > b.Length():
		return refuse(job.Unsupported, "lasts %s, and the job asks for %s", b.Length(), j.Spec.WallTime.Duration())
	case err != nil:
		return nil, err
	}
	var parts []held
	var all []string
	for _, h := range b.Holds {
		if h.Link != "" {
			continue
		}
		if all = append(all, fmt.Sprintf("%s on %s", count(h.Slots, "slot"), c.shownAs(h.Backend))); slices.Contains(eligible, h.Backend) {
			m := c.byName[h.Backend]
			if size, _ := m.sized(&j.Spec); (&vacancy{member: m, site: &m.latest.Load().site}).need(size.Spec) <= h.Slots { // it fits
				parts = append(parts, h)
			}
		}
	}
	if len(parts) == 0 {
		return refuse(job.Unsupported, "has no part that can run the job: it has %s", cmp.Or(strings.Join(all, ", "), "only links"))
	}
	return parts, nil
}

func (f *Federation) checkBooked(ctx context.Context, j *job.Job) error {
	if j.Claim != nil {
		return job.Errorf(job.Invalid, "a job has either a ticket or a reservation").In("wishes")
	}
	b, _, err := f.loadBooking(ctx, j.Spec.Wishes.Reservation)
	if err == nil {
		_, err = f.current.Load().partsFor(j, b)
	}
	if job.HasCode(err, job.NotFound) {
		return job.Errorf(job.Invalid, "%v", err).In("wishes")
	}
	return err
}

// placeInside gives a job the part of its reservation that it fills best. The jobs of one reservation keep their order.
func (r *round) placeInside(ctx context.Context, q *queue, j *job.Job, version uint64) error {
	b, _, err := r.loadBooking(ctx, j.Spec.Wishes.Reservation)
	if err != nil && !job.HasCode(err, job.NotFound) {
		return err
	}
	var parts []held
	if err == nil {
		parts, err = r.config.partsFor(j, b)
	}
	if err != nil {
		j.Failure = cmp.Or(cmp.Or(b, &booking{}).Cause, job.Errorf(job.Unsupported, "%v", err))
		conclude(r.draft(j, version).Job)
		return nil
	}
	var best *held
	attempt, spare := job.Attempt{Token: r.randomWord(10), Placed: r.at, Until: b.End}, 0
	for i, h := range parts {
		v := r.vacancies[h.Backend]
		if v == nil || v.atLimit(j.Owner) != "" {
			continue
		}
		size, _ := v.sized(&j.Spec) // it fits
		if left := h.Slots - int(r.placed[insideName(b.ID, h.Backend)]) - v.need(size.Spec); left >= 0 && (best == nil || left < spare) {
			best, spare = &parts[i], left
			attempt.Backend, attempt.Slots, attempt.Remote, attempt.Booking = h.Backend, v.need(size.Spec), v.site.Remote, h.Handle
		}
	}
	if best == nil || b.State != reservation.Activated || !r.at.Before(b.End) || r.atCap(j) != "" {
		q.page = nil
		return nil
	}
	d, v, inside := r.draft(j, version), r.vacancies[best.Backend], insideName(b.ID, best.Backend)
	d.ceilings = r.ceilings(j, v, 0)
	d.ceilings[counter{placedCounters, inside}] = int64(best.Slots)
	v.fill(j.Owner, &job.Attempt{}) // the booking has claimed the slots
	r.placed[inside] += int64(attempt.Slots)
	r.launch(d, q, attempt)
	return nil
}

// insideVerdict says why a job that names a reservation is, or is not, on a backend.
func (a *appraiser) insideVerdict(m *member, b *booking) string {
	parts, err := a.config.partsFor(a.job, b)
	switch v := a.vacancies[m.Name]; {
	case a.job.Backend() == m.Name:
		return "is a part of the job's reservation"
	case err != nil:
		return "is not used: " + err.Error()
	case !slices.ContainsFunc(parts, func(h held) bool { return h.Backend == m.Name }):
		return "has no part of the job's reservation that fits"
	case b.State != reservation.Activated:
		return "is reserved from " + stamp(b.Start)
	case v == nil:
		return a.closed(m)
	default:
		return cmp.Or(v.atLimit(a.job.Owner), "has its reserved slots in use")
	}
}

// stopJobsIn ends the jobs of a booking, and gives them a while to leave their slots.
func (f *Federation) stopJobsIn(ctx context.Context, b *booking) error {
	index := insideIndex + string(b.ID)
	if err := f.eachMember(ctx, index, func(id job.ID) error {
		_, err := f.update(ctx, id, func(d *draft) error {
			if d.State.Final() || d.State == job.StagingOut || isStopped(d.Job) {
				return errUnchanged
			}
			if d.Stop = b.Cause; endsAtOnce(d.Job) {
				conclude(d.Job)
			}
			return nil
		})
		return err
	}); err != nil || len(b.Holds) == 0 {
		return err
	}
	const grace = 20 * time.Second
	leaving, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	// A site that still has a job refuses the release, which is then sent again.
	_ = f.eachMember(leaving, index, func(id job.ID) error {
		_, err := f.wait(leaving, id, func(j *job.Job) bool { return j.Spec.Sweep != nil || !holdsSlots(j.State) })
		return err
	})
	return ctx.Err()
}
