package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

var pemCertificate = regexp.MustCompile(`(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----`)

// subjectOf is the argument itself unless it names a file. A proxy's key is left behind.
func subjectOf(argument string) (string, error) {
	content, err := os.ReadFile(argument)
	if os.IsPermission(err) || (err != nil && strings.HasPrefix(argument, "/") && !strings.Contains(argument, "=")) {
		return "", err
	}
	if err != nil {
		return argument, nil //nolint:nilerr // it is a name
	}
	if chain := pemCertificate.FindAllString(string(content), -1); chain != nil {
		return strings.Join(chain, "\n"), nil
	}
	if text := strings.TrimSpace(string(content)); strings.HasPrefix(text, "eyJ") {
		return text, nil
	}
	return "", fmt.Errorf("%s holds neither a certificate in PEM nor a token", argument)
}

func (c *adminCall) whois(ctx context.Context) error {
	subject, err := subjectOf(c.args[0])
	if err != nil {
		return err
	}
	e, err := c.Whois(ctx, subject)
	if err != nil {
		return err
	}
	if c.asJSON {
		err = printJSON(c.out, e)
	} else {
		verdict, steps := "is not mapped", e.Steps
		if m := e.Match; m != nil {
			account := cmp.Or(m.Account, "the next free account of the pool "+m.Pool)
			verdict = fmt.Sprintf("runs as %s on %s, by %s", account, cmp.Or(strings.Join(m.Backends, ", "), "any backend"), m.Source)
		}
		if e.VO != "" {
			verdict += ", for the VO " + e.VO
		}
		if len(e.Groups) > 0 {
			steps = append([]string{"it is in " + printable(strings.Join(e.Groups, ", "))}, steps...)
		}
		_, err = fmt.Fprintf(c.out, "%s %s\n  %s\n", printable(e.Name), verdict, strings.Join(steps, "\n  "))
	}
	if err == nil && !e.Mapped {
		return exitStatus(exitFailed)
	}
	return err
}

func (c *adminCall) leases(ctx context.Context) error {
	leases, err := c.Leases(ctx)
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, leases)
	}
	rows := [][]string{{"ACCOUNT", "SINCE", "HOLDER"}}
	for _, lease := range leases {
		rows = append(rows, []string{lease.Account, lease.Since.Format(time.DateOnly), lease.Holder})
	}
	return printTable(c.out, rows)
}

func (c *adminCall) release(ctx context.Context) error {
	lease, err := c.Release(ctx, c.args[0])
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, lease)
	}
	_, err = fmt.Fprintf(c.out, "%s is free; it was leased to %s\n", lease.Account, printable(lease.Holder))
	return err
}
