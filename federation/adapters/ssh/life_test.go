package ssh_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/ssh"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

func TestJobsShareOneConnectionAndSurviveItsLoss(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *ssh.Options) { o.Slots = 20 })
	gate := testenv.NewGate(t, r.Shared, "gate")
	end := testenv.NewGate(t, r.Shared, "end")
	id := r.Accept(fedtest.Shell("echo before; " + gate.Wait() + "; echo after; exec 8<" + r.Shared + "/end; exit 3"))
	var others []job.ID
	for range 15 {
		others = append(others, r.Accept(fedtest.Shell("true")))
	}
	for _, other := range others {
		r.Await(other, job.Finished)
	}
	r.Await(id, job.Running)
	testenv.WantEqual(t, r.server.Connections(), 1)

	r.server.SetDown(true)
	gate.Open()
	if end.Reached(); !end.Deserted(testenv.Patience) {
		t.Fatal("the job did not end")
	}
	r.server.SetDown(false)
	j := r.Await(id, job.Finished)
	testenv.WantEqual(t, []int{*j.ExitCode, len(j.Attempts), r.server.Connections()}, []int{3, 1, 2})
	testenv.WantEqual(t, r.Read(id, "out"), "before\nafter\n")
}

func TestNoProcessOutlivesItsJob(t *testing.T) {
	t.Parallel()
	r := start(t)
	tests := map[string]func(*testing.T){}
	for name, script := range map[string]string{
		"daemon":    `setsid setsid WAIT; sleep 600`,
		"unmarked":  `env -i setsid WAIT`,
		"stubborn":  `trap '' TERM; WAIT`,
		"suspended": `WAIT`,
		"leftover":  `setsid setsid WAIT; ` + "cat " + r.Shared + "/exit",
	} {
		tests[name] = func(t *testing.T) {
			gate := testenv.NewGate(t, r.Shared, name)
			var exit *testenv.Gate
			if name == "leftover" {
				exit = testenv.NewGate(t, r.Shared, "exit")
			}
			id := r.Accept(fedtest.Shell(strings.Replace(script, "WAIT", gate.Wait(), 1)))
			gate.Reached()
			r.Await(id, job.Running)
			if name == "suspended" {
				testenv.Must(r.Suspend(t.Context(), r.Alice, id))
				r.Await(id, job.Suspended)
			}
			if exit != nil {
				exit.Open()
			} else {
				testenv.Must(r.Cancel(t.Context(), r.Alice, id))
			}
			r.Await(id)
			testenv.WantEqual(t, gate.Deserted(0), true)
		}
	}
	batchtest.Together(t, tests)
}

// A restart of the host is played by killing the job's processes, under another boot id.
func TestAJobThatWasKilledIsDeadOnlyIfTheHostRestarted(t *testing.T) {
	for want, restarted := range map[job.Code]bool{job.Lost: false, job.SiteFailed: true} {
		t.Run(string(want), func(t *testing.T) {
			t.Parallel()
			r := start(t)
			gate := testenv.NewGate(t, r.Shared, "gate")
			spec := fedtest.Shell("echo started; " + gate.Wait())
			spec.NotRerunnable = true
			id := r.Accept(spec)
			gate.Reached()
			attempt := r.Await(id, job.Running).Attempt()
			keeper, _, _ := strings.Cut(attempt.Handle, ".")
			if restarted {
				testenv.Check(t, os.WriteFile(filepath.Join(r.options.Login.Dir, attempt.Token, keeper+".boot"), []byte("earlier\n"), 0o600))
			}
			testenv.Check(t, syscall.Kill(-testenv.Must(strconv.Atoi(keeper)), syscall.SIGKILL))
			batchtest.Fails(t, r.Site, id, want, map[bool]string{true: "was restarted", false: "cannot be learnt"}[restarted])
			testenv.WantEqual(t, r.Read(id, "out"), "started\n")
		})
	}
}

func TestMappedAccountsLogInForThemselves(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *ssh.Options) { o.Login.MapAccounts = true })
	printed := batchtest.Output(r.Site, fedtest.Shell("echo $USER; pwd"))
	testenv.WantEqual(t, strings.HasPrefix(printed, r.server.User+"\n"+r.options.Login.Dir+"/"+r.server.User+"/"), true)
	r.Alice.Accounts = map[string]string{"site": "stranger"}
	batchtest.Fails(t, r.Site, r.Accept(fedtest.Shell("true")), job.Refused, "as stranger: the host refused the key")
}

func TestAProbeSaysWhatIsWrongWithTheHost(t *testing.T) {
	for name, c := range map[string]struct{ setting, dir, want string }{
		"a folder of another's": {dir: "/usr", want: "set ssh.dir to a folder of its own"},
		"a forced command":      {setting: "ForceCommand echo go away", want: `no forced command, but answered "go away"`},
		"a talkative login":     {setting: `ForceCommand case $SSH_ORIGINAL_COMMAND in exec*) echo welcome; eval "$SSH_ORIGINAL_COMMAND";; esac`, want: "needs the sftp subsystem"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := optionsFor(sshd.Start(t, c.setting))
			if c.dir != "" {
				options.Login.Dir = c.dir
			}
			backend := ssh.New(options)
			defer backend.Close()
			_, err := backend.Probe(t.Context())
			testenv.WantError(t, err, c.want)
		})
	}
}

func TestTheHostsLoadIsMeasured(t *testing.T) {
	t.Parallel()
	backend := ssh.New(optionsFor(sshd.Start(t)))
	defer backend.Close()
	measured := testenv.Must(backend.Measure(t.Context()))
	if len(measured) != 5 || measured["free_memory_bytes"] < 1<<20 || measured["free_disk_bytes"] < 1<<20 {
		t.Errorf("the variables are %v", measured)
	}
}
