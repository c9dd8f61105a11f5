package driver_test

import (
	"os"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/driver"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

func TestSuiteWithGridWaysDrivers(t *testing.T) {
	location := os.Getenv("GW_LOCATION")
	if location == "" {
		t.Skip("set GW_LOCATION to a GridWay with its gram5, ftp and static drivers")
	}
	dir := testenv.Dir(t)
	ca := testenv.Must(pki.ForTests(dir))
	host, user := testenv.Must(ca.Host("localhost")), testenv.Must(ca.User("gateway"))
	site, server := gram5.Start(t, ca, host, user.DN), gridftp.Start(t, ca, host, user.DN)
	contact := site.Contact[:len(site.Contact)-len("/jobmanager-fork")]
	testenv.Check(t, os.WriteFile(dir+"/hosts", []byte(contact+" "+dir+"/host\n"), 0o644))
	testenv.Check(t, os.WriteFile(dir+"/host", []byte("NODECOUNT=8\n"), 0o644))
	options := driver.Options{
		Execution: []string{location + "/bin/gw_em_mad_gram5"}, Transfer: []string{location + "/bin/gw_tm_mad_ftp"},
		Information: []string{location + "/bin/gw_im_mad_static", "-l", dir + "/hosts"},
		Env: []string{
			"PATH=/usr/bin:/bin", "GW_LOCATION=" + location, "GLOBUS_LOCATION=/usr", "GLOBUS_HOSTNAME=localhost",
			"X509_USER_PROXY=" + user.ProxyFile, "X509_CERT_DIR=" + ca.TrustDir,
		},
		Contact: site.Contact, StorageURL: server.URL + server.Dir, Spool: t.TempDir(), MaxBytes: 1 << 20, Poll: time.Second,
	}
	adaptertest.Run(t, adaptertest.Harness{
		Open:  func(*testing.T) federation.Backend { return testenv.Must(driver.New(options)) },
		Lacks: map[string]string{"Cancel": "Globus reports a cancelled job without waiting for its output"},
	})
}
