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
	"golang.org/x/sync/errgroup"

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
	keep := cmd.Flags().Bool("keep", false, "stay up afterwards with more sites and a flow of jobs, and print a link to the web console")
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

// demo is a gateway in a temporary folder, and its users.
type demo struct {
	dir        string
	out        io.Writer
	ca         *pki.CA
	host       *pki.Entity
	alice, bob *pki.User
	// members submit the flow of jobs.
	members []*pki.User
	gateway *server.Server
	admin   admin.Client
}

func (d *demo) run(ctx context.Context, keep bool) error {
	cfg, err := d.configure()
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(d.dir, "gridgate.log"))
	if err != nil {
		return err
	}
	defer file.Close()
	log := slog.New(slog.NewTextHandler(file, nil))
	if d.gateway, err = server.Start(ctx, cfg, log); err != nil {
		return err
	}
	defer d.gateway.Close()
	d.admin.Socket = cfg.AdminSocket()

	if err = d.tour(ctx); err == nil && keep {
		var partner *server.Server
		var backend config.Backend
		if partner, backend, err = d.startPartner(ctx, log); err == nil {
			defer partner.Close()
			err = d.stay(ctx, backend)
		}
	}
	// Jobs outlive a gateway, but these would lose their folder.
	return errors.Join(err, d.endJobs(context.WithoutCancel(ctx)))
}

func (d *demo) stay(ctx context.Context, partner config.Backend) error {
	if err := d.grow(ctx, partner); err != nil {
		return err
	}
	link, err := d.admin.ConsoleLink(ctx, "")
	if err != nil {
		return err
	}
	d.invite(link.URL)
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return d.flow(ctx) })
	running.Go(func() error { return d.gateway.Wait(ctx) })
	return running.Wait()
}

func (d *demo) configure() (cfg *config.Config, err error) {
	if err := os.Chmod(d.dir, 0o711); err != nil { // jobs pass through it
		return nil, err
	}
	if d.ca, err = pki.New(d.dir); err != nil {
		return nil, err
	}
	if d.host, err = d.ca.Host("localhost", "127.0.0.1"); err != nil {
		return nil, err
	}
	if d.alice, err = d.ca.User("alice"); err != nil {
		return nil, err
	}
	if d.bob, err = d.ca.User("bob"); err != nil {
		return nil, err
	}
	return savedIn(d.dir, d.tourConfig())
}

func (d *demo) baseConfig(name string) *config.Config {
	cfg := config.Default()
	cfg.Version, cfg.Name, cfg.Hostname, cfg.AllowSameAccount = config.Version, name, "localhost", os.Geteuid() != 0
	cfg.Listen, cfg.Outbound.Allow = config.Listen{HTTPS: []string{"127.0.0.1:0"}}, loopback
	cfg.Limits.MinFreeDisk, cfg.Limits.KeepFinished = 0, config.Duration(time.Hour)
	cfg.TLS = config.TLS{Cert: d.host.CertFile, Key: d.host.KeyFile, CADir: d.ca.TrustDir}
	return cfg
}

func (d *demo) tourConfig() *config.Config {
	cfg := d.baseConfig("demo")
	cfg.Listen.GRAM, cfg.Listen.LDAP = cfg.Listen.HTTPS, cfg.Listen.HTTPS
	cfg.Identity.Rules = []certs.Rule{
		{DN: d.alice.DN, Account: trialAccount(), Backends: []string{"east"}},
		{DN: d.bob.DN, Account: trialAccount(), Backends: []string{"west"}},
	}
	cfg.Backends = []config.Backend{demoSite("east", 10), demoSite("west", 22)}
	return cfg
}

// savedIn writes a configuration to a folder, and returns it as a gateway would read it there.
func savedIn(dir string, cfg *config.Config) (*config.Config, error) {
	file := filepath.Join(dir, defaultConfig)
	if err := cfg.Save(file); err != nil {
		return nil, err
	}
	return config.Load(file)
}

func (d *demo) invite(link string) {
	fmt.Fprintf(d.out, `
The gateway stays up until you press Ctrl-C. It now has a partner's gateway and a workstation too, and jobs keep coming.
Watch them in the web console. Your browser will warn that it does not know the demo's CA:

  %[5]s

The link works once, within five minutes. For another: gridgate admin -c %[4]s console

In another shell, as Alice:
  %[1]s
  globus-job-run %[2]s /bin/sh -c 'echo hello from $SITE'
  gridgate run %[3]s -- /bin/sh -c 'echo hello from $SITE'
  gridgate admin -c %[4]s jobs
A SOAP client finds the WSDL at %[3]s/bes?wsdl
`, exportLine(d.ca, d.alice)+" GLOBUS_HOSTNAME=localhost", d.gateway.Gatekeeper(), d.gateway.URL(), shellWord(filepath.Join(d.dir, defaultConfig)), link)
}

func (d *demo) endJobs(ctx context.Context) error {
	const patience = time.Minute
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cancelled, err := d.admin.Cancel(ctx, admin.Selection{Filter: federation.Filter{Unfinished: true}})
	if err != nil {
		return err
	}
	users := map[string]*pki.User{}
	for _, user := range append(d.members, d.alice, d.bob) {
		users[user.DN] = user
	}
	for _, j := range cancelled.Jobs {
		site, err := d.connect(users[j.Owner])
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
