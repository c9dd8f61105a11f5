package federation

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// ticket is an offer as its owner carries it: sealed with the site's secret, which replicas share.
type ticket struct {
	job.Claim
	ID    job.ID `json:"id"`
	Owner string `json:"owner"`
	Path  string `json:"path,omitempty"`
	// Needs are digests of the job's requirements: as it asked, and as the Counter has them.
	Needs   [2]string    `json:"needs"`
	Counter *job.Counter `json:"counter,omitempty"`
}

// stub is what the store keeps of a ticket until it expires: of a firm one from the start, and of any that has been used.
type stub struct {
	Until time.Time `json:"until"`
	// Holder has the ticket's Claim, and counts for its slots. It is nil once the ticket has been used.
	Holder *job.Job `json:"holder,omitempty"`
}

func (s *stub) footprint(id job.ID) footprint {
	fp := footprint{counts: map[counter]int64{}, entries: []store.Entry{{Index: ticketIndex, Value: dueEntry(s.Until, id)}}}
	if s.Holder != nil {
		fp.addClaim(s.Holder)
	}
	return fp
}

// needsOf covers all that an offer rests on, and so not the job's files or its arguments.
func needsOf(s *job.Spec) string {
	return opaque(fmt.Sprintf("%q %v %v",
		[]string{s.Application, s.ApplicationVersion, s.OS, s.Architecture, string(s.Launch), s.Wishes.Requirements, strings.Join(s.Queues, ",")},
		[]int64{
			int64(s.SlotCount()), int64(s.Hosts), int64(s.SlotsPerHost), int64(s.GPUs), int64(s.WallTime), s.MemoryBytes, s.DiskBytes, int64(s.Wishes.Estimate),
		},
		fmt.Sprint(s.Exclusive, s.Runtimes, s.Wishes.Terms)))
}

func (a *appraiser) ticketFor(b *bid) *ticket {
	until := a.now().Add(a.config.Brokering.TicketTTL)
	if !b.until.IsZero() && b.until.Before(until) {
		until = b.until
	}
	return &ticket{
		Claim: job.Claim{Backend: b.Name, Slots: b.slots, Takes: b.start + b.Run, Cost: b.Cost, Until: until, Below: b.below},
		ID:    cmp.Or(b.id, a.NewID()), Owner: opaque(a.job.Owner), Path: b.path, Counter: b.counter,
		Needs: [2]string{needsOf(&a.job.Spec), needsOf(new(countered(a.job.Spec, b.counter)))},
	}
}

// ID names the site. Gateways that share a secret share it, and honour one another's tickets.
func (f *Federation) ID() string { return f.id }

var ticketAlphabet = base64.RawURLEncoding.Strict()

func (f *Federation) seal(t *ticket) (string, error) {
	sealed, err := f.secret.Seal(ticketKind, codec.Encode(t))
	return f.id + "." + ticketAlphabet.EncodeToString(sealed), err
}

func badTicket(format string, args ...any) error {
	return job.Errorf(job.Invalid, "the ticket "+format, args...).In("wishes")
}

// unseal checks all but whether the ticket has been used.
func (f *Federation) unseal(text string, j *job.Job) (*ticket, error) {
	site, body, dotted := strings.Cut(text, ".")
	if dotted && site != f.id && len(site) == len(f.id) {
		return nil, badTicket("is from another site")
	}
	sealed, err := ticketAlphabet.DecodeString(body)
	if err == nil {
		sealed, err = f.secret.Open(ticketKind, sealed)
	}
	if err != nil || site != f.id {
		return nil, badTicket("has been altered, or is none")
	}
	t, err := codec.Decode[ticket](sealed)
	switch needs := needsOf(&j.Spec); {
	case err != nil:
		return nil, err
	case t.Owner != opaque(j.Owner):
		return nil, badTicket("was given to somebody else")
	case !f.now().Before(t.Until):
		return nil, badTicket("expired at %s: ask for offers again", t.Until.UTC().Format(time.RFC3339))
	case needs != t.Needs[0] && needs != t.Needs[1]:
		return nil, badTicket("is for a job with other requirements")
	}
	return t, nil
}

func (f *Federation) loadStub(ctx context.Context, id job.ID) (*stub, uint64, error) {
	record, err := f.store.Get(ctx, keyOf(ticketKind, id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, store.Absent, nil
	}
	if err != nil {
		return nil, 0, err
	}
	s, err := codec.Decode[stub](record.Value)
	return s, record.Version, err
}

// usedGrace keeps a used ticket's stub past its expiry, for a claim that is under way and a replica whose clock is slow.
const usedGrace = time.Minute

var errTicketUsed = badTicket("has been used")

// claim binds a new job to its ticket's offer. The ticket is used up, and any held slots pass to the job, as that is stored.
func (f *Federation) claim(ctx context.Context, d *draft) error {
	text := d.Spec.Wishes.Ticket
	if text == "" {
		return nil
	}
	if d.Spec.Sweep != nil {
		return badTicket("is for one job, not a sweep")
	}
	t, err := f.unseal(text, d.Job)
	if err != nil {
		return err
	}
	old, version, err := f.loadStub(ctx, t.ID)
	switch {
	case err != nil:
		return err
	case old != nil && old.Holder == nil:
		return errTicketUsed
	case old != nil:
		d.before = old.footprint(t.ID)
	}
	if needsOf(&d.Spec) != t.Needs[1] {
		d.Spec = countered(d.Spec, t.Counter)
	}
	used := stub{Until: t.Until.Add(usedGrace)}
	d.Claim, d.Spec.Wishes.Ticket, d.entries = &t.Claim, "", used.footprint(t.ID).entries
	d.Claim.Firm = old != nil
	d.beside = append(d.beside, store.Write{Key: keyOf(ticketKind, t.ID), If: version, Value: codec.Encode(&used)})
	return nil
}

// voidTicket gives back what an expired ticket held.
func (f *Federation) voidTicket(ctx context.Context, id job.ID) error {
	s, version, err := f.loadStub(ctx, id)
	if s == nil || err != nil || s.Until.After(f.now()) {
		return err
	}
	batch := s.footprint(id).changeTo(footprint{}, nil)
	batch.Writes = []store.Write{{Key: keyOf(ticketKind, id), If: version}}
	if err := f.store.Commit(ctx, batch); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}
