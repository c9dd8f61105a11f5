package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"gridgate/federation/job"
)

func printJSON[T any](w io.Writer, value T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printTable lines rows up. An empty cell becomes a hyphen, so that columns can be counted.
func printTable(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// printable quotes a user's text if it could break a line or steer the terminal.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

func printJobs(w io.Writer, jobs []job.Summary, asJSON bool) error {
	if asJSON {
		return printJSON(w, append([]job.Summary{}, jobs...))
	}
	rows := [][]string{{"ID", "STATE", "BACKEND", "EXIT", "NAME", "OWNER", "REASON"}}
	for _, j := range jobs {
		rows = append(rows, []string{string(j.ID), string(j.State), j.Backend, exitText(j.ExitCode), j.Name, j.Owner, j.Reason})
	}
	return printTable(w, rows)
}

func exitText(code *int) string {
	if code == nil {
		return ""
	}
	return strconv.Itoa(*code)
}

func slotsLine(slots job.Slots) string {
	return fmt.Sprintf("%d of %d slots free; jobs: %d running, %d waiting", slots.Free, slots.Total, slots.Running, slots.Waiting)
}
