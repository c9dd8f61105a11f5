package ws_test

import (
	"crypto/x509"
	"slices"
	"testing"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

func (c *caller) published() *x509.Certificate {
	c.t.Helper()
	factory := wsrf.ReadReference(c.call(c.factory("GW"), c.reading(c.Edition.Job.Name("delegationFactoryEndpoint"))).ChildElements()[0])
	return testenv.Must(jdd.ReadChain(c.call(factory, c.reading(jdd.Delegation.Name("CertificateChain")))))[0]
}

func token(request *etree.Element, signer *pki.User, onto *x509.Certificate) (*etree.Element, *x509.Certificate) {
	proxy := testenv.Must(signer.Proxy.SignProxy(onto.PublicKey, certs.ProxyOptions{Limited: true}))
	jdd.AddChain(request, slices.Concat([]*x509.Certificate{proxy}, signer.Proxy.Chain))
	return request, proxy
}

func TestDelegationAndRefresh(t *testing.T) {
	c := start(t, jdd.GT40)
	own, bobs := c.published(), c.as(c.Bob).published()
	host := testenv.Must(certs.LoadCredential(c.Dir+"/hostcert.pem", c.Dir+"/hostkey.pem")).Chain[0]
	for _, other := range []*x509.Certificate{bobs, host} {
		if slices.Equal(own.RawSubjectPublicKeyInfo, other.RawSubjectPublicKeyInfo) {
			t.Fatalf("Alice is to delegate onto the key of %s", other.Subject)
		}
	}
	factory := c.service("DelegationFactoryService")
	request, _ := token(jdd.Trust.New("RequestSecurityToken"), c.Alice, bobs)
	c.refused(factory, request, "BaseFault", "for the key of the CertificateChain")
	request, _ = token(jdd.Trust.New("RequestSecurityToken"), c.Bob, own)
	c.refused(factory, request, "BaseFault", "may not delegate")

	request, first := token(jdd.Trust.New("RequestSecurityToken"), c.Alice, own)
	delegation := wsrf.ReadReference(c.call(factory, request).ChildElements()[0])
	gate := testenv.NewGate(t, c.Shared(), "gate")
	description := string(soap.Marshal(c.Write(jdd.Job{
		Credential: delegation, Executable: "/bin/sh", Directory: "${GLOBUS_SCRATCH_DIR}",
		Arguments: []string{"-c", "cp $X509_USER_PROXY before; " + gate.Wait() + "; cp $X509_USER_PROXY after"},
	})))
	c.as(c.Bob).refused(c.factory("GW"), c.creation(description), "BaseFault", "delegate again")
	_, id := c.create(description)
	c.Await(id, job.Running)
	gate.Reached()

	c.Restart()
	request, second := token(jdd.Delegation.New("refreshRequest"), c.Alice, c.published())
	c.call(delegation, request)
	gate.Open()
	c.Await(id, job.Finished)
	for name, want := range map[string]*x509.Certificate{"before": first, "after": second} {
		if !testenv.Must(certs.ParseCredential([]byte(c.Read(id, name)))).Chain[0].Equal(want) {
			t.Errorf("%s the refresh, the job has another proxy", name)
		}
	}
	c.call(delegation, c.WSRF.Lifetime.New("Destroy"))
	c.refused(c.factory("GW"), c.creation(description), "BaseFault", "delegate again")
	c.checkSchemas()
}
