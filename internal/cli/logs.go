package cli

import (
	"context"
	"os"
	"path"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
)

func logsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "logs URL ID", Short: "Print a job's output and errors, or follow them to its end",
		Long: `Its stdout goes to standard output, and its stderr to standard error. An interrupt leaves the job running.
A backend that does not share the gateway's files may bring them only when the job ends.`,
		Example: "  gridgate logs " + exampleJob + " -f", Args: cobra.ExactArgs(2),
	}
	follow := cmd.Flags().BoolP("follow", "f", false, "go on printing until the job has ended")
	onSite(cmd, func(ctx context.Context, c *siteCall) error { return c.logs(ctx, job.ID(c.args[0]), *follow) })
	_ = cmd.Flags().MarkHidden("json") // onSite has made it
	return cmd
}

func (c *siteCall) logs(ctx context.Context, id job.ID, follow bool) error {
	if c.asJSON {
		return usageError("logs prints the job's own bytes, so it takes no --json")
	}
	detail, err := protocol.Call[protocol.Detail](ctx, c.Do, protocol.Request{Path: protocol.JobPath(id)})
	if err != nil {
		return err
	}
	copying, within := errgroup.WithContext(ctx)
	if !follow {
		copying.SetLimit(1)
	}
	for _, s := range c.streamsOf(&detail.Spec) {
		copying.Go(func() error { return c.copyStream(within, id, s, follow) })
	}
	if err := copying.Wait(); ctx.Err() != nil {
		return exitStatus(exitFailed)
	} else if err != nil || !follow {
		return err
	}
	// Nobody waits in vain for the output of a job that never ran. One that is cleaned at once has no more to say.
	if end, err := protocol.Call[job.Summary](ctx, c.Do, protocol.Request{Path: protocol.JobPath(id)}); err == nil && !succeeded(end) {
		c.note("%s", ending(end))
	}
	return nil
}

func succeeded(end job.Summary) bool {
	return end.State == job.Finished && (end.ExitCode == nil || *end.ExitCode == 0)
}

// streamsOf lists those that the job keeps, each file once. If it keeps none, the gateway says so of stdout.
func (c *siteCall) streamsOf(spec *job.Spec) (streams []*stream) {
	kept := func(name string) bool { return name != "" && name != os.DevNull }
	if kept(spec.Stdout) || !kept(spec.Stderr) {
		streams = append(streams, &stream{name: "stdout", to: c.out})
	}
	if kept(spec.Stderr) && path.Clean(spec.Stderr) != path.Clean(spec.Stdout) {
		streams = append(streams, &stream{name: "stderr", to: c.progress})
	}
	return streams
}

func (c *siteCall) copyStream(ctx context.Context, id job.ID, s *stream, follow bool) error {
	next := func(patience time.Duration) (protocol.Piece, error) {
		asked := s.offset
		piece, err := protocol.Client(c.Do).Output(ctx, id, s.name, asked, patience, s)
		if s.offset = piece.Start + piece.Bytes; piece.Start < asked {
			c.note("the job's %s has started again", s.name)
		}
		if s.broken != nil {
			err = job.Errorf(job.BadStream, "printing its %s: %v", s.name, s.broken)
		}
		return piece, err
	}
	if !follow {
		_, err := next(0)
		return err
	}
	for {
		began := time.Now()
		piece, err := persist(ctx, c, func() (protocol.Piece, error) { return next(protocol.LongestWait) })
		if err != nil || piece.Ended {
			return err
		}
		if piece.Bytes == 0 {
			protocol.Pace(ctx, began)
		}
	}
}
