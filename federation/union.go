package federation

import (
	"context"

	"gridgate/internal/store"
)

const descentPage = 64

// union is some indexes as one, read from the last entry down.
type union []descent

// descent is one index, with the entries that have been read and not passed yet.
type descent struct {
	index string
	page  []string
	ended bool
}

func unionOf(indexes ...string) union {
	u := make(union, len(indexes))
	for i, index := range indexes {
		u[i].index = index
	}
	return u
}

// last is the last entry before a bound, or empty if there is none. A bound may not be above an earlier one.
func (u union) last(ctx context.Context, from store.Store, before string) (last string, err error) {
	for i := range u {
		d := &u[i]
		for len(d.page) > 0 && d.page[0] >= before {
			d.page = d.page[1:]
		}
		if len(d.page) == 0 && !d.ended {
			if d.page, err = from.RangeBack(ctx, d.index, before, descentPage); err != nil {
				return "", err
			}
			d.ended = len(d.page) < descentPage
		}
		if len(d.page) > 0 {
			last = max(last, d.page[0])
		}
	}
	return last, nil
}
