package federation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"gridgate/federation/job"
)

const (
	// maxSweptUploads bounds a held sweep's record, which lists them and is written after each.
	maxSweptUploads = 10_000
	// maxSweptNameBytes bounds the work of listing them. Each name counts as at least leastNameBytes.
	maxSweptNameBytes, leastNameBytes = 128 << 20, 64
)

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
			sentAs[path] = cmp.Or(input.UploadName(), path)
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
