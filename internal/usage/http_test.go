package usage_test

import (
	"context"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"gridgate/certs"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

// failsLate breaks down once more than a buffer's worth has gone out.
type failsLate struct{ usage.Ledger }

func (failsLate) Usage(context.Context, certs.Identity, usage.Filter) iter.Seq2[*usage.Record, error] {
	return func(yield func(*usage.Record, error) bool) {
		for range 2000 {
			if !yield(&usage.Record{}, nil) {
				return
			}
		}
		yield(nil, errors.New("the disk has failed"))
	}
}

func TestPartOfAReportCannotPassForTheWhole(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the reply ended in order, with %v", usage.Reporter{Ledger: failsLate{}, Log: slog.New(slog.DiscardHandler)}.Serve(w, r, certs.Identity{}))
	}))
	defer server.Close()
	response, err := http.Get(server.URL + "?format=csv")
	testenv.Check(t, err)
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	testenv.WantError(t, err, "unexpected EOF")
}
