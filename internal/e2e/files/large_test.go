package files_test

import (
	"os"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

// BenchmarkStageLargeFile has a gateway process fetch 2 GiB from a GridFTP server and send it back. It reports
// how far that raised the process's peak memory.
func BenchmarkStageLargeFile(b *testing.B) {
	const size = 2 << 30
	g := rig.Start(b)
	server := gridftp.Start(b, g.CA, &pki.Entity{CertFile: g.Dir + "/hostcert.pem", KeyFile: g.Dir + "/hostkey.pem"}, g.Alice.DN)
	testenv.Check(b, os.WriteFile(server.Dir+"/large", nil, 0o644))
	testenv.Check(b, os.Truncate(server.Dir+"/large", size))
	alice, url := client.Client{Credential: g.Alice.Proxy, Trust: g.Trust()}, server.URL+server.Dir
	request := protocol.JobRequest{RSL: `&(executable=/bin/true)(scratch_dir=.)(directory=$(SCRATCH_DIRECTORY))
		(file_stage_in=("` + url + `/large" large))(file_stage_out=(large "` + url + `/back"))`}
	before := g.Memory("VmRSS")
	b.SetBytes(2 * size)
	for b.Loop() {
		testenv.Must(alice.Submit(b.Context(), g.Gatekeeper, request))
		jobs := g.Jobs()
		g.Await(jobs[len(jobs)-1].ID, job.Finished)
	}
	testenv.WantEqual(b, testenv.Must(os.Stat(server.Dir+"/back")).Size(), size)
	b.ReportMetric(float64(g.Memory("VmHWM")-before)/1e6, "extra-MB")
}
