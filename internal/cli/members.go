package cli

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/translators"
)

// mostMembers keeps a site's word for the size of a sweep from exhausting memory.
const mostMembers = 10_000_000

// members asks after each of a sweep's.
func (c *siteCall) members(ctx context.Context, sweep job.Summary) ([]client.Result, error) {
	if sweep.Sweep.Total > mostMembers {
		return nil, fmt.Errorf("job %s has %d members, and this command handles %d", sweep.ID, sweep.Sweep.Total, mostMembers)
	}
	activities := make([]client.Activity, sweep.Sweep.Total)
	for i := range activities {
		activities[i] = client.Activity(sweep.ID.Member(int64(i)))
	}
	return c.Statuses(ctx, activities...)
}

// withMembers puts each sweep's members after it.
func (c *siteCall) withMembers(ctx context.Context, results []client.Result) (all []client.Result, err error) {
	for _, result := range results {
		if all = append(all, result); result.Sweep != nil {
			members, err := c.members(ctx, result.Summary)
			if err != nil {
				return nil, err
			}
			all = append(all, members...)
		}
	}
	return all, nil
}

// hasBegun reports whether a member can have any files.
func hasBegun(member job.Summary) bool {
	return member.Backend != "" || member.State == job.Finished || member.State == job.Failed
}

// memberFolder is ID/N for the member ID-N.
func memberFolder(member job.ID) string {
	sweep, index, _ := member.InSweep()
	return filepath.Join(string(sweep), strconv.FormatInt(index, 10))
}

// sweptFiles finds the local files of a sweep's members.
type sweptFiles struct {
	// spec still has its relative URLs, and sent is as the site holds it.
	spec, sent job.Spec
	folder     string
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
			case (len(files) > 0) != (sent.StageIn[i].URL == ""):
				return nil, fmt.Errorf("the input %s is a local file in some members and a URL in others, such as member %d", input.Path, index)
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
