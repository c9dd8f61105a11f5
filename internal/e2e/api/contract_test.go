package api_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/gorilla/mux"

	"gridgate/internal/api"
	"gridgate/internal/testenv"
)

// contract is the document as a gateway serves it, but closed: a field that it does not name is a fault.
type contract struct {
	*openapi3.T
	router *mux.Router
	routes map[string]*routers.Route
	// succeeded and refused have the ids of the operations that have done so.
	succeeded, refused sync.Map
}

var document = sync.OnceValue(func() *contract {
	served := httptest.NewRecorder()
	api.NewHandler(api.Options{}).ServeHTTP(served, httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	c := &contract{T: testenv.Must(openapi3.NewLoader().LoadFromData(served.Body.Bytes())), router: mux.NewRouter().SkipClean(true), routes: map[string]*routers.Route{}}
	for _, schema := range c.Components.Schemas {
		closeSchema(schema)
	}
	for path, item := range c.Paths.Map() {
		for method, operation := range item.Operations() {
			c.router.Path(strings.Replace(path, "{path}", "{path:.*}", 1)).Methods(method).Name(operation.OperationID)
			c.routes[operation.OperationID] = &routers.Route{Spec: c.T, Path: path, PathItem: item, Method: method, Operation: operation}
		}
	}
	openapi3filter.RegisterBodyDecoder("application/xml", openapi3filter.PlainBodyDecoder)
	return c
})

func closeSchema(ref *openapi3.SchemaRef) {
	if ref == nil || ref.Ref != "" {
		return
	}
	if len(ref.Value.Properties) > 0 {
		ref.Value.AdditionalProperties.Has = new(false)
	}
	closeSchema(ref.Value.Items)
	for _, property := range ref.Value.Properties {
		closeSchema(property)
	}
}

// judge finds fault with any reply that the document does not describe, and with a request that was served although
// the document rules it out.
func (c *contract) judge(request *http.Request, response *http.Response, reply []byte) error {
	var match mux.RouteMatch
	served := response.StatusCode < http.StatusBadRequest
	if !c.router.Match(request, &match) || match.MatchErr != nil {
		if served {
			return errors.New("the document has no such operation")
		}
		return nil
	}
	if path, given := match.Vars["path"]; given && path == "" {
		match.Vars["path"] = "." // OpenAPI has no empty segment
	}
	route := c.routes[match.Route.GetName()]
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, IncludeResponseStatus: true, SkipSettingDefaults: true}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: match.Vars, Route: route, Options: options}
	var faults []error
	if served {
		c.succeeded.Store(route.Operation.OperationID, true)
		faults = append(faults, openapi3filter.ValidateRequest(request.Context(), input))
		for name := range request.URL.Query() {
			if slices.Concat(route.Operation.Parameters, route.PathItem.Parameters).GetByInAndName("query", name) == nil {
				faults = append(faults, fmt.Errorf("the document has no parameter %s", name))
			}
		}
		if route.Operation.Responses.Status(response.StatusCode) == nil {
			faults = append(faults, fmt.Errorf("the document has no status %d", response.StatusCode))
		}
	} else {
		c.refused.Store(route.Operation.OperationID, true)
	}
	return errors.Join(append(faults, openapi3filter.ValidateResponse(request.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(reply)), Options: options,
	}))...)
}

// unexercised lists the operations that have never succeeded. Those for gateways and jobs need a pass that no test
// is given, so for them a refusal counts.
func (c *contract) unexercised() (ids []string) {
	for id, route := range c.routes {
		_, succeeded := c.succeeded.Load(id)
		_, refused := c.refused.Load(id)
		if !succeeded && (!refused || !slices.Contains(route.Operation.Tags, "gateways")) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// judged fails its test on an exchange that breaks the contract.
type judged struct {
	http.RoundTripper
	t testing.TB
}

func (j judged) RoundTrip(request *http.Request) (*http.Response, error) {
	var body []byte
	if request.Body != nil {
		body = testenv.Must(io.ReadAll(request.Body))
	}
	withBody := func() *http.Request {
		copied := request.Clone(request.Context())
		if copied.Body = http.NoBody; len(body) > 0 {
			copied.Body = io.NopCloser(bytes.NewReader(body))
		}
		return copied
	}
	response, err := j.RoundTripper.RoundTrip(withBody())
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	if fault := document().judge(withBody(), response, reply); fault != nil {
		j.t.Errorf("%s %s gave %d %.300s\n%.1000v", request.Method, request.URL.RequestURI(), response.StatusCode, reply, fault)
	}
	whole := *response
	whole.Body = io.NopCloser(bytes.NewReader(reply))
	return &whole, nil
}
