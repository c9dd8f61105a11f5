package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"gridgate/internal/usage"
)

const usageHelp = `It prints a table of sums. --format or --json exports the records themselves, or with --by their sums.
WHEN is a year, a month or a day in UTC, such as 2026-03, or a moment, such as 2026-03-31T12:00:00Z.`

// usageFlags are also the parameters of /usage.
var usageFlags = map[string]string{
	"by":      "sum by these `KEYS`, with commas between: user, vo, backend, month",
	"format":  "export in this `FORMAT`: ur, apel, csv or json",
	"owner":   "only the usage of this `DN` or user name",
	"vo":      "only the usage of the VO of this `NAME`",
	"backend": "only the usage of the backend of this `NAME`",
	"from":    "only what was recorded from the start of `WHEN`",
	"to":      "only what was recorded up to the end of `WHEN`",
}

func usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "usage URL", Short: "Show what your jobs have used, and how your budgets stand", Long: usageHelp,
		Example: "  gridgate usage " + exampleSite + " --by backend --from 2026-03", Args: cobra.ExactArgs(1),
	}
	report := addUsageFlags(cmd, "month")
	return onSite(cmd, func(ctx context.Context, c *siteCall) error { return report.print(ctx, c.Usage, c.out, c.asJSON) })
}

// usageReport is what a command's flags ask for.
type usageReport struct {
	cmd *cobra.Command
	// tableBy is what a table sums by without --by.
	tableBy string
	budgets *bool
}

func addUsageFlags(cmd *cobra.Command, tableBy string) usageReport {
	for name, help := range usageFlags {
		cmd.Flags().String(name, "", help)
	}
	return usageReport{cmd, tableBy, cmd.Flags().Bool("budgets", false, "show how the budgets stand")}
}

func (r usageReport) query(asJSON bool) (values url.Values, asTable bool) {
	values = url.Values{}
	for name := range usageFlags {
		if flag := r.cmd.Flag(name); flag.Changed {
			values.Set(name, flag.Value.String())
		}
	}
	if asTable = !asJSON && !values.Has("format"); *r.budgets {
		values.Set("budgets", "")
	} else if asTable && !values.Has("by") {
		values.Set("by", r.tableBy)
	}
	return values, asTable
}

func (r usageReport) print(ctx context.Context, open func(context.Context, url.Values) (io.ReadCloser, error), out io.Writer, asJSON bool) error {
	values, asTable := r.query(asJSON)
	q, err := usage.ParseQuery(values)
	if err != nil {
		return usageError("%v", err)
	} else if asJSON && q.Format != usage.JSON {
		return usageError("give either --json or --format %s", q.Format)
	}
	report, err := open(ctx, values)
	if err != nil {
		return err
	}
	defer report.Close()
	switch {
	case !asTable:
		_, err = io.Copy(out, report)
	case q.Budgets:
		err = tabulate(out, report, strings.Fields("IDENTITY VO PERIOD MEASURE USED LIMIT SPENT"), balanceRow)
	default:
		header := strings.Fields(strings.ToUpper(strings.Join(q.By, " ")) + " ATTEMPTS QUEUE WALL SLOT-HOURS CPU PEAK-MEMORY COST")
		err = tabulate(out, report, header, func(s *usage.Sum) []string { return sumRow(s, q.By) })
	}
	if err != nil {
		return fmt.Errorf("the report is not whole: %w", err)
	}
	return nil
}

func tabulate[T any](out io.Writer, report io.Reader, header []string, rowOf func(*T) []string) error {
	var items []T
	if err := json.NewDecoder(report).Decode(&items); err != nil {
		return err
	}
	rows := [][]string{header}
	for i := range items {
		rows = append(rows, rowOf(&items[i]))
	}
	return printTable(out, rows)
}

func balanceRow(b *usage.Balance) []string {
	return []string{b.Identity, b.VO, b.Period, b.Measure, usage.Decimal(b.Used), usage.Decimal(b.Limit), map[bool]string{true: "yes", false: "no"}[b.Spent]}
}

func sumRow(s *usage.Sum, by []string) (row []string) {
	for _, key := range by {
		row = append(row, s.By[key])
	}
	return slices.Concat(row, []string{
		strconv.FormatInt(s.Attempts, 10), lengthText(s.QueueSeconds), lengthText(s.WallSeconds), fmt.Sprintf("%.2f", s.SlotSeconds/3600),
		lengthText(s.CPUSeconds), strings.ReplaceAll(humanize.IBytes(uint64(max(s.PeakMemoryBytes, 0))), " ", ""), s.Cost.String(),
	})
}

// lengthText gives long times in hours, since a site's sum can be more than a time.Duration holds.
func lengthText(seconds float64) string {
	if hours := seconds / 3600; hours >= 100 {
		return fmt.Sprintf("%.0fh", hours)
	}
	return time.Duration(seconds * float64(time.Second)).Round(10 * time.Millisecond).String()
}
