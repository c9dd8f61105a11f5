package usage

import (
	"bufio"
	"encoding/csv"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

func writeCSV(w *bufio.Writer, _ Site, records iter.Seq2[*Record, error]) error {
	header := strings.Fields("id kind recorded job reservation name owner vo account backend via agent started ended " +
		"queue_time_s wall_time_s cpu_time_s peak_memory_bytes slots cost outcome code exit_code")
	return writeRows(w, header, records, func(r *Record) []string {
		var cpu, memory, exitCode string
		if r.CPUSeconds != nil {
			cpu = Decimal(*r.CPUSeconds)
		}
		if r.PeakMemoryBytes > 0 {
			memory = whole(r.PeakMemoryBytes)
		}
		if r.ExitCode != nil {
			exitCode = strconv.Itoa(*r.ExitCode)
		}
		return []string{
			r.ID, string(r.Kind), stamp(r.Recorded), string(r.Job), string(r.Reservation),
			asText(r.Name), asText(r.Owner), asText(r.VO), asText(r.Account), asText(r.Backend), asText(strings.Join(r.Via, " ")), asText(r.Agent),
			stamp(r.Started), stamp(r.Ended), Decimal(r.QueueSeconds), Decimal(r.WallSeconds), cpu, memory, strconv.Itoa(r.Slots), r.Cost.String(),
			r.Outcome, asText(string(r.Code)), exitCode,
		}
	})
}

func writeSumsCSV(w *bufio.Writer, by []string, sums iter.Seq2[*Sum, error]) error {
	header := slices.Concat(by, strings.Fields("attempts bookings queue_time_s wall_time_s slot_time_s cpu_time_s peak_memory_bytes cost"))
	return writeRows(w, header, sums, func(s *Sum) (row []string) {
		for _, key := range by {
			row = append(row, asText(s.By[key]))
		}
		return append(row, whole(s.Attempts), whole(s.Bookings), Decimal(s.QueueSeconds), Decimal(s.WallSeconds), Decimal(s.SlotSeconds),
			Decimal(s.CPUSeconds), whole(s.PeakMemoryBytes), s.Cost.String())
	})
}

func writeRows[T any](w *bufio.Writer, header []string, items iter.Seq2[*T, error], rowOf func(*T) []string) error {
	table := csv.NewWriter(w) // which writes to w itself, with no buffer of its own
	if err := table.Write(header); err != nil {
		return err
	}
	for item, err := range items {
		if err == nil {
			err = table.Write(rowOf(item))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// asText keeps a spreadsheet from taking a cell for a formula.
func asText(cell string) string {
	if cell = oneLine(cell); strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
		return "'" + cell
	}
	return cell
}

// oneLine makes a space of each control character, which could start a field or steer a terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

func whole(n int64) string { return strconv.FormatInt(n, 10) }

func stamp(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.UTC().Format("2006-01-02T15:04:05.000Z")
}
