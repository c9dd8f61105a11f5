package api

import (
	"context"
	"encoding/json"
	"strings"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/overload"
	"gridgate/jsdl"
	"gridgate/translators"
)

const (
	usualPage = 50
	// longestListed bounds each text of a job in a list, since one job's can be as long as a request.
	longestListed = 1 << 10
)

func listed(summary job.Summary) job.Summary {
	clip := func(text *string) {
		if len(*text) > longestListed {
			*text = strings.ToValidUTF8((*text)[:longestListed], "") + "…"
		}
	}
	clip(&summary.Name)
	clip(&summary.Reason)
	for i := range summary.Moves {
		clip(&summary.Moves[i].Reason)
	}
	return summary
}

func (h *handler) search(ctx context.Context, c *call) (page protocol.Page, err error) {
	q := c.query
	limit := q.integer("limit", usualPage, 1, protocol.LargestPage)
	search := federation.Search{
		Text: strings.TrimSpace(q.Get("q")), Name: q.Get("name"), IDStart: q.Get("id"), Owner: q.Get("owner"), Backend: q.Get("backend"),
		States: q.states("state"), Sweep: job.ID(q.Get("sweep")), NoMembers: !q.flag("members", true),
		Limit: int(limit), Scan: int(q.integer("scan", 2*limit, 1, protocol.LongestScan)), Cursor: q.Get("cursor"),
	}
	if q.err != nil {
		return page, q.err
	}
	page.Jobs = []job.Summary{}
	page.Next, err = h.Federation.Search(ctx, c.who, search, func(j *job.Job) { page.Jobs = append(page.Jobs, listed(j.Summary())) })
	return page, err
}

// shownSpec spells a job's markers for people, and masks the tokens in its URLs.
func shownSpec(j *job.Job) job.Spec {
	spec := j.Spec.Expand(job.Readable)
	for _, transfers := range [][]job.Transfer{spec.StageIn, spec.StageOut} {
		for i := range transfers {
			transfers[i].URL = jsdl.RedactURI(transfers[i].URL)
		}
	}
	return spec
}

// makeRoomForText waits for room for a reply that one job's description has made long.
func makeRoomForText(ctx context.Context, bytes int) error {
	if bytes <= overload.SmallResult {
		return nil
	}
	return overload.From(ctx).Enlarge(ctx)
}

func (h *handler) detail(ctx context.Context, c *call) (json.RawMessage, error) {
	j, err := h.Federation.Job(ctx, c.who, c.jobID())
	if err != nil {
		return nil, err
	}
	detail := protocol.Detail{Summary: j.Summary(), Front: j.Front, Account: j.Account, Spec: shownSpec(j), Attempts: orEmpty(j.Attempts), History: j.History}
	for i := 0; i < len(j.Attempts) && !c.who.Admin; i++ {
		a := &j.Attempts[i]
		a.Handle, a.Booking, a.Token, a.Fence, a.Contested = "", "", "", 0, false
	}
	// A job whose account has gone can still be looked at.
	if w, err := h.Federation.Workspace(ctx, c.who, j.ID); err == nil {
		detail.Session = w.Session
	}
	text, err := json.Marshal(detail)
	if err != nil {
		return nil, err
	}
	return text, makeRoomForText(ctx, len(text))
}

func (h *handler) description(ctx context.Context, c *call) (protocol.Description, error) {
	source, err := h.Federation.Source(ctx, c.who, c.jobID())
	if err == nil && len(source.Text) == 0 {
		source, err = h.sourceInJSON(ctx, c)
	}
	if err == nil {
		err = makeRoomForText(ctx, len(source.Text))
	}
	return protocol.Description{Language: source.Language, Text: string(source.Text)}, err
}

// sourceInJSON leaves a sweep as it is, where translators.Write would spell out every member.
func (h *handler) sourceInJSON(ctx context.Context, c *call) (federation.Source, error) {
	j, err := h.Federation.Job(ctx, c.who, c.jobID())
	if err != nil {
		return federation.Source{}, err
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(shownSpec(j))
	return federation.Source{Language: string(translators.JSON), Text: []byte(text.String())}, err
}

func (h *handler) why(ctx context.Context, c *call) ([]job.Verdict, error) {
	return h.Federation.Why(ctx, c.who, c.jobID())
}
