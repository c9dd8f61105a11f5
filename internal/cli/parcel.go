package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/translators"
)

// parcel is a job with the files that its client carries.
type parcel struct {
	definition *etree.Element
	// extensions warns of what in the definition only a gridgate reads.
	extensions []string
	// uploads and downloads join paths in the session directory to local ones.
	uploads, downloads []translators.LocalFile
	// swept is set for a sweep. uploads and downloads are then its first member's.
	swept *sweptFiles
	// redirected says that an output had a relative URL, which a site cannot deliver to.
	redirected bool
	// staged says that the site moves files for it.
	staged bool
	// multiJob names those that it starts together with.
	multiJob string
	activity client.Activity
}

// addLocalInputs stages the executable and stdin if they are in folder and nothing else supplies them.
func addLocalInputs(spec *job.Spec, folder string) (added bool) {
	for i, file := range []job.Transfer{{Path: spec.Executable, Executable: true}, {Path: spec.Stdin}} {
		first := translators.FirstJob(spec)
		name := []string{first.Executable, first.Stdin}[i]
		staged := slices.ContainsFunc(first.StageIn, func(t job.Transfer) bool { return path.Clean(t.Path) == path.Clean(name) })
		if _, inSession := sessionPath(first, name); staged || !inSession || !filepath.IsLocal(name) {
			continue
		}
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil && info.Mode().IsRegular() {
			spec.StageIn, added = append(spec.StageIn, file), true
		}
	}
	return added
}

// newParcel finds the job's local files in folder. It fails on an input that could not be uploaded.
func newParcel(spec job.Spec, folder string) (p *parcel, err error) {
	p = &parcel{}
	given, first := spec, translators.FirstJob(&spec)
	if p.uploads, err = placeFiles(first, translators.TakeUploads(&spec), folder); err != nil {
		return nil, err
	}
	if p.downloads, err = placeFiles(first, translators.TakeDownloads(&spec), folder); err != nil {
		return nil, err
	}
	if p.redirected = !slices.Equal(given.StageOut, spec.StageOut); spec.Sweep != nil {
		p.swept = &sweptFiles{spec: given, sent: spec, folder: folder}
	}
	p.staged = slices.ContainsFunc(slices.Concat(spec.StageIn, spec.StageOut), func(t job.Transfer) bool { return t.URL != "" })
	p.definition, p.extensions = translators.ToJSDL(&spec)
	return p, p.checkUploads()
}

func placeFiles(spec *job.Spec, files []translators.LocalFile, folder string) ([]translators.LocalFile, error) {
	for i, file := range files {
		remote, inSession := sessionPath(spec, file.Path)
		if !inSession {
			return nil, fmt.Errorf("%q needs an absolute URL, since it is outside the job's session directory", job.Readable.Expand(file.Path))
		}
		if files[i].Path = remote; !filepath.IsAbs(file.Local) {
			files[i].Local = filepath.Join(folder, file.Local)
		}
	}
	return files, nil
}

// sessionPath turns a path from the job's working directory into one from its session directory.
func sessionPath(spec *job.Spec, name string) (string, bool) {
	const session = "/\x01session"
	places := job.Places{Home: session, Session: session}
	full := session
	for _, part := range []string{places.Expand(spec.Directory), places.Expand(name)} {
		if path.IsAbs(part) {
			full = "/"
		}
		full = path.Join(full, part)
	}
	return strings.CutPrefix(full, session+"/")
}

func (p *parcel) checkUploads() error {
	for _, upload := range p.uploads {
		file, _, err := openInput(upload.Local)
		if err != nil {
			return err
		}
		file.Close()
	}
	return nil
}

func openInput(name string) (*os.File, int64, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, 0, fmt.Errorf("an input cannot be uploaded: %w", err)
	}
	if !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("the input %s cannot be uploaded: it is not a plain file", name)
	}
	file, err := os.Open(name)
	return file, info.Size(), err
}

// send submits a job and uploads its inputs. A job whose inputs do not all arrive is cancelled.
func (c *siteCall) send(ctx context.Context, p *parcel, key string) (err error) {
	if p.activity, err = c.create(ctx, p.definition, key); err != nil {
		return err
	}
	if !p.activity.AtGateway() {
		for _, warning := range p.extensions {
			c.note("warning: %s", warning)
		}
	}
	if key != "" && len(p.uploads) > 0 {
		// A repeat must not replace the inputs of a job that has started.
		if summary, err := c.Await(ctx, p.activity, 0); err != nil || summary.State != job.Held {
			return err
		}
	}
	if p.swept != nil && p.activity.AtGateway() {
		if err := c.prepareMembers(p); err != nil {
			c.abandon(ctx, p.activity)
			return err
		}
	}
	for _, upload := range p.uploads {
		if err := c.upload(ctx, p.activity, upload); err != nil {
			c.abandon(ctx, p.activity)
			return fmt.Errorf("uploading %s: %w", upload.Local, err)
		}
	}
	return nil
}

func (c *siteCall) upload(ctx context.Context, activity client.Activity, upload translators.LocalFile) error {
	file, size, err := openInput(upload.Local)
	if err != nil {
		return err
	}
	defer file.Close()
	meter := newTransferMeter(c.progress, upload.Path, func() int64 { return size })
	defer meter.end()
	return c.Upload(ctx, activity, upload.Path, io.TeeReader(file, meter), size)
}

// abandon cancels a job even after an interrupt.
func (c *siteCall) abandon(ctx context.Context, activity client.Activity) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 15*time.Second)
	defer cancel()
	results, err := c.Terminate(ctx, activity)
	if err == nil {
		err = results[0].Err
	}
	if err != nil {
		c.note("job %s was not cancelled: %v", activity, err)
	} else {
		c.note("job %s was cancelled", activity)
	}
}
