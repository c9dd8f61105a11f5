package federation

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/federation/job"
)

// The groups of states that have an index, beside held and each final state. They are few so that a job seldom changes
// them, and open has every unfinished job so that a search for those cannot miss one that moves.
const openGroup, activeGroup = "open", "active"

// stateGroups lists those that hold a state, the narrowest first.
func stateGroups(state job.State) []string {
	switch {
	case state.Final():
		return []string{string(state)}
	case state == job.Held:
		return []string{string(state), openGroup}
	case isActive(state):
		return []string{activeGroup, openGroup}
	}
	return []string{openGroup}
}

func nameIndexOf(name string) string { return nameIndex + opaque(strings.ToLower(name)) }

func (fp *footprint) addSearchable(j *job.Job) {
	id := string(j.ID)
	for _, group := range stateGroups(j.State) {
		fp.index(stateIndex+group, id)
	}
	if backend := j.Backend(); backend != "" {
		fp.index(ranIndex+backend, id)
	}
	if j.Spec.Name != "" {
		fp.index(nameIndexOf(j.Spec.Name), id)
	}
}

// Search asks for a page of jobs. A zero field lets every job through.
type Search struct {
	// Text is part of the id, the name or the owner, and Name part of the name, in either case.
	Text, Name string
	// IDStart, Owner and Backend must match exactly.
	IDStart, Owner, Backend string
	States                  []job.State
	// Sweep asks for its stored members, and NoMembers for those of none.
	Sweep     job.ID
	NoMembers bool

	// A page ends once it has Limit jobs, or Scan have been looked at. Both must be above zero.
	Limit, Scan int
	// Cursor is what the page before returned.
	Cursor string
}

func (s *Search) admits(j *job.Job) bool {
	name := strings.ToLower(j.Spec.Name)
	_, _, isMember := j.ID.InSweep()
	return (s.Owner == "" || s.Owner == j.Owner) && (s.Backend == "" || s.Backend == j.Backend()) &&
		(len(s.States) == 0 || slices.Contains(s.States, j.State)) && (!s.NoMembers || !isMember) &&
		(s.Sweep == "" || strings.HasPrefix(string(j.ID), string(s.Sweep)+"-")) &&
		strings.HasPrefix(string(j.ID), s.IDStart) && strings.Contains(name, s.Name) &&
		(strings.Contains(string(j.ID), s.Text) || strings.Contains(name, s.Text) || strings.Contains(strings.ToLower(j.Owner), s.Text))
}

const (
	// pastAll sorts after every id.
	pastAll = "~"
	// namesakes starts a cursor that is still among the jobs whose whole name was asked for.
	namesakes = "named."
)

var validCursor = regexp.MustCompile(`^(named\.)?[a-z0-9~-]*$`)

// Search gives found a page of the caller's jobs, or for an admin of everybody's, and returns the cursor of the next page
// if there may be one. The newest come first, but those whose whole name is the Name or the Text come before all others.
// A Text that is a job's id finds only that job. No page costs more for the number of jobs that are stored.
func (f *Federation) Search(ctx context.Context, who certs.Identity, search Search, found func(*job.Job)) (next string, err error) {
	if !validCursor.MatchString(search.Cursor) {
		return "", job.Errorf(job.Invalid, "the cursor %.40q is not that of an earlier page", search.Cursor)
	}
	if err := who.Need(certs.Read); err != nil {
		return "", err
	}
	search.Text, search.Name = strings.ToLower(search.Text), strings.ToLower(search.Name)
	p := &paging{Federation: f, search: search, who: who, found: found}
	if search.Cursor == "" && validID.MatchString(search.Text) {
		if j, err := f.Job(ctx, who, job.ID(search.Text)); !job.HasCode(err, job.NotFound) {
			if err == nil && search.admits(j) {
				found(j)
			}
			return "", err
		}
	}
	name := cmp.Or(search.Name, search.Text)
	isNamesake := func(j *job.Job) bool { return name != "" && strings.ToLower(j.Spec.Name) == name }
	before, amongNamesakes := strings.CutPrefix(search.Cursor, namesakes)
	if name != "" && (amongNamesakes || before == "") {
		if next, err = p.walk(ctx, p.sources(unionOf(nameIndexOf(name))), before, isNamesake); next != "" || err != nil {
			return namesakes + next, err
		}
		before = ""
	}
	return p.walk(ctx, p.sources(), before, func(j *job.Job) bool { return !isNamesake(j) })
}

// paging is a page in the making. Its search's Limit and Scan count down.
type paging struct {
	*Federation
	search Search
	who    certs.Identity
	found  func(*job.Job)
}

// sources each list every job that the search admits. A cursor comes from the first, so it never names another user's job.
func (p *paging) sources(more ...union) (sources []union) {
	s := &p.search
	switch {
	case !p.who.Admin:
		sources = append(sources, unionOf(ownerIndex+p.who.Name))
	case s.Owner != "":
		sources = append(sources, unionOf(ownerIndex+s.Owner))
	}
	if len(s.States) > 0 {
		var indexes []string
		for _, state := range s.States {
			indexes = append(indexes, stateIndex+stateGroups(state)[0])
		}
		// A job may pass from held to active while the two are read.
		if slices.Contains(indexes, stateIndex+string(job.Held)) && slices.Contains(indexes, stateIndex+activeGroup) {
			indexes = append(indexes, stateIndex+openGroup)
		}
		sources = append(sources, unionOf(slices.Compact(slices.Sorted(slices.Values(indexes)))...))
	}
	if s.Backend != "" {
		var own string // no job is listed under a name that the caller is not to know
		if name := p.current.Load().ownName(s.Backend); p.Shown(p.who, name) == s.Backend {
			own = name
		}
		sources = append(sources, unionOf(ranIndex+own))
	}
	if s.Sweep != "" {
		sources = append(sources, unionOf(memberIndex+string(s.Sweep)))
	}
	if sources = append(sources, more...); len(sources) == 0 {
		return []union{unionOf(allIndex)}
	}
	return sources
}

// walk goes down the ids that all the sources have. Each lets the others leap over what it lacks, so a step reads a job
// only if all agree on it.
func (p *paging) walk(ctx context.Context, sources []union, cursor string, wanted func(*job.Job) bool) (next string, err error) {
	s := &p.search
	cursor = cmp.Or(cursor, pastAll)
	for before := min(cursor, s.IDStart+pastAll); ; s.Scan-- {
		id, err := sources[0].last(ctx, p.store, before)
		least := id
		for i := 1; i < len(sources) && least == id && err == nil; i++ {
			least, err = sources[i].last(ctx, p.store, id+"\x00")
		}
		switch {
		case err != nil || least == "" || least < s.IDStart:
			return "", err
		case s.Limit <= 0 || s.Scan <= 0:
			return cursor, nil
		case least != id:
			cursor, before = id, least+"\x00"
			continue
		}
		cursor, before = id, id
		switch j, err := p.Job(ctx, p.who, job.ID(id)); {
		case job.HasCode(err, job.NotFound): // it expired as we read
		case err != nil || ctx.Err() != nil:
			return "", cmp.Or(err, ctx.Err())
		case s.admits(j) && wanted(j):
			s.Limit--
			p.found(j)
		}
	}
}
