package gridway_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

const (
	factory    = `xmlns:bes="http://schemas.ggf.org/bes/2006/08/bes-factory"`
	passPhrase = "open sesame 42"
)

// createActivity has the shape of GridWay's request. Its files are in the folder that url leads to.
func createActivity(url, inEachStaging, afterDescription string) string {
	var staging string
	for _, file := range [][2]string{{"gw_wrapper.sh", "Source"}, {"in.txt", "Source"}, {"empty.txt", "Source"}, {"stdout.wrapper.0", "Target"}, {"stderr.wrapper.0", "Target"}} {
		staging += fmt.Sprintf(`<DataStaging><FileName>%[1]s</FileName><CreationFlag>overwrite</CreationFlag><%[2]s><URI>%[3]s/%[1]s</URI></%[2]s>%[4]s</DataStaging>`,
			file[0], file[1], url, inEachStaging)
	}
	return `<bes:CreateActivity ` + factory + `><bes:ActivityDocument><JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription>
		<Application><POSIXApplication xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"><Executable>./gw_wrapper.sh</Executable>
		<Output>stdout.wrapper.0</Output><Error>stderr.wrapper.0</Error><Environment name="GW_USER">alice</Environment>
		<Environment name="GW_JOB_ID">0</Environment><Environment name="HOME" filesystemName="HOME"/></POSIXApplication></Application>` +
		staging + `</JobDescription>` + afterDescription + `</JobDefinition></bes:ActivityDocument></bes:CreateActivity>`
}

// about is a request on a job, with the reference that GridWay invents after its own restart.
func about(operation string, id job.ID) string {
	return fmt.Sprintf(`<bes:%[1]s %[2]s><bes:ActivityIdentifier><ReferenceParameters xmlns="http://www.w3.org/2005/08/addressing">
		<JobIdentifier xmlns="http://www.icenigrid.org/service/gridsam"><ID>%[3]s</ID></JobIdentifier></ReferenceParameters></bes:ActivityIdentifier></bes:%[1]s>`,
		operation, factory, id)
}

// runAcrossAKill runs the job of a createActivity whose files are in dir.
func runAcrossAKill(t *testing.T, g *rig.Gateway, path, request, dir string) job.ID {
	t.Helper()
	gate := testenv.NewGate(t, g.Shared(), "gate")
	write(t, dir, map[string]string{"in.txt": "data", "empty.txt": "", "gw_wrapper.sh": "#!/bin/sh\n" + gate.Wait() + "\ncat $HOME/in.txt empty.txt\n"})
	wantIn(t, post(t, g, path, "", request), "<ID ", "<unic:ResourceId")
	id := g.Jobs()[0].ID
	g.Await(id, job.Running)
	gate.Reached()
	g.Restart()
	gate.Open()
	g.Await(id, job.Finished)
	wantIn(t, post(t, g, path, "", about("GetActivityStatuses", id)), `state="Finished"`)
	testenv.WantEqual(t, read(t, dir, "stdout.wrapper.0")+read(t, dir, "stderr.wrapper.0"), "data")
	return id
}

func TestUNICOREDialectStagesFromAPlainGASSServer(t *testing.T) {
	t.Parallel()
	g, dir := rig.Start(t), t.TempDir()
	const noLogin = `<Credential xmlns="http://schemas.ogf.org/hpcp/2007/11/ac"><UsernameToken
		xmlns="http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"><Username>***</Username><Password>***</Password></UsernameToken></Credential>`
	runAcrossAKill(t, g, "//SITE/services/BESFactory?res=default_bes_factory", createActivity(startGASS(t, g, "-i")+"/"+dir, noLogin, ""), dir)
}

func TestGridSAMDialectStagesWithAProxyFromMyProxy(t *testing.T) {
	t.Parallel()
	const path = "/gridsam/services/bes?wsdl"
	g := rig.Start(t, func(c *config.Config) { c.Log.Level = "debug" })
	host := testenv.Must(g.CA.Host("localhost"))
	ftp, port := gridftp.Start(t, g.CA, host, g.Alice.DN), startMyProxy(t, g, host)
	request := func(server, phrase string) string {
		return createActivity(ftp.URL+"/"+ftp.Dir, "", fmt.Sprintf(`<MyProxy xmlns="urn:gridsam:myproxy"><ProxyServer>%s</ProxyServer><ProxyServerPort>%s</ProxyServerPort>
			<ProxyServerUserName>alice</ProxyServerUserName><ProxyServerPassPhrase>%s</ProxyServerPassPhrase></MyProxy>`, server, port, phrase))
	}
	said := post(t, g, path, "", request("localhost", passPhrase+"!"))
	wantIn(t, said, "MyProxy server localhost", "the server refused", "invalid")
	wantIn(t, post(t, g, path, "", request("127.0.0.1", passPhrase)), "not 127.0.0.1")
	wantIn(t, post(t, g, path, "", request("localhost", "a\nCOMMAND=3")), "line end")
	id := runAcrossAKill(t, g, path, request("localhost", passPhrase), ftp.Dir)
	said += post(t, g, path, "", about("GetActivityDocuments", id))
	wantIn(t, said, "ProxyServerUserName")
	if strings.Contains(said+g.Log()+read(t, g.Config.DataDir, "gridgate.db"), passPhrase) {
		t.Error("the pass phrase is in a reply, the log or the store")
	}
	g.Reload(func(c *config.Config) { c.Outbound.Allow = nil })
	wantIn(t, post(t, g, path, "", request("localhost", passPhrase)), "MyProxy server localhost", "outbound")
}

// startMyProxy runs a server for each connection, as inetd does, and stores Alice's credential there.
func startMyProxy(t *testing.T, g *rig.Gateway, host *pki.Entity) (port string) {
	t.Helper()
	program, dir := testenv.Program(t, "myproxy-server", "myproxy-server"), testenv.Dir(t)
	env, account := gridftp.Globus(t, dir, g.CA, host, nil)
	write(t, dir, map[string]string{"config": "accepted_credentials \"*\"\nauthorized_retrievers \"*\"\ndefault_retrievers \"*\"\n"})
	store := filepath.Join(dir, "store")
	testenv.Check(t, os.Mkdir(store, 0o700))
	if account != nil {
		testenv.Check(t, os.Chown(store, int(account.Uid), int(account.Gid)))
	}
	listener := testenv.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.AcceptTCP(); err == nil; conn, err = listener.AcceptTCP() {
			socket := testenv.Must(conn.File())
			conn.Close()
			daemon := exec.CommandContext(t.Context(), program, "-c", filepath.Join(dir, "config"), "-s", store)
			daemon.Stdin, daemon.Stdout, daemon.Env, daemon.SysProcAttr = socket, socket, env, &syscall.SysProcAttr{Credential: account}
			_ = daemon.Run() // its client judges it
			socket.Close()
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	storing := g.Command(g.Alice, testenv.Program(t, "myproxy-init", "myproxy"), "-s", "localhost", "-p", port, "-l", "alice", "-S", "-c", "2", "-t", "1",
		"-C", g.Alice.CertFile, "-y", g.Alice.KeyFile)
	storing.Stdin = strings.NewReader(passPhrase + "\n")
	storing.Env = append(storing.Env, "MYPROXY_SERVER_DN="+host.DN)
	if printed, err := storing.CombinedOutput(); err != nil {
		t.Fatalf("myproxy-init: %v: %s", err, printed)
	}
	return port
}
