package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/translators"
)

// outputInterval is how often run fetches what a job has printed. The job's end wakes it at once.
const outputInterval = time.Second

type runOptions struct {
	spec              job.Spec
	variables, inputs []string
	stdin             string
	wallTime          time.Duration
	wishes            wishFlags
}

func runCommand() *cobra.Command {
	var options runOptions
	cmd := &cobra.Command{
		Use:   "run URL -- COMMAND [ARGUMENT...]",
		Short: "Run a command as a job, print its output, and exit as it did",
		Long: `No shell reads the command. One with a relative path, such as ./script.sh, is uploaded.
An interrupt cancels the job. Its files stay at the site until "gridgate clean", or until they expire.`,
		Example: "  gridgate run " + exampleSite + " -- /bin/hostname\n  gridgate run " + exampleSite + " --input data.txt -- wc -l data.txt",
		Args:    cobra.MinimumNArgs(2),
	}
	flags := cmd.Flags()
	flags.StringVar(&options.spec.Name, "name", "", "the job's `NAME`")
	flags.StringArrayVarP(&options.spec.Queues, "queue", "q", nil, "run on the backend of this `NAME`")
	flags.IntVarP(&options.spec.Slots, "slots", "n", 1, "the `NUMBER` of slots to take")
	flags.IntVar(&options.spec.GPUs, "gpus", 0, "the `NUMBER` of GPUs to take")
	flags.DurationVar(&options.wallTime, "wall-time", 0, "end the job after this `TIME`, such as 90s or 2h")
	flags.StringArrayVarP(&options.variables, "env", "e", nil, "set `NAME=VALUE` in the job's environment")
	flags.StringArrayVarP(&options.inputs, "input", "i", nil, "upload this `FILE` first")
	flags.StringVar(&options.stdin, "stdin", "", "upload this `FILE` as standard input")
	options.wishes = addWishFlags(cmd)
	return onSite(delegating(cmd), func(ctx context.Context, c *siteCall) error { return c.run(ctx, &options) })
}

func (o *runOptions) parcel(command []string) (*parcel, error) {
	spec := o.spec
	if spec.Slots < 1 || o.wallTime < 0 || spec.GPUs < 0 || command[0] == "" {
		return nil, usageError("the command may not be empty, --slots must be at least 1, and --wall-time and --gpus may not be negative")
	}
	spec.Executable, spec.Arguments, spec.Stdout, spec.Stderr = command[0], command[1:], "stdout", "stderr"
	spec.WallTime, spec.Environment = job.Seconds(math.Ceil(o.wallTime.Seconds())), map[string]string{}
	for _, variable := range o.variables {
		name, value, found := strings.Cut(variable, "=")
		if !found || name == "" {
			return nil, usageError("--env takes NAME=VALUE, not %q", variable)
		}
		spec.Environment[name] = value
	}
	if err := o.wishes.apply(&spec); err != nil {
		return nil, err
	}
	inputs := o.inputs
	if strings.Contains(spec.Executable, "/") && !filepath.IsAbs(spec.Executable) {
		inputs, spec.Executable = append(inputs, spec.Executable), "./"+uploadName(spec.Executable)
	}
	if o.stdin != "" {
		inputs, spec.Stdin = append(inputs, o.stdin), uploadName(o.stdin)
	}
	p := &parcel{}
	sources := map[string]string{spec.Stdout: "the job's output", spec.Stderr: "the job's errors"}
	for _, input := range inputs {
		name, local := uploadName(input), filepath.Clean(input)
		if other, taken := sources[name]; taken && other != local {
			return nil, usageError("%s and %s would both be %s at the site", other, input, name)
		} else if !taken {
			sources[name], p.uploads = local, append(p.uploads, translators.LocalFile{Path: name, Local: local})
			spec.StageIn = append(spec.StageIn, job.Transfer{Path: name, Executable: name == filepath.Clean(spec.Executable)})
		}
	}
	p.definition, p.extensions = translators.ToJSDL(&spec)
	return p, p.checkUploads()
}

// uploadName keeps a path below the current folder as it is, so that the command's arguments can use it.
func uploadName(local string) string {
	if filepath.IsLocal(local) {
		return filepath.Clean(local)
	}
	return filepath.Base(local)
}

func (c *siteCall) run(ctx context.Context, options *runOptions) error {
	p, err := options.parcel(c.args)
	if err != nil {
		return err
	}
	if err := c.send(ctx, p, ""); err != nil {
		return err
	}
	var stdout, stderr strings.Builder
	streams := []*stream{{name: "stdout", to: c.out}, {name: "stderr", to: c.progress}}
	if c.asJSON {
		streams[0].to, streams[1].to = &stdout, &stderr
	}
	bar := newProgressBar(c.progress)
	summary, err := c.follow(ctx, p.activity, outputInterval, func(latest job.Summary) error {
		if bar.redraws { // elsewhere it would end up among the job's own errors
			bar.show(latest, time.Now())
		}
		if latest.State != job.Running && !latest.State.Final() {
			return nil
		}
		return c.relay(ctx, p.activity, streams)
	})
	switch bar.end(); {
	case ctx.Err() != nil:
		c.abandon(ctx, p.activity)
		return exitStatus(exitFailed)
	case err != nil:
		return fmt.Errorf("following job %s: %w", p.activity, err)
	case c.asJSON:
		err = printJSON(c.out, struct {
			job.Summary
			Stdout string `json:"stdout"`
			Stderr string `json:"stderr"`
		}{summary, stdout.String(), stderr.String()})
	}
	if summary.State != job.Finished || summary.Reason != "" {
		c.note("%s", ending(summary))
	}
	switch {
	case err != nil:
		return err
	case summary.State != job.Finished:
		return exitStatus(exitFailed)
	case summary.ExitCode != nil:
		return exitStatus(*summary.ExitCode)
	}
	return nil
}

// stream is a file of the job that is printed as it grows.
type stream struct {
	name   string
	to     io.Writer
	offset int64
	// unreachable says that the site serves no files.
	unreachable bool
	// broken is the error that ended the printing.
	broken error
}

func (s *stream) Write(p []byte) (n int, err error) {
	n, s.broken = s.to.Write(p)
	s.offset += int64(n)
	return n, s.broken
}

func (c *siteCall) relay(ctx context.Context, activity client.Activity, streams []*stream) error {
	for _, s := range streams {
		if s.unreachable {
			continue
		}
		switch _, err := c.Download(ctx, activity, s.name, s.offset, s); {
		case s.broken != nil:
			return job.Errorf(job.BadStream, "printing its %s: %v", s.name, s.broken)
		case job.HasCode(err, job.Unsupported):
			s.unreachable = true
			c.note("the job's %s stays at the site: %v", s.name, err)
		case err != nil && !job.HasCode(err, job.NotFound): // a job that never started has no such file
			return err
		}
	}
	return nil
}
