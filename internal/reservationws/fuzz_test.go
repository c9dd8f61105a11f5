package reservationws

import (
	"testing"

	"gridgate/federation/job"
	"gridgate/soap"
)

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`<r xmlns:j="http://schemas.ggf.org/jsdl/2005/11/jsdl"><Window><Duration>PT1H</Duration><NotBefore>2030-01-01T00:00:00Z</NotBefore></Window>
<j:Resources><j:TotalCPUCount><j:Exact>4</j:Exact></j:TotalCPUCount></j:Resources><MaxSites>2</MaxSites><Bandwidth>1.5Gbps</Bandwidth></r>`))
	f.Fuzz(func(t *testing.T, data []byte) {
		body, err := soap.Parse(data, soap.Limits{})
		if err != nil {
			return
		}
		request, err := readRequest(body)
		if err == nil {
			err = request.Validate()
		}
		if err != nil && job.AsError(err).Code == job.Internal {
			t.Fatalf("the refusal gives no reason: %v", err)
		}
		if err == nil && (request.TotalSlots() < 0 || request.Bandwidth < 0) {
			t.Fatalf("%+v asks for less than nothing", request)
		}
	})
}
