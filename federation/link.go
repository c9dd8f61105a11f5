package federation

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Link is a network resource whose bandwidth can be reserved.
type Link struct {
	Name string
	// Between names its ends: backends, or any other places where links meet.
	Between  [2]string
	Capacity reservation.Bandwidth
	// Start and End are commands that run when a booking does. Either may be empty, and either may run twice.
	Start, End []string
	// Backend is a gateway that manages the link under the same name. There are then no commands here.
	Backend string
}

// link is the zero Link for a name that is not configured.
func (c *configuration) link(name string) *Link {
	if i := slices.IndexFunc(c.Reserving.Links, func(l Link) bool { return l.Name == name }); i >= 0 {
		return &c.Reserving.Links[i]
	}
	return &Link{}
}

func (c *configuration) linkManagers() (managers []manager) {
	for _, link := range c.Reserving.Links {
		managers = append(managers, manager{link: link.Name})
	}
	return managers
}

// shapeLink runs one of a link's commands. They take turns, so that the last to run sees the total that stands.
func (f *Federation) shapeLink(ctx context.Context, b *booking, h held, pick func(*Link) []string) error {
	words := pick(f.current.Load().link(h.Link))
	if len(words) == 0 {
		return nil
	}
	turn, _ := f.shaping.LoadOrStore(h.Link, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	totals, err := f.store.Counters(ctx, linkCounters)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	command.WaitDelay, command.Env = time.Second, append(os.Environ(),
		"GRIDGATE_LINK="+h.Link, "GRIDGATE_RESERVATION="+string(b.ID),
		"GRIDGATE_BANDWIDTH="+strconv.FormatInt(h.Amount(), 10), "GRIDGATE_TOTAL_BANDWIDTH="+strconv.FormatInt(totals[h.Link], 10))
	if output, err := command.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		f.warn(f.life, "a link's command failed", err, "link", h.Link, "command", words[0], "output", clip(string(output)))
		return job.Errorf(job.SiteFailed, "its command failed")
	}
	return nil
}
