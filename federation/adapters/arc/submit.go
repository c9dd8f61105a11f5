package arc

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/arc/adl"
	"gridgate/arc/client"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/translators"
)

const (
	// startFile is the input that a job waits for last. A job that loses it stops.
	startFile = "start"
	// launchFile runs the parcel's script for each copy of a job, since ARC starts one process. It also ends them,
	// which A-REX's fork backend does not: that kills only its own wrapper.
	launchFile   = "launch.sh"
	launchScript = `left=$1 copies=
[ -e ` + startFile + ` ] || exit 0
# The number of a copy that has ended may be a stranger's by now. Its parent tells, while this script lives.
lives() { kill -0 "$1" && ! { read -r _ _ _ parent _ <"/proc/$1/stat" && [ "$parent" != $$ ] && kill -0 $$; }; } 2>/dev/null
stop() { for pid in $copies; do lives "$pid" && kill "$pid"; done; }
trap stop TERM INT HUP XCPU
while [ $((left -= 1)) -ge 0 ]; do
	/bin/sh ` + parcel.ScriptFile + ` &
	copies="$copies $!"
done
(while [ -e ` + startFile + ` ]; do sleep 1; done; stop) >/dev/null 2>&1 &
for copy in $copies; do
	while lives "$copy"; do wait "$copy"; done
done
lives $! && kill $!
exit 0
`
	// choiceRecord holds the id of the one job at the site that may be started, or nothing if none may.
	choiceRecord = "arc"
)

// Submit commits in two phases, since ARC cannot tell a repeat from a new job. Any try may make a job at the
// site and upload all but its startFile. Only the job that is first in the choiceRecord is ever given that.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	description, failure := b.describe(task)
	if failure != nil {
		return federation.Ended(failure), nil
	}
	id, err := parcel.Recall(ctx, task, choiceRecord)
	if errors.Is(err, fs.ErrNotExist) {
		id, failure, err = b.choose(ctx, task, description)
	}
	switch {
	case err != nil:
		return federation.Status{}, err
	case id == "":
		return federation.Ended(cmp.Or(failure, job.Errorf(job.Refused, "the job could not be handed to the site"))), nil
	}
	if err := b.client.Upload(ctx, id, startFile, strings.NewReader("\n"), 1); err != nil {
		// A job that an earlier try has started may take no more files.
		if states, unknown := b.client.States(ctx); unknown != nil || slices.Contains(awaitingFiles, states[id]) {
			return federation.Status{}, err
		}
	}
	return federation.Status{State: job.Queued, Handle: id}, nil
}

// choose prepares a job and offers it for the choiceRecord. It returns what that then holds, and why this try failed.
func (b *Backend) choose(ctx context.Context, task *federation.Task, d *adl.Description) (chosen string, failure *job.Error, err error) {
	made, err := b.client.Submit(ctx, d)
	if _, answered := errors.AsType[*client.Error](err); err != nil && !answered && !task.Resubmitted {
		return "", nil, err // the site may only have closed an idle connection, so it gets a second try
	}
	if err == nil {
		err = b.send(ctx, task, made)
	}
	if ctx.Err() != nil {
		return "", nil, ctx.Err()
	}
	offer := made
	if err != nil {
		offer, failure = "", refusalOf(err)
	}
	if err = parcel.Record(ctx, task, choiceRecord, offer); err == nil || errors.Is(err, fs.ErrExist) {
		chosen, err = parcel.Recall(ctx, task, choiceRecord)
	}
	if err == nil && made != "" && made != chosen {
		// Should these fail, the site gives the job up by itself, for want of its startFile.
		_, _ = b.client.Kill(ctx, made), b.client.Clean(ctx, made)
	}
	return chosen, failure, err
}

// refusalOf tells a job that does not fit from a fault of the site. ARC has one code for both, so it goes by the words.
func refusalOf(err error) *job.Error {
	words := strings.ToLower(err.Error())
	misfit := slices.ContainsFunc([]string{"no backend", "runtime environment", "not supported", "unsupported"}, func(word string) bool { return strings.Contains(words, word) })
	if misfit && client.HasStatus(err, http.StatusInternalServerError) || client.HasStatus(err, http.StatusRequestEntityTooLarge) {
		return job.Errorf(job.Unsupported, "the site refused the job: %v", err)
	}
	return job.Errorf(job.Refused, "the job could not be handed to the site: %v", err)
}

func (b *Backend) describe(task *federation.Task) (*adl.Description, *job.Error) {
	own, spec := parcel.Spec(task), parcel.Runner(task, b.options.Queue)
	// The script limits each process's CPU time. ARC would make a wall time of it.
	spec.Name, spec.CPUTime = "gridgate-"+string(task.Job.ID), 0
	spec.Hosts, spec.SlotsPerHost, spec.Exclusive, spec.DiskBytes = own.Hosts, own.SlotsPerHost, own.Exclusive, own.DiskBytes
	spec.Arguments = []string{launchFile, "1"}
	if slots := own.SlotCount(); own.Launch != job.LaunchSingle && slots > 1 {
		if own.Hosts > 1 || cmp.Or(own.SlotsPerHost, slots) < slots {
			return nil, job.Errorf(job.Unsupported, "an ARC site starts a job's copies on one host only").In("hosts")
		}
		spec.SlotsPerHost, spec.Arguments[1] = slots, fmt.Sprint(slots)
	}
	for _, file := range append(parcel.Inputs(task), launchFile, startFile) {
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: file})
	}
	spec.StageOut = []job.Transfer{{Path: parcel.OutputFile}}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, runtime := range own.Runtimes {
		// A-REX takes only the exact name.
		if name := runtime.Among(b.runtimes); name != "" {
			runtime.Name, runtime.AtLeast = name, false
		}
		spec.Runtimes = append(spec.Runtimes, runtime)
	}
	description, _ := translators.ToARC(&spec) // the script does what ADL cannot say
	return description, nil
}

// send uploads all but the startFile. It goes through files of this try's own, so that the site is told each one's
// length, and takes none that is cut short.
func (b *Backend) send(ctx context.Context, task *federation.Task, id string) error {
	folder := filepath.Join(parcel.Folder(task), rand.Text())
	defer func() { _ = task.Account.RemoveAll(ctx, runas.Path{Name: folder}) }() // Release tries again
	if err := (parcel.Script{ProxyRefresh: 10 * b.options.Poll}).Lay(ctx, task, folder); err != nil {
		return err
	}
	for _, name := range parcel.Inputs(task) {
		if err := b.upload(ctx, task, id, runas.Path{Root: folder, Name: name}); err != nil {
			return err
		}
	}
	return b.client.Upload(ctx, id, launchFile, strings.NewReader(launchScript), int64(len(launchScript)))
}

func (b *Backend) upload(ctx context.Context, task *federation.Task, id string, path runas.Path) error {
	file, err := task.Account.Open(ctx, path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	found, err := file.Stat()
	if err != nil {
		return err
	}
	return b.client.Upload(ctx, id, path.Name, io.LimitReader(file, found.Size()), found.Size())
}
