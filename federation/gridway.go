package federation

import (
	"context"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// gridWayFolder is the name of the folder that GridWay keeps for a job in its HOME. It is empty for any other job.
func gridWayFolder(spec *job.Spec) string {
	user, id := spec.Environment["GW_USER"], spec.Environment["GW_JOB_ID"]
	if user == "" || id == "" || strings.ContainsAny(user+id, "/\x00") {
		return ""
	}
	return ".gw_" + user + "_" + id
}

// adoptGridWay writes into a job from GridWay what GridWay takes for granted at a site.
func (f *Federation) adoptGridWay(ctx context.Context, j *job.Job) error {
	spec, folder := &j.Spec, gridWayFolder(&j.Spec)
	if folder == "" {
		return nil
	}
	spec.StageIn, spec.StageOut = markPlainGASS(spec.StageIn), markPlainGASS(spec.StageOut)
	switch {
	case !spec.StartInHome:
	case slices.ContainsFunc(spec.StageIn, func(t job.Transfer) bool { return t.Path == spec.Executable }):
		// The wrapper does its own staging, but none if it finds the folder of an earlier job or attempt.
		spec.StartInHome, spec.NotRerunnable = false, true
	case len(spec.StageIn)+len(spec.StageOut) == 0 && (spec.Directory == folder || strings.HasPrefix(spec.Executable, folder+"/")):
		account, err := f.account(ctx, j.Account)
		if err != nil || account.Home == "" {
			return err
		}
		carryFolder(ctx, spec, account, folder)
	}
	return nil
}

// markPlainGASS knows that GridWay's only http server is a GASS server.
func markPlainGASS(transfers []job.Transfer) []job.Transfer {
	transfers = slices.Clone(transfers)
	for i, t := range transfers {
		transfers[i].GASS = t.GASS || strings.HasPrefix(t.URL, "http://")
	}
	return transfers
}

// carryFolder stages the folder from the account's home to the job's, and back. Where those are the same, nothing moves.
func carryFolder(ctx context.Context, spec *job.Spec, account *runas.Account, folder string) {
	transfer := func(name string) job.Transfer {
		inHome := url.URL{Scheme: "file", Path: filepath.Join(account.Home, folder) + "/" + name}
		return job.Transfer{Path: job.HomeDir + "/" + folder + "/" + name, URL: inHome.String()}
	}
	gw := spec.GridWay
	if gw == nil || spec.Directory != folder {
		spec.StageIn, spec.StageOut = []job.Transfer{transfer("")}, []job.Transfer{transfer("")}
		return
	}
	for _, name := range localNames(gw.InputFiles, gw.RestartFiles, []string{spec.Executable, spec.Stdin}) {
		found, err := account.Stat(ctx, runas.Path{Root: account.Home, Name: filepath.Join(folder, name)})
		if err != nil {
			continue // a first run has no restart files, and a program may be on PATH
		}
		if found.Mode.IsDir() {
			name += "/"
		}
		input := transfer(name)
		input.Executable = !found.Mode.IsDir() && found.Mode&0o100 != 0
		spec.StageIn = append(spec.StageIn, input)
	}
	for _, name := range localNames(gw.RestartFiles) {
		spec.Wishes.Checkpoints = append(spec.Wishes.Checkpoints, transfer(name).Path)
	}
	for _, name := range localNames(gw.OutputFiles, gw.RestartFiles, []string{spec.Stdout, spec.Stderr}) {
		output := transfer(name)
		output.Optional = true // GridWay judges what is missing when it fetches them
		spec.StageOut = append(spec.StageOut, output)
	}
}

// localNames lists, once each, the names that lie inside a folder.
func localNames(lists ...[]string) (names []string) {
	for _, name := range slices.Concat(lists...) {
		if filepath.IsLocal(name) && !strings.Contains(name, "\x00") {
			names = append(names, filepath.Clean(name))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// environmentFor is what the backend adds to a job's environment. GridWay's wrapper looks for globus-url-copy
// only under GLOBUS_LOCATION, which a grid sets for itself.
func (m *member) environmentFor(spec *job.Spec) map[string]string {
	if gridWayFolder(spec) == "" || m.latest.Load().site.Judges {
		return m.Env
	}
	env := map[string]string{"GLOBUS_LOCATION": "/usr"}
	maps.Copy(env, m.Env)
	return env
}
