package usage

import (
	"net/http"
	"net/url"
	"time"

	"gridgate/certs"
)

// stallTimeout is how long a reader may take nothing, which leaves time for one who pages through the report.
const stallTimeout = 10 * time.Minute

// Serve answers with the report that a request's query asks for. It returns an error only while it has sent nothing.
// After that it breaks the connection, so that part of a report cannot pass for the whole.
func (r Reporter) Serve(w http.ResponseWriter, request *http.Request, who certs.Identity) error {
	values, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return invalid("the query cannot be read: %v", err)
	}
	q, err := ParseQuery(values)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", formats[q.Format].contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	body := &replyBody{w: w}
	if err = r.Write(request.Context(), body, who, q); err != nil && body.begun {
		r.Log.Warn("a usage report was cut short", "who", who.Name, "error", err)
		panic(http.ErrAbortHandler)
	}
	return err
}

type replyBody struct {
	w     http.ResponseWriter
	begun bool
}

func (b *replyBody) Write(p []byte) (int, error) {
	b.begun = true
	_ = http.NewResponseController(b.w).SetWriteDeadline(time.Now().Add(stallTimeout)) // the write reports a closed connection
	return b.w.Write(p)
}
