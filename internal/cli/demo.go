package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation"
	"gridgate/internal/admin"
	"gridgate/internal/config"
	"gridgate/internal/pki"
	"gridgate/internal/server"
)

func demoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "demo [--keep]",
		Short:   "Run a gateway over two sites, and a job over each protocol",
		Long:    "Run a gateway over two sites, and a job over each protocol. It all happens in a temporary folder, on loopback.",
		Example: "  gridgate demo --keep",
		Args:    cobra.NoArgs,
	}
	keep := cmd.Flags().Bool("keep", false, "stay up afterwards, and print the lines that point stock clients at it")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		d := &demo{out: cmd.OutOrStdout()}
		if d.dir, err = os.MkdirTemp("", "gridgate-demo-"); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
		return d.run(cmd.Context(), *keep)
	}
	return cmd
}

// demo is a gateway in a temporary folder, and its two users.
type demo struct {
	dir        string
	out        io.Writer
	ca         *pki.CA
	alice, bob *pki.User
	gateway    *server.Server
	admin      admin.Client
}

func (d *demo) run(ctx context.Context, keep bool) error {
	cfg, err := d.configure()
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(d.dir, "gridgate.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	if d.gateway, err = server.Start(ctx, cfg, slog.New(slog.NewTextHandler(log, nil))); err != nil {
		return err
	}
	defer d.gateway.Close()
	d.admin.Socket = cfg.AdminSocket()

	if err = d.tour(ctx); err == nil && keep {
		d.invite()
		err = d.gateway.Wait(ctx)
	}
	// Jobs outlive a gateway, but these would lose their folder.
	return errors.Join(err, d.endJobs(context.WithoutCancel(ctx)))
}

func (d *demo) configure() (cfg *config.Config, err error) {
	if err := os.Chmod(d.dir, 0o711); err != nil { // jobs pass through it
		return nil, err
	}
	if d.ca, err = pki.New(d.dir); err != nil {
		return nil, err
	}
	host, err := d.ca.Host("localhost", "127.0.0.1")
	if err != nil {
		return nil, err
	}
	if d.alice, err = d.ca.User("alice"); err != nil {
		return nil, err
	}
	if d.bob, err = d.ca.User("bob"); err != nil {
		return nil, err
	}
	cfg, anyPort := config.Default(), []string{"127.0.0.1:0"}
	cfg.Version, cfg.Name, cfg.Hostname, cfg.AllowSameAccount = config.Version, "demo", "localhost", os.Geteuid() != 0
	cfg.Listen, cfg.Limits.MinFreeDisk = config.Listen{HTTPS: anyPort, GRAM: anyPort, LDAP: anyPort}, 0
	cfg.TLS = config.TLS{Cert: host.CertFile, Key: host.KeyFile, CADir: d.ca.TrustDir}
	cfg.Identity.Rules = []certs.Rule{
		{DN: d.alice.DN, Account: trialAccount(), Backends: []string{"east"}},
		{DN: d.bob.DN, Account: trialAccount(), Backends: []string{"west"}},
	}
	cfg.Backends = []config.Backend{
		{Name: "east", Type: config.Fork, Slots: new(10), Env: map[string]string{"SITE": "east"}},
		{Name: "west", Type: config.Fork, Slots: new(22), Env: map[string]string{"SITE": "west"}},
	}
	if err := cfg.Save(filepath.Join(d.dir, defaultConfig)); err != nil {
		return nil, err
	}
	return config.Load(filepath.Join(d.dir, defaultConfig))
}

func (d *demo) invite() {
	fmt.Fprintf(d.out, `
The gateway stays up until you press Ctrl-C. In another shell, as Alice:
  %s
  globus-job-run %s /bin/sh -c 'echo hello from $SITE'
  gridgate run %s -- /bin/sh -c 'echo hello from $SITE'
  gridgate admin -c %s jobs
A SOAP client finds the WSDL at %s/bes?wsdl
`, exportLine(d.ca, d.alice)+" GLOBUS_HOSTNAME=localhost", d.gateway.Gatekeeper(), d.gateway.URL(),
		shellWord(filepath.Join(d.dir, defaultConfig)), d.gateway.URL())
}

func (d *demo) endJobs(ctx context.Context) error {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cancelled, err := d.admin.Cancel(ctx, admin.Selection{Filter: federation.Filter{Unfinished: true}})
	if err != nil {
		return err
	}
	for _, j := range cancelled.Jobs {
		site, err := d.connect(map[string]*pki.User{d.alice.DN: d.alice, d.bob.DN: d.bob}[j.Owner])
		if err != nil {
			return err
		}
		_, err = site.Wait(ctx, client.Activity(j.ID))
		if site.Close(); err != nil {
			return err
		}
	}
	return nil
}
