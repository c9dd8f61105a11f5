package cli

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/translators"
)

// sweptFiles finds the local files of a sweep's members.
type sweptFiles struct {
	// spec still has its relative URLs, and sent is as the site holds it.
	spec, sent job.Spec
	folder     string
}

// checkAlike refuses a file that is local in only some members, since the site goes by the first.
func (s *sweptFiles) checkAlike() error {
	var varying []job.Transfer
	for _, t := range slices.Concat(s.spec.StageIn, s.spec.StageOut) {
		if s.spec.Sweep.Changes(t.URL) {
			varying = append(varying, t)
		}
	}
	all, isLocal := job.Spec{Sweep: s.spec.Sweep, StageIn: varying}, make([]bool, len(varying))
	for index := int64(0); len(varying) > 0 && index < all.Sweep.Size(); index++ {
		for i, t := range all.Member(index).StageIn {
			local := len(translators.TakeUploads(&job.Spec{StageIn: []job.Transfer{t}})) > 0
			if index > 0 && local != isLocal[i] {
				return fmt.Errorf("%s is a local file in one of the members 0 and %d, and at a URL in the other: make it the same in all", t.Path, index)
			}
			isLocal[i] = local
		}
	}
	return nil
}

// sharedTargets lists the outputs that every member would deliver to the same place.
func (s *sweptFiles) sharedTargets() (paths []string) {
	for _, t := range s.sent.StageOut {
		if t.URL != "" && t.Creation == job.Overwrite && s.sent.Sweep.Size() > 1 && !s.sent.Sweep.Changes(t.URL) && !strings.HasSuffix(t.URL, "/") {
			paths = append(paths, job.Readable.Expand(t.Path))
		}
	}
	return paths
}

// prepareMembers finds every member's uploads. It comes after the site has accepted the sweep, so that one past
// the site's limit is never expanded.
func (c *siteCall) prepareMembers(p *parcel) (err error) {
	for _, path := range p.swept.sharedTargets() {
		c.note("warning: every member delivers %s to the same URL, where the last one stays", path)
	}
	if err := p.swept.checkAlike(); err != nil || len(p.uploads) == 0 {
		return err
	}
	if p.uploads, err = p.swept.uploads(); err != nil {
		return err
	}
	return p.checkUploads()
}

// uploads lists what the members need, each file once.
func (s *sweptFiles) uploads() ([]translators.LocalFile, error) {
	sources := map[string]string{}
	for index := range s.spec.Sweep.Size() {
		member, sent := s.spec.Member(index), s.sent.Member(index)
		for i, input := range member.StageIn {
			one := job.Spec{Directory: member.Directory, StageIn: []job.Transfer{input}}
			files, err := placeFiles(&one, translators.TakeUploads(&one), s.folder)
			switch {
			case err != nil:
				return nil, err
			case len(files) == 0:
				continue
			case sent.StageIn[i].SentAs != "":
				files[0].Path = sent.StageIn[i].UploadName()
			}
			if other, taken := sources[files[0].Path]; taken && other != files[0].Local {
				return nil, fmt.Errorf("%s and %s would both be %s at the site", other, files[0].Local, files[0].Path)
			}
			sources[files[0].Path] = files[0].Local
		}
	}
	var uploads []translators.LocalFile
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		uploads = append(uploads, translators.LocalFile{Path: name, Local: sources[name]})
	}
	return uploads, nil
}

// downloads lists each member's outputs. Those that several would write to one file go to folders of their own.
func (s *sweptFiles) downloads(sweep job.ID) ([][]translators.LocalFile, error) {
	all, writers := make([][]translators.LocalFile, s.spec.Sweep.Size()), map[string]int{}
	for index := range all {
		member := s.spec.Member(int64(index))
		files, err := placeFiles(&member, translators.TakeDownloads(&member), s.folder)
		if all[index] = files; err != nil {
			return nil, err
		}
		for _, file := range files {
			writers[file.Local]++
		}
	}
	for index, files := range all {
		for i, file := range files {
			if writers[file.Local] == 1 {
				continue
			}
			name, err := filepath.Rel(s.folder, file.Local)
			if err != nil || !filepath.IsLocal(name) {
				name = file.Path
			}
			files[i].Local = filepath.Join(s.folder, memberFolder(sweep.Member(int64(index))), name)
		}
	}
	return all, nil
}

// fetchOutputs saves what a job or a sweep's members have left, and reports whether all of it came.
func (c *siteCall) fetchOutputs(ctx context.Context, p *parcel, summary job.Summary) (complete bool, err error) {
	jobs, downloads := []client.Result{{Summary: summary}}, [][]translators.LocalFile{p.downloads}
	if p.swept != nil && summary.Sweep != nil && len(p.downloads) > 0 {
		if downloads, err = p.swept.downloads(summary.ID); err != nil {
			return false, err
		}
		if jobs, err = c.members(ctx, summary); err != nil {
			return false, err
		}
	}
	complete = true
	for i := range min(len(jobs), len(downloads)) {
		activity := client.Activity(jobs[i].ID)
		if summary.Sweep != nil && jobs[i].Err == nil && !hasBegun(jobs[i].Summary) {
			continue
		}
		for _, file := range downloads[i] {
			if err := c.save(ctx, activity, file.Path, file.Local); ctx.Err() != nil {
				return false, ctx.Err()
			} else if err != nil {
				c.note("%s: %v", activity, err)
				complete = false
			}
		}
	}
	return complete, nil
}
