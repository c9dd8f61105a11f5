package runas

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"
)

// maxOutputBytes holds the queue listing of a very large cluster.
const maxOutputBytes = 64 << 20

var errTooMuchOutput = fmt.Errorf("printed more than %d bytes", maxOutputBytes)

// capture collects one stream of a command. With exec.Cmd's WaitDelay, a gateway that stalls would drop what is still
// in the pipe, and take a queue's listing for empty.
type capture struct {
	reader, writer *os.File
	done           chan struct{}
	data           []byte
	err            error
}

func startCapture() (*capture, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	c := &capture{reader: reader, writer: writer, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		defer reader.Close()
		c.data, c.err = readOutput(reader)
	}()
	return c, nil
}

// finish waits for the stream's end, but no longer than the deadline: the command may have left a daemon holding it.
func (c *capture) finish(deadline time.Time) ([]byte, error) {
	c.writer.Close()
	_ = c.reader.SetReadDeadline(deadline) // fails once the end has been read
	<-c.done
	return c.data, c.err
}

// readOutput reads a pipe to its end or, once its deadline has passed, until it is empty.
func readOutput(pipe *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(io.MultiReader(untilDeadline{pipe}, untilEmpty{pipe}), maxOutputBytes+1))
	if len(data) > maxOutputBytes {
		return nil, errTooMuchOutput
	}
	return data, err
}

type untilDeadline struct{ pipe *os.File }

func (u untilDeadline) Read(p []byte) (int, error) {
	n, err := u.pipe.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = io.EOF
	}
	return n, err
}

type untilEmpty struct{ pipe *os.File }

func (u untilEmpty) Read(p []byte) (n int, err error) {
	raw, err := u.pipe.SyscallConn()
	if err != nil {
		return 0, err
	}
	// The descriptor does not block, so this fails when nothing is left.
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), p) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
