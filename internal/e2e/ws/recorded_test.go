package ws_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gridgate/gram/jdd"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

func TestZeepFromTheToolkitsWSDL(t *testing.T) {
	python, schemas := testenv.Python(t, "zeep", "python3-zeep"), testenv.Shared(t, "data/schemas/gt4")
	c := start(t, jdd.GT40)
	result := c.Run(c.Alice, python, testenv.Must(filepath.Abs("testdata/life.py")), schemas, c.URL+"/wsrf/services/", c.CA.CertFile)
	if result.Stdout != "Done 4\n" {
		t.Errorf("got %+v", result)
	}
}

var recordedService = regexp.MustCompile(`>https://[^/]+(/wsrf/services/\w+)</wsa:To>`)

// TestRecordedRequests replays what real clients sent, with the ids and addresses of this gateway.
func TestRecordedRequests(t *testing.T) {
	dir := testenv.Shared(t, "data/wsgram")
	c := start(t, jdd.GT40)
	managed, id := c.create(shell("sleep 600"))
	listener := c.listen(c.Alice)
	subscription := wsrf.ReadReference(c.call(managed, listener.subscription(c.Types.Name("state"))).SelectElement("SubscriptionReference"))
	ours := strings.NewReplacer(">job1<", ">"+string(id)+"<", ">sub1<", ">"+soap.Text(subscription.Parameters[0])+"<",
		"https://localhost:24500/wsrf/services/NotificationConsumerService", listener.reference.Address,
		"gsiftp://localhost:24001/a", "file://"+c.Shared()+"/a", "${GLOBUS_USER_HOME}", "${GLOBUS_SCRATCH_DIR}",
		`ARCH=&quot;x&quot;`, `ARCH="*"`, // no backend has the architecture x
		">2026-", ">2126-", ">2027-", ">2127-")
	files := testenv.Must(filepath.Glob(filepath.Join(dir, "wire-*.xml")))
	// What destroys the job comes last.
	files = append(slices.DeleteFunc(files, func(file string) bool { return strings.Contains(file, "destroy-job") }), filepath.Join(dir, "wire-destroy-job.xml"))
	for _, file := range files {
		text := ours.Replace(string(testenv.Must(os.ReadFile(file))))
		path := recordedService.FindStringSubmatch(text)[1]
		if strings.HasSuffix(path, "DefaultIndexService") {
			continue // the index has its own tests
		}
		if _, fault := c.post(c.URL+path, []byte(text)); fault != nil {
			t.Errorf("%s: %v", filepath.Base(file), fault)
		}
	}
	c.checkSchemas()
}
