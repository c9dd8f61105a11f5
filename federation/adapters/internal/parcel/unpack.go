package parcel

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/meter"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// ErrNoArchive says that the script's output has not arrived, or not whole.
var ErrNoArchive = errors.New("no whole archive has come from the site")

// markerOf is the line before the archive. A batch system may print words of its own before and after.
func markerOf(task *federation.Task) string { return "gridgate-outputs-" + task.Token }

// UnpackFrom is Unpack for the OutputFile in a folder of the task's account.
func UnpackFrom(ctx context.Context, task *federation.Task, folder string, maxBytes int64) (federation.Status, error) {
	file, err := task.Account.Open(ctx, runas.Path{Name: path.Join(folder, OutputFile)}, os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return federation.Status{}, ErrNoArchive
	}
	if err != nil {
		return federation.Status{}, err
	}
	defer file.Close()
	return Unpack(ctx, task, file, maxBytes)
}

// Unpack puts a job's outputs in its session directory, and returns the outcome that came with them.
func Unpack(ctx context.Context, task *federation.Task, printed io.Reader, maxBytes int64) (federation.Status, error) {
	text := bufio.NewReader(printed)
	for marker := markerOf(task) + "\n"; ; {
		if line, err := text.ReadSlice('\n'); string(line) == marker {
			break
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return federation.Status{}, ErrNoArchive
		}
	}
	inflated, err := gzip.NewReader(text)
	if err != nil {
		return federation.Status{}, ErrNoArchive
	}
	inflated.Multistream(false)
	u := &unpacker{task: task, outputs: Spec(task).StageOut, left: maxBytes}
	return u.read(ctx, inflated)
}

type unpacker struct {
	task    *federation.Task
	outputs []job.Transfer
	left    int64
}

func (u *unpacker) read(ctx context.Context, stream io.Reader) (federation.Status, error) {
	const longestText = 64 << 10
	var outcome, used []byte
	var undelivered *job.Error
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return federation.Status{}, ErrNoArchive
		}
		if u.left -= header.Size; u.left < 0 {
			return federation.Ended(TooLarge()), nil
		}
		if header.Name == "state/outcome" {
			outcome, _ = io.ReadAll(io.LimitReader(archive, longestText)) // a break shows at the next header
		} else if header.Name == "state/used" {
			used, _ = io.ReadAll(io.LimitReader(archive, 16*longestText))
		} else if err := u.extract(ctx, header, archive); err != nil && undelivered == nil {
			undelivered = job.Errorf(job.StageOutFailed, "storing what the site sent: %v", err).In("stage_out")
		}
	}
	// Only at the stream's end is its checksum compared.
	complaint, err := io.ReadAll(io.LimitReader(stream, longestText))
	switch complaint = bytes.Trim(complaint, "\x00\n"); {
	case ctx.Err() != nil:
		return federation.Status{}, ctx.Err()
	case err != nil, outcome == nil:
		return federation.Status{}, ErrNoArchive
	case len(complaint) > 0:
		undelivered = job.Errorf(job.StageOutFailed, "the outputs could not all be read at the site: %.300q", complaint).In("stage_out")
	}
	status := statusOf(strings.TrimSpace(string(outcome)), &u.task.Spec)
	if status.Used = meter.Read(string(used)); status.Failure == nil {
		status.Failure = undelivered
	}
	return status, nil
}

// locate takes only what the job named as an output.
func (u *unpacker) locate(member string) (_ runas.Path, named bool) {
	member = path.Clean(member)
	named = slices.ContainsFunc(u.outputs, func(t job.Transfer) bool { return strings.HasPrefix(member+"/", memberOf(t.URL)+"/") })
	return runas.Path{Root: u.task.Session, Name: path.Clean("./" + strings.TrimPrefix(member, jobFolder))}, named
}

func (u *unpacker) extract(ctx context.Context, header *tar.Header, content io.Reader) error {
	local, named := u.locate(header.Name)
	switch {
	case !named:
		return nil
	case header.Typeflag == tar.TypeDir:
		return u.task.Account.MkdirAll(ctx, local)
	case header.Typeflag == tar.TypeLink: // tar stores a file once, however many names it has
		first, named := u.locate(header.Linkname)
		if !named || first == local {
			return nil
		}
		file, err := u.task.Account.Open(ctx, first, os.O_RDONLY, 0)
		if err != nil {
			return err
		}
		defer file.Close()
		content = file
	case header.Typeflag != tar.TypeReg:
		return nil
	}
	return WriteFile(ctx, u.task, local, job.Transfer{Executable: header.Mode&0o100 != 0}, func(w io.Writer) error {
		copied, err := io.Copy(w, content)
		if u.left -= copied - header.Size; err == nil && u.left < 0 {
			return TooLarge()
		}
		return err
	})
}

// statusOf reads the script's word on how the job went.
func statusOf(outcome string, spec *job.Spec) federation.Status {
	const bySignal, lastSignal = 128, 64
	var code int
	if _, err := fmt.Sscanf(outcome, "exit %d", &code); err == nil {
		status := federation.Status{State: job.Finished, ExitCode: &code}
		if code > bySignal && code <= bySignal+lastSignal {
			status.Signal = code - bySignal
		}
		return status
	}
	program := job.Readable.Expand(spec.Executable)
	for _, failure := range []*job.Error{
		job.Errorf(job.NoExecutable, "the program %s does not exist at the site", program).In("executable"),
		job.Errorf(job.NotExecutable, "the program %s may not be run at the site", program).In("executable"),
		job.Errorf(job.BadDirectory, "the working or scratch directory cannot be used at the site").In("directory"),
		job.Errorf(job.BadStream, "stdin, stdout or stderr cannot be opened at the site"),
		job.Errorf(job.StartFailed, "the job's resource limits cannot be set at the site").In("limits"),
		job.Errorf(job.TimeLimit, "the job ran past its wall time of %s", spec.WallTime.Duration()).In("wall_time_s"),
		job.Errorf(job.SystemCancelled, "the job was ended at the site"),
		job.Errorf(job.Refused, "the inputs could not be unpacked at the site, whose disk may be full"),
	} {
		if outcome == string(failure.Code) {
			return federation.Ended(failure)
		}
	}
	return federation.Ended(job.Errorf(job.Lost, "the job's script gave the unknown outcome %.40q", outcome))
}
