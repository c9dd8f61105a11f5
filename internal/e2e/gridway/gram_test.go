package gridway_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

// site is a gateway with the backends here, which shares the account's home, and lower, which does not.
type site struct {
	*rig.Gateway
	t     *testing.T
	lower *rig.Gateway
	ftp   *gridftp.Server
}

func startSite(t *testing.T) *site {
	t.Helper()
	testenv.Program(t, "globus-url-copy", "globus-gass-copy-progs")
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	home := needNamespaces(t)
	s := &site{Gateway: rig.New(t), t: t}
	s.lower = s.Sibling()
	s.Restart(rig.Backends(rig.Fork("here", 2), s.lower.AsBackend("lower", s.Admin)))
	s.AwaitSlots(34, 34)
	s.ftp = gridftp.StartIn(t, home, s.CA, testenv.Must(s.CA.Host("localhost", "127.0.0.1")), s.Alice.DN)
	return s
}

// upload is GridWay's prolog, which also makes the program executable.
func (s *site) upload(folder, program string, files map[string]string) {
	s.t.Helper()
	dir := s.t.TempDir()
	write(s.t, dir, files)
	run(s.t, s.Gateway, "globus-url-copy", "-cd", "file://"+dir+"/", s.ftp.URL+"/~/"+folder+"/")
	testenv.Check(s.t, os.Chmod(filepath.Join(s.ftp.Dir, folder, program), 0o755))
	s.t.Cleanup(func() { os.RemoveAll(filepath.Join(s.ftp.Dir, folder)) })
}

func (s *site) download(folder, name string) string {
	s.t.Helper()
	return run(s.t, s.Gateway, "globus-url-copy", s.ftp.URL+"/~/"+folder+"/"+name, "-")
}

func submitRSL(t *testing.T, g *rig.Gateway, id int, relations string) (contact string, _ job.ID) {
	t.Helper()
	contact = run(t, g, "globusrun", "-q", "-b", "-r", g.Gatekeeper+"/jobmanager", fmt.Sprintf(`&(jobtype="single")%s(environment=`+
		`(GW_HOSTNAME "localhost")(GW_USER "alice")(GW_JOB_ID %d)(GW_TASK_ID 0)(GW_ARRAY_ID -1)(GW_TOTAL_TASKS 0)(GW_RESTARTED 0))(count=1)`, relations, id))
	return contact, job.ID(strings.Split(contact, "/")[3])
}

func TestRSLFolderGoesWithTheJobAndReturnsAfterAKill(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	for id, backend := range []string{"here", "lower"} {
		folder, gate := fmt.Sprint(".gw_alice_", id), testenv.NewGate(t, s.Shared(), backend)
		s.upload(folder, ".wrapper", map[string]string{"in.txt": "data", ".wrapper": "#!/bin/sh\ncd $HOME/.gw_${GW_USER}_$GW_JOB_ID\n" + gate.Wait() +
			"\nmkdir sub; tr a-z A-Z <in.txt >sub/out.txt; echo DATA >in.txt; echo $HOME >home; echo EXIT_STATUS=3\n"})
		contact, jobID := submitRSL(t, s.Gateway, id, fmt.Sprintf(
			`(executable="%[1]s/.wrapper")(stdout="%[1]s/stdout.wrapper")(stderr="%[1]s/stderr.wrapper")(queue=%q)`, folder, backend))
		gate.Reached()
		s.Kill()
		gate.Open()
		s.Restart()
		s.Await(jobID, job.Finished)
		wantIn(t, run(t, s.Gateway, "globusrun", "-status", contact), "DONE")
		testenv.WantEqual(t, s.download(folder, "stdout.wrapper"), "EXIT_STATUS=3")
		testenv.WantEqual(t, read(t, s.ftp.Dir, folder+"/sub/out.txt")+read(t, s.ftp.Dir, folder+"/in.txt"), "DATADATA\n")
		testenv.WantEqual(t, read(t, s.ftp.Dir, folder+"/home") == s.ftp.Dir+"\n", backend == "here")
	}
	absent := s.Run(s.Alice, "globusrun", "-r", s.Gatekeeper, `&(executable=".gw_alice_9/.wrapper")(environment=(GW_USER alice)(GW_JOB_ID 9))`)
	wantIn(t, absent.Stdout+absent.Stderr, s.ftp.Dir+"/.gw_alice_9: no such file")
}

func (s *site) createWithExtension(lines string) string {
	s.t.Helper()
	const ns = "http://www.globus.org/namespaces/2004/10/gram/job"
	return post(s.t, s.Gateway, "/wsrf/services/ManagedJobFactoryService", `<ResourceID xmlns="`+ns+`">GW</ResourceID>`,
		`<createManagedJob xmlns="`+ns+`"><job xmlns="`+ns+`/description"><executable>job.sh</executable><directory>.gw_alice_2</directory>
		<environment><name>GW_USER</name><value>alice</value></environment><environment><name>GW_JOB_ID</name><value>2</value></environment>
		<stdin>/dev/null</stdin><stdout>stdout.execution</stdout><stderr>stderr.execution</stderr><count>1</count><queue>default</queue>
		<jobType>single</jobType><extensions><gw xmlns="">
CPULOAD_THRESHOLD=50
INPUT_FILES=in.txt
OUTPUT_FILES=out.txt,never.txt
RESTART_FILES=checkpoint
`+lines+`
</gw></extensions></job></createManagedJob>`)
}

func TestGatewayExtensionNamesTheFilesAndSteersEachLevel(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	const folder = ".gw_alice_2"
	s.upload(folder, "job.sh", map[string]string{"in.txt": "data ", "job.sh": "#!/bin/sh\n(cat in.txt; echo $SITE) >out.txt; echo said; touch unlisted\n"})
	for i, c := range []struct{ lines, site string }{
		{"REQUIREMENTS=MODE=\"ws\"\nRANK=QUEUE_FREENODECOUNT", "west"},
		{`REQUIREMENTS=HOSTNAME = "lower" &amp; QUEUE_NAME != "west" &amp; LRMS_TYPE = "gw"`, "east"},
		{"REQUIREMENTS=NODECOUNT > 2\nRANK=-QUEUE_FREENODECOUNT", "east"},
		{"RANK=-NODECOUNT", "here"},
	} {
		wantIn(t, s.createWithExtension(c.lines), "managedJobEndpoint")
		s.Await(s.Jobs()[i].ID, job.Finished)
		testenv.WantEqual(t, read(t, s.ftp.Dir, folder+"/out.txt"), "data "+c.site+"\n")
		wantIn(t, read(t, s.ftp.Dir, folder+"/stdout.execution"), "said")
		_, err := os.Stat(filepath.Join(s.ftp.Dir, folder, "unlisted"))
		testenv.WantEqual(t, err == nil, c.site == "here")
	}
	wantIn(t, s.createWithExtension("REQUIREMENTS=NODECOUNT > 99"), "here does not meet the REQUIREMENTS")
	wantIn(t, s.createWithExtension("RANK=1 +"), "RANK ends where")
}

func TestRSLNshJobStagesForItselfInAFreshHome(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "globus-url-copy", "globus-gass-copy-progs")
	testenv.Program(t, "globusrun", "globus-gram-client-tools")
	g := rig.New(t)
	trusted := filepath.Join(g.Shared(), "certificates")
	testenv.Check(t, os.CopyFS(trusted, os.DirFS(g.CA.TrustDir)))
	g.Restart(func(c *config.Config) { c.Backends[1].Env["X509_CERT_DIR"] = trusted })
	dir := t.TempDir()
	write(t, dir, map[string]string{"job.env": "EXIT_STATUS=0\n", "gw_wrapper.sh": "#!/bin/sh -e\nmkdir $HOME/.gw_${GW_USER}_$GW_JOB_ID\n" +
		"$GLOBUS_LOCATION/bin/globus-url-copy $1 file:$HOME/job.env\ncat $HOME/job.env\n"})
	url := startGASS(t, g) + "/" + dir
	for try := range 2 { // GridWay reuses its ids
		_, id := submitRSL(t, g, 7, fmt.Sprintf(`(executable="%[1]s/gw_wrapper.sh")(arguments="%[1]s/job.env")`+
			`(stdout="%[1]s/stdout.wrapper.%[2]d")(stderr="%[1]s/stderr.wrapper.%[2]d")(queue="west")`, url, try))
		g.Await(id, job.Finished)
		testenv.WantEqual(t, read(t, dir, fmt.Sprint("stderr.wrapper.", try))+read(t, dir, fmt.Sprint("stdout.wrapper.", try)), "EXIT_STATUS=0\n")
	}
}
