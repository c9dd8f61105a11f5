package bes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/translators"
)

// What the gateway adds to the job's directory at the site.
const (
	proxyFile  = ".gridgate-proxy"
	scriptFile = ".gridgate-run"
)

// tokenVariable lets a job be found in the site's documents.
const tokenVariable = "GRIDGATE_ATTEMPT"

// plainJSDL describes a task with no element of gridgate's own. What JSDL cannot say of the command goes
// into a shell script.
func (b *Backend) plainJSDL(ctx context.Context, task *federation.Task) (*etree.Element, error) {
	urlOf := func(path string) string { return task.URL(federation.SessionArea, path) }
	if b.storage != nil {
		urlOf = b.storage.Folder(task, task.Session).URL
	} else if task.Endpoint.URL == "" {
		return nil, job.Errorf(job.Refused, "the site must fetch and return files: set listen.https, or storage_url")
	}
	spec := b.describe(task, urlOf)
	spec.Name = strings.Join(strings.Fields(spec.Name), " ")
	spec.AppendOutput, spec.NotRerunnable, spec.Scratch, spec.GridWay = false, false, "", nil
	if task.Credential != nil && b.storage == nil {
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: proxyFile, URL: task.URL(federation.ControlArea, "proxy")})
		spec.Environment["X509_USER_PROXY"] = proxyFile
	}
	makeRelative(&spec)
	spec.Environment[tokenVariable] = task.Token
	definition, unsaid := translators.ToJSDL(&spec)
	if len(unsaid) > 0 && spec.Executable != "" && spec.Launch != job.LaunchMPI {
		if err := task.Account.WriteFile(ctx, runas.Path{Root: task.Session, Name: scriptFile}, moveIntoScript(&spec)); err != nil {
			return nil, err
		}
		spec.Environment = map[string]string{tokenVariable: task.Token}
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: scriptFile, URL: urlOf(scriptFile)})
		definition, unsaid = translators.ToJSDL(&spec)
	}
	if len(unsaid) > 0 {
		return nil, job.Errorf(job.Unsupported, "it speaks only standard BES, and %s", unsaid[0])
	}
	if b.storage != nil {
		return definition, unanswered(b.storage.Folder(task, task.Session).Send(ctx, spec.StageIn))
	}
	return definition, nil
}

// makeRelative spares a job that starts in its session directory the named file systems, which few sites have.
func makeRelative(spec *job.Spec) {
	if spec.Directory != "" {
		return
	}
	paths := []*string{&spec.Stdin, &spec.Stdout, &spec.Stderr}
	for _, transfers := range [][]job.Transfer{spec.StageIn, spec.StageOut} {
		for i := range transfers {
			paths = append(paths, &transfers[i].Path)
		}
	}
	for _, path := range paths {
		*path = strings.TrimPrefix(*path, job.SessionDir+"/")
	}
	spec.Executable = strings.Replace(spec.Executable, job.SessionDir, ".", 1)
}

// moveIntoScript makes the spec run a script, and returns its text.
func moveIntoScript(spec *job.Spec) []byte {
	script := []byte("session=$PWD\n")
	for i, input := range spec.StageIn {
		if input.Executable {
			script, spec.StageIn[i].Executable = fmt.Appendf(script, "chmod u+x -- %s\n", word(input.Path)), false
		}
	}
	script = fmt.Appendf(script, "program=%s\ncase $program in */*) ;; *) [ ! -f \"$program\" ] || program=./$program ;; esac\nset -- env --", word(spec.Executable))
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		script = fmt.Appendf(script, " %s", word(name+"="+spec.Environment[name]))
	}
	// Through a shell, since env would take a program with = in its name for a variable.
	script = append(script, ` /bin/sh -c 'exec "$0" "$@"' "$program"`...)
	for _, argument := range spec.Arguments {
		script = fmt.Appendf(script, " %s", word(argument))
	}
	script = fmt.Appendf(script, `
[ %[1]d = 1 ] && exec "$@"
started=0 pids= worst=0
while [ $started -lt %[1]d ]; do "$@" <%[2]s & pids="$pids $!" started=$((started + 1)); done
for pid in $pids; do wait "$pid"; code=$?; [ $worst != 0 ] || worst=$code; done
exit $worst
`, spec.ProcessCount(), word(cmp.Or(spec.Stdin, "/dev/null")))
	spec.Executable, spec.Arguments, spec.Launch, spec.Processes = "/bin/sh", []string{scriptFile}, job.LaunchSingle, 0
	return script
}

// word quotes a text for the script, where $session stands for the job's directory.
func word(text string) string {
	return "'" + strings.NewReplacer("'", `'\''`, job.SessionDir, `'"$session"'`).Replace(text) + "'"
}
