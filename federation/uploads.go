package federation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/store"
)

const (
	// maxSweptUploads bounds the batch that lists them.
	maxSweptUploads = 10_000
	// maxSweptNameBytes bounds the work of listing them. Each name counts as at least leastNameBytes.
	maxSweptNameBytes, leastNameBytes = 128 << 20, 64
)

// Uploaded records that the client has put a file in the session directory. The last awaited one
// releases the job.
func (f *Federation) Uploaded(ctx context.Context, who certs.Identity, id job.ID, path string, size int64) (*job.Job, error) {
	return f.updateAs(ctx, who, id, "", func(d *draft) (err error) {
		if d.Spec.Sweep != nil && len(d.AwaitsUploads) > 0 {
			d.before.index(uploadIndex+string(id), path)
			d.AwaitsUploads, err = f.store.Range(ctx, uploadIndex+string(id), "", 2) // so that one is left, if any is
		}
		d.StagedBytes += size
		d.AwaitsUploads = slices.DeleteFunc(d.AwaitsUploads, func(awaited string) bool { return awaited == path })
		if d.State == job.Held {
			f.holdOrRelease(d.Job)
		}
		return err
	})
}

// indexUploads leaves a new sweep's record only the first, since that is written again after each.
func (d *draft) indexUploads() {
	if d.Spec.Sweep == nil {
		return
	}
	for _, path := range d.AwaitsUploads {
		d.entries = append(d.entries, store.Entry{Index: uploadIndex + string(d.ID), Value: path})
	}
	d.AwaitsUploads = d.AwaitsUploads[:min(len(d.AwaitsUploads), 1)]
}

// unindexUploads is for a sweep that is forgotten before they have all come.
func (f *Federation) unindexUploads(ctx context.Context, d *draft) error {
	if d.Spec.Sweep == nil {
		return nil
	}
	paths, err := f.store.Range(ctx, uploadIndex+string(d.ID), "", maxSweptUploads+len(d.Spec.StageIn))
	for _, path := range paths {
		d.before.index(uploadIndex+string(d.ID), path)
	}
	return err
}

// sweptUploads lists what the client sends for all of a sweep's members. The Workspace is the first member's.
func sweptUploads(sweep *job.Job, first *Workspace) ([]string, error) {
	sentAs, err := memberUploads(first)
	all, varying := map[string]bool{}, job.Spec{Sweep: sweep.Spec.Sweep, Directory: sweep.Spec.Directory}
	for _, name := range sentAs {
		all[name] = true
	}
	for _, input := range sweep.Spec.StageIn {
		if !hasURL(input) && varying.Sweep.Changes(input.Path+"\x00"+input.SentAs+"\x00"+varying.Directory) {
			varying.StageIn = append(varying.StageIn, input)
		}
	}
	for index, spent := int64(1), 0; err == nil && len(varying.StageIn) > 0 && index < sweep.Members; index++ {
		w := *first
		w.Spec = new(varying.Member(index)).Expand(job.Places{Home: w.Home, Session: w.Session})
		w.Directory = resolve(w.Home, w.Spec.Directory)
		if sentAs, err = memberUploads(&w); err != nil {
			return nil, fmt.Errorf("member %d: %w", index, err)
		}
		for _, input := range w.Spec.StageIn {
			spent += max(len(w.Directory)+len(input.Path)+len(input.SentAs), leastNameBytes)
		}
		for _, name := range sentAs {
			all[name] = true
		}
		if len(all) > maxSweptUploads || spent > maxSweptNameBytes {
			return nil, job.Errorf(job.OverLimit, "the sweep's members have too many uploads, of which %d may differ: give the inputs URLs, or split it",
				maxSweptUploads).In("stage_in")
		}
	}
	return slices.Sorted(maps.Keys(all)), err
}

// memberUploads gives, for each of a member's uploaded inputs, where the sweep's session directory has it.
func memberUploads(member *Workspace) (map[string]string, error) {
	if _, err := awaitedUploads(member); err != nil {
		return nil, err
	}
	sentAs := map[string]string{}
	for i, input := range member.Spec.StageIn {
		if path, _ := member.inSession(input.Path); !hasURL(input) && !member.Job.Inputs[i].Done {
			if sentAs[path] = cmp.Or(input.UploadName(), path); len(sentAs[path]) > unix.PathMax {
				return nil, job.Errorf(job.Invalid, "the name %.40q… is too long for a file", sentAs[path]).In("stage_in")
			}
		}
	}
	return sentAs, nil
}

// shareUploads gives a member its copy of the inputs that were uploaded for the sweep.
func (f *Federation) shareUploads(ctx context.Context, member *Workspace) error {
	id, _, isMember := member.Job.ID.InSweep()
	sentAs, _ := memberUploads(member) // admission has judged them
	if !isMember || len(sentAs) == 0 {
		return nil
	}
	sweep, _, err := f.load(ctx, id)
	if err != nil {
		return err
	}
	from, err := f.bareWorkspace(ctx, sweep)
	for path, source := range sentAs {
		if err == nil {
			err = copyPath(ctx, from, source, member, path)
		}
	}
	return err
}
