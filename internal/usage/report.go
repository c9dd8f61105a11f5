package usage

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"iter"
	"log/slog"

	"gridgate/certs"
)

// JSON is the format that every report has.
const JSON, csvFormat = "json", "csv"

// A format's writer leaves errors of writing to its bufio.Writer, which keeps the first.
var formats = map[string]struct {
	contentType string
	write       func(*bufio.Writer, Site, iter.Seq2[*Record, error]) error
}{
	JSON:      {"application/json", func(w *bufio.Writer, _ Site, records iter.Seq2[*Record, error]) error { return writeJSON(w, records) }},
	csvFormat: {"text/csv; charset=utf-8", writeCSV},
	"ur":      {"application/xml", writeUR},
	"apel":    {"text/plain; charset=utf-8", writeAPEL},
}

// Site is how exported records name the gateway.
type Site struct{ Name, Hostname string }

// Ledger is what keeps the records, and knows who may read which.
type Ledger interface {
	Usage(context.Context, certs.Identity, Filter) iter.Seq2[*Record, error]
	Balances(context.Context, certs.Identity, Filter) ([]Balance, error)
}

// Reporter answers queries.
type Reporter struct {
	Ledger Ledger
	Site   Site
	Log    *slog.Logger
}

// Write streams a report, and holds one record at a time. If reading the first one fails, it has written nothing.
func (r Reporter) Write(ctx context.Context, to io.Writer, who certs.Identity, q Query) (err error) {
	w := bufio.NewWriterSize(to, 32<<10)
	records := whileWritable(w, r.Ledger.Usage(ctx, who, q.Filter))
	switch {
	case q.Budgets:
		var balances []Balance
		if balances, err = r.Ledger.Balances(ctx, who, q.Filter); err == nil {
			err = json.NewEncoder(w).Encode(append([]Balance{}, balances...))
		}
	case len(q.By) == 0:
		err = formats[q.Format].write(w, r.Site, records)
	case q.Format == JSON:
		err = writeJSON(w, sumsOf(records, q.By))
	default:
		err = writeSumsCSV(w, q.By, sumsOf(records, q.By))
	}
	if err != nil {
		return err
	}
	return w.Flush()
}

// whileWritable ends a walk whose reader has gone.
func whileWritable(w *bufio.Writer, records iter.Seq2[*Record, error]) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		for r, err := range records {
			if err == nil {
				_, err = w.Write(nil)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// writeJSON writes an array, with one element a line.
func writeJSON[T any](w *bufio.Writer, items iter.Seq2[*T, error]) error {
	separator := "\n"
	_ = w.WriteByte('[')
	for item, err := range items {
		if err != nil {
			return err
		}
		text, err := json.Marshal(item)
		if err != nil {
			return err
		}
		_, _ = w.WriteString(separator)
		_, _ = w.Write(text)
		separator = ",\n"
	}
	_, err := w.WriteString("\n]\n")
	return err
}
