package arc_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

const (
	get, post, put = http.MethodGet, http.MethodPost, http.MethodPut
	trivial        = `&(executable="/bin/true")`
)

// sign answers a certificate request as clients do.
func sign(t *testing.T, signer *certs.Credential, request string, lifetime time.Duration) string {
	t.Helper()
	block, _ := pem.Decode([]byte(request))
	asked := testenv.Must(x509.ParseCertificateRequest(block.Bytes))
	testenv.Check(t, asked.CheckSignature())
	var chain []byte
	for _, cert := range append([]*x509.Certificate{testenv.Must(signer.SignProxy(asked.PublicKey, certs.ProxyOptions{Lifetime: lifetime}))}, signer.Chain...) {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return string(chain)
}

func (r rest) delegate(signer *certs.Credential, lifetime time.Duration) string {
	r.t.Helper()
	made := r.want(201, post, "delegations?action=new", "")
	_, id, _ := strings.Cut(made.header.Get("Location"), "new/")
	r.want(200, put, "delegations/"+id, sign(r.t, signer, made.body, lifetime))
	return id
}

// TestDIRACSequence makes the requests of DIRAC's AREXComputingElement, in its order.
func TestDIRACSequence(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	r, gate := newREST(t, g, g.Alice, "1.0"), testenv.NewGate(t, g.Shared(), "pilot")
	type listing struct{ Delegation []struct{ ID string } }
	testenv.WantEqual(t, len(decode[listing](t, r.want(200, get, "delegations", "").body).Delegation), 0)
	r.delegate(g.Alice.Proxy, time.Hour)
	delegation := decode[listing](t, r.want(200, get, "delegations", "").body).Delegation[0].ID
	kept := r.want(200, post, "delegations/"+delegation+"?action=get", "").body
	if !strings.Contains(kept, "BEGIN CERTIFICATE") || strings.Contains(kept, "PRIVATE KEY") {
		t.Fatalf("want certificates and no key: %s", kept)
	}
	var ids [2]job.ID
	for i := range ids {
		ids[i] = r.submit(`&(executable="run.sh")(inputFiles=(run.sh "/opt/pilot/run.sh") )(stdout="p.out")(stderr="p.err")
			(environment=("STAMP" "0123"))(outputFiles=("p.out" "") ("p.err" ""))(queue=default)(count = 2)(countpernode = 2)(delegationid=` + delegation + `)`)
		testenv.WantEqual(t, r.act("status", ids[i]).State, "PREPARING")
	}
	session := "jobs/" + string(ids[0]) + "/session"
	r.want(200, put, session+"/run.sh", "#!/bin/sh\n"+gate.Wait()+"\necho $STAMP; cat $X509_USER_PROXY >&2\n", "Content-Type", "application/json")
	gate.Reached()
	renewed := sign(t, g.Alice.Proxy, r.want(201, post, "delegations/"+delegation+"?action=renew", "").body, 12*time.Hour)
	r.want(200, put, "delegations/"+delegation, renewed)
	testenv.WantEqual(t, r.act("delegations", ids[0]).Delegations, []string{delegation})
	gate.Open()
	g.Await(ids[0], job.Finished)
	testenv.WantEqual(t, r.act("status", ids[0]).State, "FINISHED")
	testenv.WantEqual(t, decode[struct{ File []string }](t, r.want(200, get, session, "").body).File, []string{"p.err", "p.out", "run.sh"})
	testenv.WantEqual(t, r.want(200, get, session+"/p.out", "").body, "0123\n")
	wantIn(t, r.want(200, get, session+"/p.err", "").body, renewed[:800])
	wantIn(t, r.want(200, get, "jobs/"+string(ids[0])+"/diagnose/errors", "").body, "finished")
	for _, id := range ids {
		testenv.WantEqual(t, r.act("kill", id).Code+r.act("clean", id).Code+r.act("status", id).State, "202202None")
	}
	wantIn(t, r.want(200, get, "info?schema=glue2", "").body, `{"Domains":{"AdminDomain":{`, `"RunningJobs":"0","WaitingJobs":"0"`)
}

func TestResources(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	r := newREST(t, g, g.Alice, "1.1")
	t.Run("formats", func(t *testing.T) {
		root := rest{t, g.Client(nil), g.URL + "/arex/"}
		for accept, want := range map[string]string{
			"application/json": `{"version":["1.0","1.1"]}`, "x/y, text/xml, application/json": "<versions><version>1.0</version>", "*/*": "<!DOCTYPE html>",
		} {
			wantIn(t, root.want(200, get, "rest", "", "Accept", accept).body, want)
		}
	})
	t.Run("jobs in bulk", func(t *testing.T) {
		made := r.post("new", `+(`+trivial+`)(&(executable="/bin/true")(queue="none"))(&(executable="/bin/false"))`)
		testenv.WantEqual(t, []string{made[0].Code, made[1].Code, made[2].Code}, []string{"201", "500", "201"})
		wantIn(t, made[1].Reason, "none")
		g.Await(made[0].ID)
		g.Await(made[2].ID)
		// HTCondor posts the listing back as it is.
		failed := r.post("info", r.want(200, get, "jobs?state=FAILED", "").body)
		activity := failed[0].Info.ComputingActivity
		testenv.WantEqual(t, []string{fmt.Sprint(len(failed)), activity.State[0], activity.ExitCode}, []string{"1", "arcrest:FAILED", "1"})
		asXML := r.want(201, post, "jobs?action=status", "<jobs><job><id>"+string(made[0].ID)+"</id></job><job><id>x</id></job></jobs>", "Accept", "text/xml")
		wantIn(t, asXML.body, "<state>FINISHED</state>", "<status-code>404</status-code><reason>Job not found</reason><id>x</id><state>None</state>")
		testenv.WantEqual(t, r.act("restart", made[0].ID).Reason, "Job has not failed")
		testenv.WantEqual(t, len(r.post("new&instances=3&queue=west", trivial)), 3)
		testenv.WantEqual(t, len(r.post("status", "")), 0)
	})
	t.Run("session", func(t *testing.T) {
		id := r.submit(`&(executable="/bin/true")(inputfiles=("last" ""))`)
		session := "jobs/" + string(id) + "/session/"
		r.want(200, put, session+"d/e/f", "0123456789")
		testenv.WantEqual(t, r.want(206, get, session+"/d//e/f", "", "Range", "bytes=2-6").body, "23456")
		wantIn(t, r.want(200, "PROPFIND", session+"d/e/", "", "Depth", "1").body, "/d/e/f</d:href>", "<d:getcontentlength>10<")
		r.want(202, http.MethodDelete, session+"d/e/f", "")
		r.want(404, get, session+"d/e/f", "")
		newREST(t, g, g.Bob, "1.0").want(404, get, session, "")
		if got := r.do(get, session+"../../../secret", ""); got.status < 400 {
			t.Errorf("a path that leaves the session got %d", got.status)
		}
		wantIn(t, r.want(200, get, "jobs/"+string(id)+"/diagnose/description", "").body, "Path>/bin/true<")
		r.want(404, get, "jobs/"+string(id)+"/diagnose/failed", "")
	})
	t.Run("delegations", func(t *testing.T) {
		made := r.want(201, post, "delegations?action=new&type=jwt", "", "X-Token-Delegation", "Bearer a.b.c")
		_, id, _ := strings.Cut(made.header.Get("Location"), "new/")
		wantIn(t, r.want(200, get, "delegations?type=jwt", "").body, id, `"type":"jwt"`)
		r.want(404, post, "delegations/"+id+"?action=get", "")
		newREST(t, g, g.Bob, "1.1").want(404, post, "delegations/"+id+"?action=delete", "")
		r.want(202, post, "delegations/"+id+"?action=delete", "")
		wantIn(t, r.post("new&delegation_id="+id, trivial)[0].Reason, id)
		made = r.want(201, post, "delegations?action=new", "")
		wantIn(t, r.want(403, put, strings.TrimPrefix(made.header.Get("Location"), "/arex/rest/1.1/"), sign(t, g.Bob.Proxy, made.body, time.Hour)).body, "signed by")
	})
	t.Run("refusals", func(t *testing.T) {
		wantIn(t, newREST(t, g, g.Stranger, "1.0").want(403, get, "jobs", "").body, "not mapped")
		wantIn(t, newREST(t, g, g.Alice, "2.0").want(404, get, "jobs", "").body, "no version")
		wantIn(t, r.want(501, post, "jobs?action=fly", "").body, "fly")
		wantIn(t, r.want(400, post, "jobs?action=status", `{"job":[`).body, "neither")
		wantIn(t, r.post("new", `&(executable="a`)[0].Reason, "line 1")
		wantIn(t, r.post("new", `<JobDefinition/>`)[0].Reason, "JobDefinition")
	})
}

func TestLimits(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.UploadWait, c.Limits.StagedBytes = config.Duration(time.Second), 1000 })
	r := newREST(t, g, g.Alice, "1.0")
	id := r.submit(`&(executable="/bin/true")(inputfiles=("data.bin" ""))`)
	wantIn(t, r.want(413, put, "jobs/"+string(id)+"/session/data.bin", strings.Repeat("x", 2000)).body, "limits.staged_bytes")
	g.Await(id, job.Failed)
	wantIn(t, r.act("info", id).Info.ComputingActivity.Error, "data.bin", "upload")
}

func TestSharedSamplesAreAccepted(t *testing.T) {
	t.Parallel()
	dir := testenv.Shared(t, "data/arc")
	g := rig.Start(t, func(c *config.Config) { c.Backends[0].Name = "fork" })
	r := newREST(t, g, g.Alice, "1.0")
	delegation := r.delegate(g.Alice.Proxy, time.Hour)
	for _, name := range []string{"arcsub-sample.adl", "arcsub-sample.xrsl", "dirac-style.xrsl", "helloworld.xrsl", "htcondor-23.9.adl"} {
		text := string(testenv.Must(os.ReadFile(dir + "/" + name)))
		r.submit(regexp.MustCompile(`DelegationID>\w+<`).ReplaceAllString(text, "DelegationID>"+delegation+"<"))
	}
}
