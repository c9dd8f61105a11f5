package client_test

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/bes/client"
	"gridgate/bes/protocol"
	"gridgate/internal/testenv"
	"gridgate/jsdl"
	"gridgate/soap"
)

// address plays one broker of a site.
type address struct {
	*httptest.Server
	id string
	// hangsUp takes each request and gives no answer.
	hangsUp bool
	// silent takes each request and holds it. slow holds it only until it has been asked for its id twice.
	silent bool
	slow   chan struct{}

	mu    sync.Mutex
	heard []string
}

func listen(t *testing.T, a *address) *address {
	a.Server = httptest.NewTLSServer(a)
	t.Cleanup(a.Close)
	return a
}

func (a *address) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if a.silent {
		<-r.Context().Done()
		return
	}
	if r.URL.Path == protocol.RegistryPath && r.Header.Get("Authorization") == "" {
		select {
		case a.slow <- struct{}{}:
		default:
		}
		_ = json.NewEncoder(w).Encode(protocol.Registry{ID: a.id})
		return
	}
	if a.slow != nil {
		<-a.slow
		<-a.slow
	}
	operation := path.Base(strings.Trim(r.Header.Get("SOAPAction"), `"`))
	if r.Method == http.MethodPut {
		operation = string(body)
	}
	a.mu.Lock()
	a.heard = append(a.heard, operation)
	a.mu.Unlock()
	if a.hangsUp {
		panic(http.ErrAbortHandler)
	}
	namespace := map[bool]soap.Namespace{true: soap.Gridgate, false: protocol.Factory}[operation == protocol.GetOffers.Name]
	fmt.Fprintf(w, `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><%[1]sResponse xmlns=%[2]q><ActivityIdentifier/></%[1]sResponse></s:Body></s:Envelope>`,
		operation, namespace.URI)
}

func (a *address) requests() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return strings.Join(a.heard, " ")
}

// clientOf is given the first address, and remembers them all as the site "ours".
func clientOf(t *testing.T, addresses ...*address) *client.Client {
	trusting := addresses[0].Client().Transport.(*http.Transport).TLSClientConfig
	options := client.Options{TLS: trusting, TLSFor: func(string) *tls.Config { return trusting }, Token: "secret", Brokers: protocol.Registry{ID: "ours"}}
	for _, a := range addresses {
		options.Brokers.Brokers = append(options.Brokers.Brokers, a.URL)
	}
	site := testenv.Must(client.New(addresses[0].URL, options))
	t.Cleanup(site.Close)
	return site
}

func TestARequestThatMayHaveArrivedIsRepeatedOnlyIfThatIsSafe(t *testing.T) {
	definition := jsdl.Namespace.New("JobDefinition")
	create := func(key string) func(*client.Client) error {
		return func(c *client.Client) error { _, err := c.Create(t.Context(), definition, key); return err }
	}
	offers := func(firm bool) func(*client.Client) error {
		return func(c *client.Client) error { _, err := c.Offers(t.Context(), definition, firm); return err }
	}
	upload := func(c *client.Client) error { return c.Upload(t.Context(), "id", "in", strings.NewReader("input"), 5) }
	for name, c := range map[string]struct {
		call    func(*client.Client) error
		request string
		safe    bool
	}{
		"a job with a key": {create("key"), "CreateActivity", true},
		"a job with none":  {create(""), "CreateActivity", false},
		"offers":           {offers(false), "GetOffers", true},
		"a firm offer":     {offers(true), "GetOffers", false},
		"an upload":        {upload, "input", false},
	} {
		t.Run(name, func(t *testing.T) {
			broken, sound := listen(t, &address{id: "ours", hangsUp: true}), listen(t, &address{id: "ours"})
			site := clientOf(t, broken, sound)
			if err := c.call(site); !c.safe {
				testenv.WantError(t, err, broken.Listener.Addr().String())
				testenv.WantEqual(t, sound.requests(), "")
				testenv.Check(t, c.call(site)) // the caller's own repeat goes to the next address
			} else {
				testenv.Check(t, err)
			}
			testenv.WantEqual(t, []string{broken.requests(), sound.requests()}, []string{c.request, c.request})

			// What never left is always sent on.
			broken.Close()
			testenv.Check(t, c.call(clientOf(t, broken, sound)))
			testenv.WantEqual(t, sound.requests(), c.request+" "+c.request)
		})
	}
}

func TestASilentAddressIsLeftAndASlowReplyAwaited(t *testing.T) {
	for want, first := range map[string]*address{"GetOffers": {id: "ours", silent: true}, "": {id: "ours", slow: make(chan struct{})}} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			next := listen(t, &address{id: "ours"})
			site := clientOf(t, listen(t, first), next)
			site.SetPatience(time.Second)
			testenv.Must(site.Offers(t.Context(), jsdl.Namespace.New("JobDefinition"), false))
			testenv.WantEqual(t, next.requests(), want)
		})
	}
}

func TestAnAddressThatHasPassedToAnotherSiteGetsNoRequest(t *testing.T) {
	gone, other := listen(t, &address{id: "ours"}), listen(t, &address{id: "theirs"})
	gone.Close()
	_, err := clientOf(t, gone, other).Site(t.Context())
	testenv.WantError(t, err, "no answer from "+gone.Listener.Addr().String())
	testenv.WantError(t, err, "now belongs to another site")
	testenv.WantEqual(t, other.requests(), "")
}

func TestAListIsForgottenOnceTheSiteHasOneAddress(t *testing.T) {
	site := clientOf(t, listen(t, &address{id: "ours"}), listen(t, &address{id: "ours"}))
	testenv.WantEqual(t, len(site.Brokers().Brokers), 2)
	testenv.Must(site.Offers(t.Context(), jsdl.Namespace.New("JobDefinition"), false))
	testenv.WantEqual(t, site.Brokers(), protocol.Registry{})
}
