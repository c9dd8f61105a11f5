package client_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/beevik/etree"

	"gridgate/bes/client"
	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/jsdl"
	"gridgate/soap"
)

// reference is another site's, with prefixes that only its envelope declares.
const reference = `<a:Address>https://other/activity</a:Address><a:ReferenceParameters><v:Key v:kind="v:Opaque">a &amp; b</v:Key>` +
	`</a:ReferenceParameters><a:Metadata><v:Owner>ann</v:Owner></a:Metadata>`

// otherSite plays a BES that is not a gridgate. answer returns what goes in the reply's Body.
func otherSite(t *testing.T, answer func(request *etree.Element) string) *client.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, fault := soap.Read(r.Body, "", soap.Limits{})
		if fault != nil || !strings.HasSuffix(r.Header.Get("SOAPAction"), "/BESFactoryPortType/"+request.Body.Tag+`"`) {
			t.Errorf("a request had the action %s and the fault %v", r.Header.Get("SOAPAction"), fault)
			return
		}
		fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns=%q xmlns:a=%q xmlns:v="urn:vendor">`+
			`<s:Body>%s</s:Body></s:Envelope>`, protocol.Factory.URI, soap.Addressing.URI, answer(request.Body))
	}))
	t.Cleanup(server.Close)
	site := testenv.Must(client.New(server.URL+"/services/factory", client.Options{}))
	t.Cleanup(site.Close)
	return site
}

// responding creates any job, and answers a vector operation with response for each activity.
func responding(t *testing.T, response string) (*client.Client, client.Activity) {
	site := otherSite(t, func(request *etree.Element) string {
		if request.Tag == "CreateActivity" {
			return "<CreateActivityResponse><ActivityIdentifier>" + reference + "</ActivityIdentifier></CreateActivityResponse>"
		}
		identifiers := protocol.Factory.Children(request, "ActivityIdentifier")
		key := request.FindElement("*/ReferenceParameters/Key").NotNil()
		if key.NamespaceURI() != "urn:vendor" || key.Text() != "a & b" || request.FindElement("*/Metadata/Owner") == nil {
			t.Errorf("the reference was changed: %s", soap.Marshal(request))
		}
		if len(identifiers) > 50 || len(identifiers) != len(request.ChildElements()) {
			t.Errorf("a request has %d identifiers among %d elements", len(identifiers), len(request.ChildElements()))
		}
		return fmt.Sprintf("<%[1]sResponse>%[2]s</%[1]sResponse>", request.Tag, strings.Repeat("<Response>"+response+"</Response>", len(identifiers)))
	})
	return site, testenv.Must(site.Create(t.Context(), jsdl.Namespace.New("JobDefinition"), "key"))
}

func TestAnotherSitesReferenceComesBackWhole(t *testing.T) {
	site, activity := responding(t, `<ActivityStatus state="Finished"><v:ExitCode>3</v:ExitCode></ActivityStatus>`)
	if strings.ContainsAny(string(activity), " \n/'\"$") {
		t.Errorf("%q is not one word", activity)
	}
	if summary, err := site.Wait(t.Context(), activity); err != nil || summary.State != job.Finished || *summary.ExitCode != 3 {
		t.Errorf("got %+v, %v", summary, err)
	}
	many := make([]client.Activity, 120)
	for i := range many {
		many[i] = activity
	}
	if results, err := site.Statuses(t.Context(), many...); err != nil || len(results) != len(many) {
		t.Errorf("got %d results, %v", len(results), err)
	}
	if _, err := site.Statuses(t.Context(), activity[:len(activity)/2]); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("half an id gave %v", err)
	}
	if _, err := site.Download(t.Context(), activity, "out", 0, io.Discard); !job.HasCode(err, job.Unsupported) {
		t.Errorf("a download gave %v", err)
	}
}

func TestTerminateReadsBothEditions(t *testing.T) {
	for response, want := range map[string]job.Code{
		"<Terminated>true</Terminated>": "",
		"<Cancelled>1</Cancelled>":      "",
		"<Cancelled>false</Cancelled><Fault><faultstring>no</faultstring><detail><InvalidActivityIdentifierFault/></detail></Fault>": job.NotFound,
	} {
		site, activity := responding(t, response)
		if err := testenv.Must(site.Terminate(t.Context(), activity))[0].Err; want == "" && err != nil || want != "" && !job.HasCode(err, want) {
			t.Errorf("%s: got %v", response, err)
		}
	}
}

func TestARefusalIsToldApartFromNoAnswer(t *testing.T) {
	for body, want := range map[string]job.Code{
		"<s:Fault><faultcode>s:Server</faultcode><detail><NotAcceptingNewActivitiesFault/></detail></s:Fault>": job.Closed,
		"<s:Fault><faultcode>s:Client.Bad</faultcode><faultstring>no</faultstring></s:Fault>":                  job.Invalid,
		"<s:Fault><faultcode>s:Server</faultcode><faultstring>oops</faultstring></s:Fault>":                    job.Internal,
		"<CreateActivityResponse/>": "",
		"<Other/>":                  "",
		"<cut":                      "",
	} {
		_, err := otherSite(t, func(*etree.Element) string { return body }).Create(t.Context(), jsdl.Namespace.New("JobDefinition"), "")
		var got job.Code
		if refusal, ok := errors.AsType[*job.Error](err); ok {
			got = refusal.Code
		}
		if err == nil || got != want {
			t.Errorf("%s: got %q (%v), want %q", body, got, err, want)
		}
	}
}

func TestAnotherSitesAttributes(t *testing.T) {
	site := otherSite(t, func(*etree.Element) string {
		return `<GetFactoryAttributesDocumentResponse><FactoryResourceAttributesDocument>
		<IsAcceptingNewActivities>true</IsAcceptingNewActivities><ActivityReference>` + reference + `</ActivityReference>
		<ContainedResource><CPUCount>4.0</CPUCount></ContainedResource>
		<ContainedResource><BasicResourceAttributesDocument><CPUCount>8</CPUCount></BasicResourceAttributesDocument></ContainedResource>
		</FactoryResourceAttributesDocument></GetFactoryAttributesDocumentResponse>`
	})
	if got, err := site.Site(t.Context()); err != nil || !got.Accepting || got.CPUs != 12 || got.Slots != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := site.List(t.Context()); err != nil || len(got) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAListingCannotNameAPath(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `[{"name": "../x"}]`)
	}))
	defer server.Close()
	_, err := testenv.Must(client.New(server.URL, client.Options{})).Files(t.Context(), "id", ".")
	if err == nil || !strings.Contains(err.Error(), "no file's name") {
		t.Errorf("got %v", err)
	}
}

func TestAPasswordNeedsTLS(t *testing.T) {
	if _, err := client.New("http://localhost/bes", client.Options{Login: &soap.UsernameToken{Username: "ann"}}); err == nil {
		t.Error("a client would send its password in clear")
	}
}
