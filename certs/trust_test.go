package certs_test

import (
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func TestRevocationListsFromOpenSSL(t *testing.T) {
	dir := t.TempDir()
	ca, base := newCA(t, dir, nil, "/O=Lab/CN=CA", `"/O=Lab/*"`)
	good, bad := issue(t, ca, "/O=Lab/CN=good"), issue(t, ca, "/O=Lab/CN=bad")
	ca.revoke(bad)
	sound, trust := ca.crl(""), testenv.Must(certs.OpenTrust(dir, nil))
	der, _ := pem.Decode([]byte(sound))

	for name, c := range map[string]struct{ crl, fault string }{
		"version 1":     {crl: sound},
		"version 2":     {crl: ca.crl("-crlexts version2")},
		"DER":           {crl: string(der.Bytes)},
		"with its text": {crl: "Certificate Revocation List (CRL):\r\n" + strings.ReplaceAll(sound, "\n", "\r\n")},
		"out of date":   {ca.crl("-crl_lastupdate 20200101000000Z -crl_nextupdate 20200201000000Z"), "expired at 2020-02-01T00:00:00Z"},
		"not yet valid": {ca.crl("-crl_lastupdate 20990101000000Z"), "is not valid before 2099"},
		"by a namesake": {issue(t, nil, ca.dn).crl(""), "is not signed by its CA"},
		"cut short":     {sound[:100], "cannot be read"},
		"empty":         {"", "cannot be read"},
		"an error page": {"<html>Not Found</html>", "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			wantVerdict(t, trust, bad.Credential, "")
			write(t, base+".r0", c.crl)
			defer os.Remove(base + ".r0")
			wantVerdict(t, trust, good.Credential, c.fault)
			testenv.WantError(t, errors.Join(trust.Problems()...), c.fault)
			if c.fault == "" {
				wantVerdict(t, trust, bad.Credential, "/O=Lab/CN=bad has been revoked")
				wantVerdict(t, trust, delegate(bad.Credential, certs.ProxyOptions{}), "has been revoked")
			}
		})
	}
}

func TestFirstCRLExpiry(t *testing.T) {
	dir := t.TempDir()
	late, lateBase := newCA(t, dir, nil, "/O=Late", `"*"`)
	early, earlyBase := newCA(t, dir, nil, "/O=Early", `"*"`)
	trust := testenv.Must(certs.OpenTrust(dir, nil))
	want := func(words string) {
		t.Helper()
		first, ca := trust.FirstCRLExpiry()
		testenv.WantEqual(t, first.Format(time.DateOnly)+ca, words)
	}
	want("0001-01-01")
	write(t, lateBase+".r0", late.crl("-crl_nextupdate 20990101000000Z"))
	want("2099-01-01/O=Late")
	write(t, earlyBase+".r0", early.crl("-crl_lastupdate 20200101000000Z -crl_nextupdate 20200201000000Z"))
	want("2020-02-01/O=Early")
}

func TestAnIntermediateCAIsBoundByItsParent(t *testing.T) {
	dir := t.TempDir()
	root, rootBase := newCA(t, dir, nil, "/O=Root", `"/O=Lab/CN=CA"`)
	ca, base := newCA(t, dir, root, "/O=Lab/CN=CA", `"/O=Lab/*"`)
	user, trust := issue(t, ca, "/O=Lab/CN=user"), testenv.Must(certs.OpenTrust(dir, nil))
	user.Chain = append(user.Chain, ca.Chain...)
	write(t, rootBase+".r0", root.crl(""))
	wantVerdict(t, trust, user.Credential, "")
	wantVerdict(t, trust, issue(t, root, "/O=Lab/CN=user").Credential, "policy of the CA /O=Root does not let it sign /O=Lab/CN=user")
	wantVerdict(t, trust, issue(t, user, "/O=Lab/CN=friend").Credential, "not from a trusted CA")
	wantVerdict(t, trust, issue(t, ca, "/O=Lab/CN=old", "-sha1").Credential, "signed with ECDSA-SHA1")

	root.revoke(ca)
	write(t, rootBase+".r0", root.crl(""))
	wantVerdict(t, trust, user.Credential, "/O=Lab/CN=CA has been revoked")
	testenv.Check(t, errors.Join(os.Remove(rootBase+".r0"), os.Remove(base+".0")))
	wantVerdict(t, trust, user.Credential, "not from a trusted CA (its issuer is /O=Lab/CN=CA)")
}

func TestSigningPolicies(t *testing.T) {
	const caDN, outside = "/O=Lab/CN=Dean's CA/emailAddress=ca@example.org", "does not let it sign"
	dir := t.TempDir()
	ca, base := newCA(t, dir, nil, caDN, `"*"`)
	user, trust := issue(t, ca, "/O=Lab/OU=People/CN=A User"), testenv.Must(certs.OpenTrust(dir, nil))
	sound := policyFor(caDN, `"/O=Lab/*"`)
	for name, c := range map[string]struct{ policy, refusal string }{
		"several subjects":     {policy: policyFor(caDN, "\"/O=Other/*\"\n  \"/O=Lab/OU=People/CN=A User\"")},
		"another case":         {policy: strings.ToLower(sound)},
		"an old Email=":        {policy: strings.Replace(sound, "emailAddress", "Email", 1)},
		"comments, tabs, CRLF": {policy: "\ufeff# it's a comment\r\n\r\n " + strings.NewReplacer("\n", "\r\n", " globus ", "\tglobus\t").Replace(sound)},
		"the second entry":     {policy: policyFor("/O=Other", `"/O=Other/*"`) + sound},
		"no inner quotes":      {policy: policyFor(caDN, "/O=Lab/*")},
		"another namespace":    {policyFor(caDN, `"/O=Other/*"`), outside},
		"only a prefix":        {policyFor(caDN, `"/O=Lab"`), outside},
		"? is no wildcard":     {policyFor(caDN, `"/O=La?/*"`), outside},
		"another CA's":         {policyFor("/O=Other", `"*"`), outside},
		"no right to sign":     {strings.Replace(sound, "CA:sign", "CA:other", 1), "cannot be read"},
		"an unknown keyword":   {sound + "cond_banned_subjects globus '\"*\"'\n", "cannot be read"},
		"cut short":            {sound[:len(sound)-3], "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			write(t, base+".signing_policy", c.policy)
			wantVerdict(t, trust, user.Credential, c.refusal)
		})
	}
	testenv.Check(t, os.Remove(base+".signing_policy"))
	wantVerdict(t, trust, user.Credential, "has no signing policy")
}

func TestTheTrustDirectoryIsFollowed(t *testing.T) {
	s := newSite(t)
	wantVerdict(t, s.trust, newSite(t).alice.Proxy, "not from a trusted CA")
	wantVerdict(t, s.trust, testenv.Must(s.ExpiredUser("old")).Proxy, "the certificate /DC=org/DC=example/CN=old expired at")

	newcomer, base := newCA(t, s.TrustDir, nil, "/O=New", `"*"`)
	wantVerdict(t, s.trust, issue(t, newcomer, "/O=New/CN=user").Credential, "")
	write(t, base+".0", "damaged")
	wantVerdict(t, s.trust, s.alice.Proxy, "")
	testenv.WantError(t, errors.Join(s.trust.Problems()...), base+".0: there is no PEM CERTIFICATE block")

	testenv.Check(t, os.Rename(s.TrustDir, s.TrustDir+".away"))
	wantVerdict(t, s.trust, s.alice.Proxy, "not from a trusted CA")
	testenv.Check(t, os.Rename(s.TrustDir+".away", s.TrustDir))
	wantVerdict(t, s.trust, s.alice.Proxy, "")
	testenv.Check(t, s.Revoke(s.alice.Proxy))
	wantVerdict(t, s.trust, s.alice.Proxy, aliceDN+" has been revoked")
}

func TestARememberedChainStillExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		testenv.Check(t, s.Revoke(testenv.Must(s.User("bob")).Proxy))
		short := delegate(s.alice.Proxy, certs.ProxyOptions{Lifetime: time.Hour})
		wantVerdict(t, s.trust, short, "")
		wantVerdict(t, s.trust, s.alice.Proxy, "")
		time.Sleep(time.Hour + time.Second)
		wantVerdict(t, s.trust, short, "expired at")
		time.Sleep(time.Until(s.alice.Proxy.NotAfter()) - time.Minute)
		wantVerdict(t, s.trust, s.alice.Proxy, "the CRL of the CA")
	})
}

func TestOpenTrustNamesAWrongDirectory(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]string{
		dir: "holds no CA certificate", filepath.Join(dir, "missing"): "no such file",
		write(t, filepath.Join(dir, "ca.pem"), ""): "not a directory",
	} {
		_, err := certs.OpenTrust(path, nil)
		testenv.WantError(t, err, want)
	}
}

func TestHostNames(t *testing.T) {
	dir := t.TempDir()
	ca, _ := newCA(t, dir, nil, "/CN=CA", `"*"`)
	trust := testenv.Must(certs.OpenTrust(dir, nil))
	for _, c := range []struct{ dn, altNames, host, refusal string }{
		{dn: "/CN=gate.example.org", host: "GATE.example.org"},
		{dn: `/CN=host\/gate.example.org`, host: "gate.example.org"},
		{dn: "/CN=192.0.2.1", host: "192.0.2.1"},
		{dn: "/CN=any", altNames: "DNS:*.example.org", host: "gate.example.org"},
		{dn: "/CN=any", altNames: "DNS:a,IP:192.0.2.1", host: "192.0.2.1"},
		{"/CN=gate.example.org", "DNS:other", "gate.example.org", "is for other, not gate.example.org"},
		{"/CN=alice", "", "gate.example.org", "is for alice, not"},
	} {
		var options []string
		if c.altNames != "" {
			options = []string{"-addext", "subjectAltName=" + c.altNames}
		}
		testenv.WantError(t, trust.VerifyHost(issue(t, ca, c.dn, options...).Chain, c.host), c.refusal)
	}
	testenv.WantError(t, trust.VerifyHost(issue(t, nil, "/CN=gate").Chain, "gate"), "not from a trusted CA")
}

func TestNamesAreSpeltAsOpenSSLSpellsThem(t *testing.T) {
	for _, dn := range []string{
		"/DC=org/DC=example/C=DE/ST=s/L=l/O=o/OU=u/UID=u1/CN=José/emailAddress=a@example.org",
		"/serialNumber=1/SN=s/GN=g/title=t/street=s/postalCode=1/organizationIdentifier=o/unstructuredName=n",
		`/O=a+OU=b/CN=svc\/box\+1, "Inc."`,
	} {
		c := issue(t, nil, dn)
		testenv.WantEqual(t, "subject="+c.DN(), openssl(t, c.dir, "x509", "-in", "cert.pem", "-noout", "-subject", "-nameopt", "compat"))
	}
}
