package usage_test

import (
	"net/url"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/usage"
)

func FuzzQuery(f *testing.F) {
	for _, text := range []string{"by=vo,month&from=2026-01&to=2026-03-01", "format=csv&owner=/CN=a&backend=b", "from=2026-01-01T10:00:00Z&by=day&by=vo"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		values, _ := url.ParseQuery(text) // what it could read is enough
		if _, err := usage.ParseQuery(values); err != nil && !job.HasCode(err, job.Invalid) {
			t.Fatalf("the refusal is not the client's fault: %v", err)
		}
	})
}
