// Package staging moves a job's files between its workspace and URLs. Files are streamed, opened with the
// rights of the job's account, and sent only to addresses that the outbound policy passes.
package staging

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/outbound"
	"gridgate/internal/staging/cache"
)

// Options configures a Stager.
type Options struct {
	Outbound *outbound.Policy
	// Trust verifies GASS and GridFTP servers, and https ones beside the system's roots.
	Trust *certs.Trust
	// LocalRoots are the folders that a job may stage to and from, beside its session directory and its home.
	LocalRoots []string
	// Retries counts the further tries after a failure that may pass.
	Retries int
	// Turns bounds the transfers that are under way. Nil means no bound.
	Turns *semaphore.Weighted
	// KnownHosts is a file with the keys of SFTP servers. It need not exist.
	KnownHosts string
	// Cache keeps inputs for other jobs. It may be nil.
	Cache *cache.Cache
	// History is where downloads are noted. Nil starts a new one.
	History *History
	// Received and Sent, if any, count the bytes of each file that has arrived or left.
	Received, Sent *atomic.Int64
	Log            *slog.Logger
}

// Stager implements federation.Stager. Its errors hold no password, and no URL's user or query.
type Stager struct {
	options Options
	places  places
	dialer  *dialer
	schemes map[string]scheme
	gass    *gassScheme
	// visiting has, by cache.Key, a channel that the first job to ask for a URL closes.
	visiting sync.Map
	// firstPause is the wait before the first retry.
	firstPause time.Duration
}

var _ federation.Stager = (*Stager)(nil)

// scheme moves one file over one protocol. Each call is a single try: it marks with transient the failures
// that another may get past.
type scheme interface {
	// check refuses, with no I/O, an endpoint that could never work.
	check(e *endpoint) error
	// supports reports whether put can honour a creation flag.
	supports(e *endpoint, creation job.Creation) bool
	get(ctx context.Context, e *endpoint, to *sink) error
	put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error
}

// New makes a Stager.
func New(options Options) *Stager {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.History = cmp.Or(options.History, &History{})
	options.Received, options.Sent = cmp.Or(options.Received, new(atomic.Int64)), cmp.Or(options.Sent, new(atomic.Int64))
	s := &Stager{
		options: options, places: places{options.LocalRoots}, firstPause: time.Second,
		dialer: &dialer{policy: options.Outbound, stall: stallTimeout},
	}
	web := &httpScheme{dialer: s.dialer, trust: options.Trust}
	s.gass = &gassScheme{web: web}
	s.schemes = map[string]scheme{
		"http": web, "https": web, "ftp": &ftpScheme{s.dialer}, "file": &fileScheme{s.places},
		"gsiftp": &gridftpScheme{s.dialer, options.Trust}, "sftp": &sftpScheme{s.dialer, options.KnownHosts},
	}
	return s
}

// Fetch brings one input, and takes its bytes from the budget. A file appears only once it is whole.
func (s *Stager) Fetch(ctx context.Context, w *federation.Workspace, input job.Transfer, budget *atomic.Int64) error {
	if err := s.fetch(ctx, w, input, budget); err != nil {
		return failure(job.StageInFailed, input, err, "fetching %s from %s", input.Path, redact(input.URL))
	}
	return nil
}

func (s *Stager) fetch(ctx context.Context, w *federation.Workspace, input job.Transfer, budget *atomic.Int64) error {
	e, err := s.endpoint(w, input)
	switch {
	case err != nil:
		return err
	case e.isInPlace() && !s.isAbsent(ctx, w, input):
		return s.verifyInPlace(ctx, w, input)
	case isFolder(input):
		return s.fetchFolder(ctx, e, budget)
	}
	return s.fetchFile(ctx, e, budget)
}

// Deliver sends one output, as a folder if it turns out to be one.
func (s *Stager) Deliver(ctx context.Context, w *federation.Workspace, output job.Transfer) error {
	if output.Optional && s.isAbsent(ctx, w, output) {
		return nil
	}
	if output.List {
		return s.deliverList(ctx, w, output)
	}
	return undelivered(output, s.deliver(ctx, w, output))
}

func (s *Stager) deliver(ctx context.Context, w *federation.Workspace, output job.Transfer) error {
	e, err := s.endpoint(w, output)
	if err != nil || isFolder(output) && e.isInPlace() {
		return err
	}
	if isFolder(output) {
		return s.deliverFolder(ctx, e)
	}
	if err = s.deliverFile(ctx, e); errors.Is(err, errFolder) {
		output.Path += "/"
		return s.deliver(ctx, w, output)
	}
	return err
}

func (s *Stager) deliverFile(ctx context.Context, e *endpoint) error {
	file, size, err := s.openOutput(ctx, e.workspace, e.transfer)
	if errors.Is(err, syscall.EISDIR) {
		return errFolder
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return s.send(ctx, e, io.NewSectionReader(file, 0, size), e.transfer.Creation, s.options.Retries)
}

// Push sends the given bytes to a transfer's URL, under its creation flag.
func (s *Stager) Push(ctx context.Context, w *federation.Workspace, output job.Transfer, body io.ReaderAt, size int64) error {
	e, err := s.endpoint(w, output)
	if err == nil {
		err = s.send(ctx, e, io.NewSectionReader(body, 0, size), output.Creation, s.options.Retries)
	}
	return undelivered(output, err)
}

// Stream sends what a live output holds past offset, and returns the new offset. The first piece goes under
// the transfer's creation flag, and the rest are appended. Where that cannot be done, the whole file goes
// when last is set. Only then are failures retried: before, the next call is the retry.
func (s *Stager) Stream(ctx context.Context, w *federation.Workspace, output job.Transfer, offset int64, last bool) (int64, error) {
	e, err := s.endpoint(w, output)
	if err != nil {
		return offset, undelivered(output, err)
	}
	file, size, err := s.openOutput(ctx, w, output)
	if errors.Is(err, fs.ErrNotExist) {
		return offset, nil
	}
	if err != nil {
		return offset, undelivered(output, err)
	}
	defer file.Close()
	sent, err := s.stream(ctx, e, io.NewSectionReader(file, 0, size), output.Creation, offset, last)
	if errors.Is(err, errOrdinaryHost) { // and so the scheme has just learnt that it cannot append
		sent, err = s.stream(ctx, e, io.NewSectionReader(file, 0, size), output.Creation, offset, last)
	}
	if err != nil && !last && errors.Is(err, errMayHaveLanded) {
		s.options.Log.Warn("a piece of live output was cut off, so part of it may arrive twice", "job", w.Job.ID, "url", redact(output.URL))
	}
	if err != nil {
		return offset, undelivered(output, err)
	}
	return sent, nil
}

func (s *Stager) stream(ctx context.Context, e *endpoint, file *io.SectionReader, creation job.Creation, offset int64, last bool) (int64, error) {
	size, retries := file.Size(), 0
	if last {
		retries = s.options.Retries
	}
	appends := e.scheme.supports(e, job.Append)
	e.inPieces = false
	switch {
	case !appends && !last:
		return offset, nil
	case !appends, offset == 0 && last:
		return size, s.send(ctx, e, file, creation, retries)
	case size <= offset:
		return offset, nil
	case offset > 0:
		creation = job.Append
	}
	e.inPieces = true
	return size, s.send(ctx, e, io.NewSectionReader(file, offset, size-offset), creation, retries)
}

func (s *Stager) openOutput(ctx context.Context, w *federation.Workspace, output job.Transfer) (*os.File, int64, error) {
	path, err := s.places.locate(w, w.Directory, output.Path)
	if err != nil {
		return nil, 0, err
	}
	return openFile(ctx, w.Account, path)
}

func (s *Stager) send(ctx context.Context, e *endpoint, body *io.SectionReader, creation job.Creation, retries int) error {
	if err := e.checkCreation(creation); err != nil {
		return err
	}
	return s.retry(ctx, e, retries, func() error {
		from := &source{body: body, moved: movedFor(e.workspace)}
		err := e.scheme.put(ctx, e, from, creation)
		if err == nil {
			s.options.Sent.Add(body.Size())
		}
		if fault := from.fault.Load(); err != nil && fault != nil {
			return *fault
		}
		// Only a replacement can safely be sent again once some of it has left.
		if t, ok := errors.AsType[*transient](err); ok && creation != job.Overwrite && from.touched.Load() && !t.declined {
			return mayHaveLanded(t.cause)
		}
		return err
	})
}
