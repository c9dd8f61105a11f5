package parcel

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"gridgate/federation"
	"gridgate/internal/runas"
)

// jobFolder holds the job's own files in both archives, and at the site.
const jobFolder = "job"

func memberOf(sessionPath string) string { return path.Join(jobFolder, sessionPath) }

// Write makes the script or the archive of inputs.
func (s Script) Write(ctx context.Context, w io.Writer, task *federation.Task, file string) error {
	if file == ScriptFile {
		_, err := io.WriteString(w, scriptOf(task, s.OutputURL, s.ProxyRefresh))
		return err
	}
	p := &packer{Writer: tar.NewWriter(w), task: task}
	spec := Spec(task)
	for _, input := range spec.StageIn {
		if err := p.add(ctx, path.Clean(input.URL), input.Executable); err != nil {
			return err
		}
	}
	for _, output := range spec.StageOut {
		// A stream comes back whole, so what it is to be appended to must go with the job.
		if spec.AppendOutput && (output.Path == spec.Stdout || output.Path == spec.Stderr) {
			if err := p.add(ctx, path.Clean(output.URL), false); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if err := p.addProxy(); err != nil {
		return err
	}
	return p.Close()
}

type packer struct {
	*tar.Writer
	task *federation.Task
}

// add packs a file or a folder of the session directory. Below a folder, links to folders are left out.
func (p *packer) add(ctx context.Context, name string, executable bool) error {
	account, local := p.task.Account, runas.Path{Root: p.task.Session, Name: name}
	found, err := account.Stat(ctx, local)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: memberOf(name), Mode: int64(found.Mode.Perm() | 0o600), ModTime: found.ModTime}
	if executable {
		header.Mode |= 0o100
	}
	if found.Mode.IsDir() {
		header.Typeflag = tar.TypeDir
		return p.addFolder(ctx, header, local)
	}
	file, err := account.Open(ctx, local, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Size = found.Size
	if err := p.WriteHeader(header); err != nil {
		return err
	}
	_, err = io.CopyN(p, file, header.Size)
	return err
}

func (p *packer) addFolder(ctx context.Context, header *tar.Header, folder runas.Path) error {
	entries, err := p.task.Account.List(ctx, folder)
	if err == nil {
		err = p.WriteHeader(header)
	}
	for _, entry := range entries {
		if err != nil {
			return err
		}
		child := runas.Path{Root: folder.Root, Name: filepath.Join(folder.Name, entry.Name)}
		if target, broken := p.task.Account.Stat(ctx, child); entry.Mode.IsDir() || (broken == nil && target.Mode.IsRegular()) {
			err = p.add(ctx, child.Name, false)
		}
	}
	return err
}

// addProxy packs the user's proxy, and how curl can fetch one that has replaced it.
func (p *packer) addProxy() error {
	task := p.task
	if task.Credential == nil {
		return nil
	}
	proxy, err := task.Credential.PEM()
	if err != nil {
		return err
	}
	files := map[string][]byte{"proxy": proxy}
	if task.Endpoint.URL != "" {
		files["proxy.curl"] = fmt.Appendf(nil, "url = %q\n", task.URL(federation.ControlArea, filepath.Base(task.ProxyFile())))
		if task.Endpoint.CA != nil && task.Endpoint.CA() != nil {
			files["gateway.pem"], files["proxy.curl"] = task.Endpoint.CA(), append(files["proxy.curl"], "cacert = gateway.pem\n"...)
		}
	}
	for name, text := range files {
		if err := p.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(text)), ModTime: time.Now().Add(-time.Minute)}); err != nil {
			return err
		}
		if _, err := p.Write(text); err != nil {
			return err
		}
	}
	return nil
}
