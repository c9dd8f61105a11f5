package api_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/gorilla/mux"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/api"
	"gridgate/internal/api/protocol"
	"gridgate/internal/brokerhttp"
	"gridgate/internal/files"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

func TestTheDocumentIsValidAndNeedsNoCredential(t *testing.T) {
	served := start(t).as(nil).want(http.StatusOK, "GET /openapi.json", nil)
	testenv.Check(t, testenv.Must(openapi3.NewLoader().LoadFromData([]byte(served.body))).Validate(t.Context()))
}

// That each operation of the document is served shows when TestMain finds it exercised.
func TestEachRouteIsInTheDocument(t *testing.T) {
	router := api.NewHandler(api.Options{})
	new(brokerhttp.Reservations).Route(router)
	var walked int
	testenv.Check(t, router.Walk(func(route *mux.Route, _ *mux.Router, _ []*mux.Route) error {
		template := strings.Replace(testenv.Must(route.GetPathTemplate()), "{path:.*}", "{path}", 1)
		for _, verb := range []string{"commit", "abort"} {
			path, method := strings.Replace(template, "{verb:commit|abort}", verb, 1), testenv.Must(route.GetMethods())[0]
			if item := document().Paths.Value(path); item == nil || item.GetOperation(method) == nil {
				t.Errorf("the document lacks %s %s", method, path)
			}
		}
		walked++
		return nil
	}))
	if walked < 30 {
		t.Errorf("only %d routes were found", walked)
	}
}

// fieldsOf gives a struct's JSON fields, with those of the structs that it embeds.
func fieldsOf(of reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for field := range of.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous && name == "":
			maps.Copy(fields, fieldsOf(field.Type))
		case field.IsExported() && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

// No exchange has every field, so the messages themselves are compared with their schemas.
func TestEachMessageHasTheFieldsOfItsSchema(t *testing.T) {
	// What a handler or a translator adds.
	added := map[reflect.Type][]string{reflect.TypeFor[job.Spec](): {"home_marker", "session_marker"}, reflect.TypeFor[federation.Snapshot](): {"name"}}
	seen := map[*openapi3.Schema]bool{}
	var compare func(path string, of reflect.Type, schema *openapi3.Schema)
	compare = func(path string, of reflect.Type, schema *openapi3.Schema) {
		switch {
		case of.Kind() == reflect.Pointer:
			compare(path, of.Elem(), schema)
		case of.Kind() == reflect.Slice && schema.Items != nil:
			compare(path, of.Elem(), schema.Items.Value)
		case of.Kind() == reflect.Struct && !of.Implements(reflect.TypeFor[json.Marshaler]()) && !seen[schema]:
			seen[schema] = true
			fields := fieldsOf(of)
			names, described := slices.Sorted(slices.Values(slices.AppendSeq(added[of], maps.Keys(fields)))), slices.Sorted(maps.Keys(schema.Properties))
			if !slices.Equal(names, described) {
				t.Errorf("%s has %q, and its schema %q", path, names, described)
				return
			}
			for name, field := range fields {
				compare(path+"."+name, field, schema.Properties[name].Value)
			}
		}
	}
	for name, message := range map[string]any{
		"Caller": protocol.Caller{}, "Site": federation.Snapshot{}, "JobDetail": protocol.Detail{}, "Page": protocol.Page{}, "Outcome": protocol.Outcome{},
		"Control": protocol.Control{}, "Wait": protocol.Wait{}, "Waited": protocol.Waited{}, "Changes": protocol.Changes{}, "Verdict": job.Verdict{},
		"Description": protocol.Description{}, "File": files.Entry{}, "Offer": job.Offer{}, "Reservation": reservation.Reservation{},
		"Order": reservation.Order{}, "Timeline": reservation.Timeline{}, "UsageTotals": usage.Totals{}, "UsageRecord": usage.Record{},
		"UsageSum": usage.Sum{}, "Balance": usage.Balance{}, "Explanation": certs.Explanation{}, "Replica": federation.ReplicaStatus{}, "Lease": federation.Lease{},
	} {
		compare(name, reflect.TypeOf(message), document().Components.Schemas[name].Value)
	}
}

func TestTheJudgeFindsWhatTheDocumentRulesOut(t *testing.T) {
	for _, c := range []struct{ target, reply, fault string }{
		{"/api/v1/jobs", `{"jobs": [], "more": true}`, `"more"`},
		{"/api/v1/jobs", `{"jobs": null}`, "null"},
		{"/api/v1/jobs?limit=0", `{"jobs": []}`, "limit"},
		{"/api/v1/jobs?colour=red", `{"jobs": []}`, "no parameter colour"},
		{"/api/v1/queues", `[]`, "no such operation"},
	} {
		// A contract of its own, since these exercise nothing.
		judge := &contract{T: document().T, router: document().router, routes: document().routes}
		response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}}
		testenv.WantError(t, judge.judge(httptest.NewRequest(http.MethodGet, c.target, nil), response, []byte(c.reply)), c.fault)
	}
}
