package many_test

import (
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

const explainAndRestart = `
import sys, requests, zeep
url, ca, proxy, job = sys.argv[1:]
session = requests.Session()
session.trust_env, session.verify, session.cert = False, ca, proxy
service = zeep.Client(url + "/bes?wsdl", transport=zeep.Transport(session=session)).bind("BES", "Gridgate")
ids = [{"Address": url + "/bes?res=" + job}]
print([(v.backend, v.chosen) for v in service.ExplainActivities(ids)[0].Verdict], service.RestartActivities(ids)[0].Restarted)
`

func aClientMadeFromTheWSDLExplainsAndRestartsAJob(t *testing.T, s *site) {
	python, spec := testenv.Python(t, "zeep", "python3-zeep"), shell("[ -e tried ] || ! : >tried")
	spec.Queues = []string{"east"}
	id := s.Submit(spec)
	testenv.WantEqual(t, *s.Await(id).ExitCode, 1)
	got := s.Run(nil, python, "-c", explainAndRestart, s.URL, s.CA.CertFile, s.Alice.ProxyFile, string(id))
	testenv.WantEqual(t, got, rig.Result{Stdout: "[('east', True), ('west', False)] True\n"})
	testenv.WantEqual(t, *s.Await(id, job.Finished).ExitCode, 0)
}
