package federation

import (
	"context"

	"gridgate/federation/job"
)

// lead starts the work that one replica does for all, and returns what ends that.
func (f *Federation) lead(t *tenure) (windUp func()) {
	tender := newTender(f, t)
	f.tender.Store(tender)
	schedule := func(index string, changed alarm, width int, handle func(context.Context, job.ID) error) func(context.Context) {
		return func(context.Context) { f.runSchedule(t, index, changed, width, handle) }
	}
	t.work(func(ctx context.Context) {
		// The calendars must have what the last leader booked.
		for f.catchUp(ctx) != nil && ctx.Err() == nil {
			sleep(ctx, storeRetry)
		}
		for _, work := range []func(context.Context){
			tender.run, f.placeJobs, f.keepMemory, f.takeLessons, f.pruneUsage,
			schedule(ticketIndex, f.tickets, expiryWorkers, f.voidTicket),
			schedule(retiredIndex, f.retired, expiryWorkers, f.freeKey),
			schedule(outboxIndex, f.outbox, notifyWorkers, f.notify),
			schedule(deadlineIndex, f.deadlines, expiryWorkers, f.expire),
			schedule(lapseIndex, f.lapses, expiryWorkers, f.lapse),
			schedule(choreIndex, f.chores, coordinators, f.coordinate),
			schedule(tidingIndex, f.tidings, notifyWorkers, f.sendTidings),
		} {
			t.work(work)
		}
	})
	return func() { f.tender.Store(nil) }
}

func (f *Federation) leads() bool { return f.tender.Load() != nil }
