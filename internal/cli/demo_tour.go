package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation/job"
	gramclient "gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/pki"
	"gridgate/translators"
)

// tourScript waits for the file that it is given, so that the slots can be shown while it runs.
const tourScript = `until [ -e "$0" ]; do sleep 0.05; done; echo "hello from $SITE, as $USER"`

// tourJob is one user's job, and her connection to the gateway.
type tourJob struct {
	user string
	site *client.Client
	id   client.Activity
}

func (d *demo) tour(ctx context.Context) error {
	fmt.Fprintf(d.out, "A gateway over two sites, east (10 slots) and west (22):\n  BES   %s/bes\n  GRAM  %s\n  LDAP  %s\n",
		d.gateway.URL(), d.gateway.Gatekeeper(), d.gateway.Directory())
	alice, err := d.connect(d.alice)
	if err != nil {
		return err
	}
	defer alice.Close()
	bob, err := d.connect(d.bob)
	if err != nil {
		return err
	}
	defer bob.Close()

	signal := filepath.Join(d.dir, "go-on")
	spec := job.Spec{Executable: "/bin/sh", Arguments: []string{"-c", tourScript, signal}, Stdout: "stdout", Slots: 4, WallTime: 60}
	first, second := tourJob{user: "Alice", site: alice}, tourJob{user: "Bob", site: bob}
	for _, step := range []struct {
		title string
		do    func() error
	}{
		{"It publishes them as one.", func() error { return nil }},
		{"Alice, whose certificate maps to east, submits JSDL over BES for 4 slots.", func() (err error) {
			definition, _ := translators.ToJSDL(&spec) // the gateway reads all that it writes
			first.id, err = alice.Create(ctx, definition, "")
			return err
		}},
		{"Bob, whose certificate maps to west, submits RSL over GRAM for 2 slots.", func() (err error) {
			second.id, err = d.submitOverGRAM(ctx, signal)
			return err
		}},
		{"Both end. A job is the same on every protocol, so Bob too can fetch his over HTTPS.", func() error {
			if err := os.WriteFile(signal, nil, 0o644); err != nil {
				return err
			}
			return d.showResults(ctx, first, second)
		}},
	} {
		fmt.Fprintf(d.out, "\n%s\n", step.title)
		if err := step.do(); err != nil {
			return err
		}
		site, err := alice.Site(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(d.out, "  %d of %d slots free\n", site.Slots.Free, site.Slots.Total)
	}
	return nil
}

func (d *demo) connect(user *pki.User) (*client.Client, error) {
	trust, err := certs.OpenTrust(d.ca.TrustDir, nil)
	if err != nil {
		return nil, err
	}
	return client.New(d.gateway.URL(), client.Options{TLS: trust.HostClient(user.Proxy, "localhost")})
}

func (d *demo) submitOverGRAM(ctx context.Context, signal string) (client.Activity, error) {
	trust, err := certs.OpenTrust(d.ca.TrustDir, nil)
	if err != nil {
		return "", err
	}
	rsl := fmt.Sprintf(`&(executable=/bin/sh)(arguments=-c '%s' '%s')(count=2)(job_type=single)(max_wall_time=1)`+
		`(stdout=x-gass-cache://$(GLOBUS_GRAM_JOB_CONTACT)stdout)`, tourScript, strings.ReplaceAll(signal, "'", "''"))
	gatekeeper := gramclient.Client{Credential: d.bob.Proxy, Trust: trust}
	reply, err := gatekeeper.Submit(ctx, d.gateway.Gatekeeper(), protocol.JobRequest{RSL: rsl})
	if err != nil {
		return "", err
	}
	id, _, _ := strings.Cut(strings.TrimPrefix(reply.Contact, "https://"+d.gateway.Gatekeeper()+"/"), "/")
	return client.Activity(id), nil
}

func (d *demo) showResults(ctx context.Context, jobs ...tourJob) error {
	for _, j := range jobs {
		summary, err := j.site.Wait(ctx, j.id)
		if err != nil {
			return err
		}
		if summary.State != job.Finished {
			return fmt.Errorf("%s's job is %s: %s", j.user, summary.State, summary.Reason)
		}
		fmt.Fprintf(d.out, "  %s's job finished on %s with exit code %s: ", j.user, summary.Backend, exitText(summary.ExitCode))
		if _, err := j.site.Download(ctx, j.id, "stdout", 0, d.out); err != nil {
			return err
		}
	}
	return nil
}
