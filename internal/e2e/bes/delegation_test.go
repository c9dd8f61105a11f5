package bes_test

import (
	"strings"
	"testing"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestSubmitDelegatesAndRenewRenews(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	gate := testenv.NewGate(t, g.Shared(), "gate")
	file := write(t, g.Dir, "job.xml", jsdlOf(shell(`cp "$X509_USER_PROXY" before; `+gate.Wait()+`; cp "$X509_USER_PROXY" after`)))
	id := job.ID(strings.TrimSpace(gridgate(t, g, 0, "submit", file).Stdout))
	g.Await(id, job.Running)
	gate.Reached()

	fresh := testenv.Must(g.CA.User("alice")) // it replaces her proxy file
	if result := g.Run(g.Bob, rig.Gridgate, "renew", g.URL, string(id)); result.Code != 1 || !strings.Contains(result.Stderr, "there is no job") {
		t.Errorf("Bob's renewal gave %+v", result)
	}
	testenv.WantEqual(t, gridgate(t, g, 0, "renew", string(id)).Stdout, "renewed "+string(id)+"\n")
	gate.Open()
	g.Await(id, job.Finished)
	for name, issuer := range map[string]*certs.Credential{"before": g.Alice.Proxy, "after": fresh.Proxy} {
		proxy := testenv.Must(certs.ParseCredential([]byte(g.Read(id, name))))
		if peer := testenv.Must(g.Trust().Verify(proxy.Chain)); !peer.Limited || !proxy.Chain[1].Equal(issuer.Chain[0]) {
			t.Errorf("%s the renewal, the job's proxy is %+v, issued by %s", name, peer, proxy.Chain[1].Subject)
		}
	}
	testenv.WantEqual(t, gridgate(t, g, 0, "run", "--no-delegate", "--", "/bin/sh", "-c", "echo ${X509_USER_PROXY-none}").Stdout, "none\n")
}

func TestOnlyOnesOwnCredentialIsDelegated(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	definition, _ := translators.ToJSDL(new(sleeper()))
	_, err := g.BES(g.Alice).CreateWithProxy(t.Context(), definition, "", client.Delegation{From: g.Bob.Proxy})
	testenv.WantError(t, err, "may not delegate the credential of "+g.Bob.DN)
	testenv.WantEqual(t, len(g.Jobs()), 0)
}
