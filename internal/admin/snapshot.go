package admin

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"gridgate/certs"
	"gridgate/internal/audit"
	"gridgate/internal/store"
	"gridgate/internal/store/backup"
)

// failureTrailer says why a snapshot that had begun is not whole.
const failureTrailer = "Gridgate-Failure"

// readerPatience ends a snapshot whose reader has stopped, since the store grows for as long as one is open.
const readerPatience = time.Minute

// ServeSnapshots adds the verb that gives the whole store, as a backup.
func ServeSnapshots(routes *http.ServeMux, jobs store.Snapshotter) {
	handle(routes, "snapshot", func(w http.ResponseWriter, r *http.Request, _ certs.Identity) error {
		audit.From(r.Context()).Did(audit.Event{Action: "snapshot"})
		w.Header().Set("Trailer", failureTrailer)
		w.WriteHeader(http.StatusOK)
		if err := backup.Write(impatientWriter{w}, jobs.Snapshot(r.Context())); err != nil {
			w.Header().Set(failureTrailer, err.Error())
		}
		return nil
	})
}

type impatientWriter struct{ http.ResponseWriter }

func (w impatientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(readerPatience)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}

// Snapshot reads the whole store.
func (c Client) Snapshot(ctx context.Context) store.Snapshot {
	return func(yield func(*store.Batch, error) bool) {
		response, err := c.respond(ctx, "snapshot", nil)
		if err != nil {
			yield(nil, err)
			return
		}
		defer response.Body.Close()
		backup.Read(explainedBody{response})(yield)
	}
}

// explainedBody ends with the gateway's own failure, where a backup would only seem cut short.
type explainedBody struct{ *http.Response }

func (b explainedBody) Read(p []byte) (int, error) {
	n, err := b.Body.Read(p)
	if failure := b.Trailer.Get(failureTrailer); err != nil && failure != "" {
		err = errors.New(failure)
	} else if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the gateway stopped before the snapshot was whole")
	}
	return n, err
}
