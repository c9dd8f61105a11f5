// Package info publishes the federation's snapshot as GLUE: in an LDAP directory, and in an MDS4 index.
package info

import (
	"context"
	"net"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/info/directory"
)

const (
	// FactoryType is the WS-GRAM factory for the whole site. GridWay takes a site of this type for a gateway.
	FactoryType = "GW"
	// Manager is the queue name in the GRAM service that is published, jobmanager-gw. It must mean any backend.
	Manager = "gw"
	// product is the batch system in LDAP. It is not gw, with which GridWay's GRAM driver fails every job.
	product = "gridgate"
)

// Publisher describes one configuration of a gateway. It never calls a backend.
type Publisher struct {
	Snapshot func(context.Context) (federation.Snapshot, error)
	Name     string
	// These are as clients know them, and empty for a listener that is off: host:port, https://host:port and
	// ldap://host:port.
	Gatekeeper, BaseURL, DirectoryURL string
	// Published names the backends that are shown as queues.
	Published []string
	// SessionDir is the folder whose free space is told, and Lifetime how long a finished job stays in it.
	SessionDir string
	Lifetime   time.Duration

	rendered atomic.Pointer[rendering]
}

// Figures is all that the public is told of the federation at one moment.
type Figures struct {
	// Whole is the queue that means any backend.
	Whole Queue
	// Queues are the published backends.
	Queues []Queue
	// Shares has, for each VO, its part of Whole and then the Queues that it may use.
	Shares []Queue
	// Gateways are this one's id, and then those of all whose slots it includes.
	Gateways []string

	// manager is Manager, unless a backend has that name.
	manager string
}

// Queue is one backend, or all of them.
type Queue struct {
	Name string
	// VO is set in Shares.
	VO          string
	Total, Free int
	// Running and Waiting count the gateway's jobs, in a queue that means any backend.
	Running, Waiting int
	// Open says that it takes jobs now.
	Open bool
	// OS and Architecture have JSDL's names. They are empty unless all backends that tell theirs agree.
	OS, Architecture string
	// MemoryBytes is the most that a job can have, or zero if that is not known.
	MemoryBytes int64
	// Runtimes are the names of its runtime environments, sorted.
	Runtimes []string
}

// Figures reads the snapshot.
func (p *Publisher) Figures(ctx context.Context) (Figures, error) {
	snapshot, err := p.Snapshot(ctx)
	f := Figures{Whole: Queue{Name: job.AnyQueue}.with(snapshot.Slots, snapshot.Accepting), Gateways: snapshot.Gateways, manager: Manager}
	var systems, architectures []string
	for _, b := range snapshot.Backends {
		if slices.Contains(p.Published, b.Name) {
			f.Queues = append(f.Queues, Queue{
				Name: b.Name, Total: b.Total, Free: b.Free, Open: snapshot.Accepting && b.Total > 0,
				OS: b.OS, Architecture: b.Architecture, MemoryBytes: b.MemoryBytes, Runtimes: b.Runtimes,
			})
		}
		if b.Name == Manager {
			f.manager = job.AnyQueue
		}
		// Those of a backend that is down too, or clients would refuse a job that could wait for it.
		f.Whole.Runtimes = append(f.Whole.Runtimes, b.Runtimes...)
		if b.Total > 0 {
			systems, architectures = append(systems, b.OS), append(architectures, b.Architecture)
			f.Whole.MemoryBytes = max(f.Whole.MemoryBytes, b.MemoryBytes)
		}
	}
	f.Whole.OS, f.Whole.Architecture = agreed(systems), agreed(architectures)
	f.Whole.Runtimes = slices.Compact(slices.Sorted(slices.Values(f.Whole.Runtimes)))
	for _, vo := range snapshot.VOs {
		for _, q := range append([]Queue{f.Whole.with(vo.Slots, snapshot.Accepting)}, f.Queues...) {
			if q.VO = vo.Name; q.isWhole() || slices.Contains(vo.Backends, q.Name) {
				f.Shares = append(f.Shares, q)
			}
		}
	}
	return f, err
}

func (q Queue) with(slots job.Slots, accepting bool) Queue {
	q.Total, q.Free, q.Running, q.Waiting, q.Open = slots.Total, slots.Free, slots.Running, slots.Waiting, accepting && slots.Total > 0
	return q
}

func (q *Queue) isWhole() bool { return q.Name == job.AnyQueue }

// shareName is as DIRAC looks for it.
func (q *Queue) shareName() string {
	if q.VO == "" {
		return q.Name
	}
	return q.Name + "_" + strings.ToLower(q.VO)
}

func agreed(names []string) string {
	if names = slices.Compact(slices.DeleteFunc(names, func(name string) bool { return name == "" })); len(names) == 1 {
		return names[0]
	}
	return ""
}

// all puts the whole site last, since GridWay takes a host's size from its last queue.
func (f *Figures) all() []Queue { return append(slices.Clone(f.Queues), f.Whole) }

func (q *Queue) memoryMB() int { return int(q.MemoryBytes >> 20) }

func (q *Queue) state(open, closed string) string {
	if q.Open {
		return open
	}
	return closed
}

// address is where jobs are sent: to the gatekeeper, if there is one.
func (p *Publisher) address() (host, port string) {
	if base, err := url.Parse(p.BaseURL); err == nil && p.Gatekeeper == "" {
		return base.Hostname(), base.Port()
	}
	host, port, _ = net.SplitHostPort(p.Gatekeeper) // the configuration has been checked
	return host, port
}

type rendering struct {
	figures Figures
	tree    *directory.Tree
}

// Tree is the LDAP directory as it is now. It is made again only when a figure has changed.
func (p *Publisher) Tree(ctx context.Context) (*directory.Tree, error) {
	figures, err := p.Figures(ctx)
	if err != nil {
		return nil, err
	}
	last := p.rendered.Load()
	if last == nil || !reflect.DeepEqual(&last.figures, &figures) {
		last = &rendering{figures, directory.NewTree(schema, p.glue1(&figures), p.glue2(&figures))}
		p.rendered.Store(last)
	}
	return last.tree, nil
}
