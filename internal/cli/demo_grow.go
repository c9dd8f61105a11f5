package cli

import (
	"context"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"gridgate/certs"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/server"
)

// deskProbe says that a workstation's owner is back for 20 seconds in every two minutes.
const deskProbe = `echo BEGIN; echo "owner_at_desk = $(( $(date +%s) % 120 < 20 ))"; echo END`

var loopback = []config.Network{{Prefix: netip.MustParsePrefix("127.0.0.0/8")}, {Prefix: netip.MustParsePrefix("::1/128")}}

func demoSite(name string, slots int) config.Backend {
	return config.Backend{Name: name, Type: config.Fork, Slots: &slots, Env: map[string]string{"SITE": name}}
}

// startPartner runs a second gateway, and returns the backend that leads to it.
func (d *demo) startPartner(ctx context.Context, log *slog.Logger) (*server.Server, config.Backend, error) {
	parent, err := d.ca.User("demo-gateway")
	if err != nil {
		return nil, config.Backend{}, err
	}
	dir, cfg := filepath.Join(d.dir, "partner"), d.baseConfig("partner")
	cfg.Identity.Rules = []certs.Rule{{DN: parent.DN, Account: trialAccount(), Gateway: true}}
	cfg.Backends = []config.Backend{demoSite("cluster", 12), demoSite("lab", 4)}
	if err := os.Mkdir(dir, 0o711); err != nil {
		return nil, config.Backend{}, err
	}
	if cfg, err = savedIn(dir, cfg); err != nil {
		return nil, config.Backend{}, err
	}
	partner, err := server.Start(ctx, cfg, log.With("gateway", cfg.Name))
	if err != nil {
		return nil, config.Backend{}, err
	}
	return partner, config.Backend{Name: cfg.Name, Type: config.BES, Grid: config.Grid{URL: partner.URL(), Credential: parent.ProxyFile}}, nil
}

// grow gives the console more to show: a gateway below, a guarded workstation, a link, and two users who may go anywhere.
func (d *demo) grow(ctx context.Context, partner config.Backend) error {
	cfg := d.tourConfig()
	for _, member := range []struct{ name, vo string }{{"carol", "climate"}, {"dave", "genomics"}} {
		user, err := d.ca.User(member.name)
		if err != nil {
			return err
		}
		d.members = append(d.members, user)
		cfg.Identity.Rules = append(cfg.Identity.Rules, certs.Rule{DN: user.DN, Account: trialAccount(), VO: member.vo, Grant: reservation.Grant{Reserve: true}})
	}
	desk := demoSite("desk", 4)
	desk.Guard = &config.Guard{Probe: config.Words{"/bin/sh", "-c", deskProbe}, Suspend: "owner_at_desk > 0"}
	cfg.Backends = append(cfg.Backends, partner, desk)
	cfg.Links = []config.Link{{Name: "backbone", Between: []string{"east", "west"}, Capacity: 10e9}}
	cfg, err := savedIn(d.dir, cfg)
	if err != nil {
		return err
	}
	if err := d.gateway.Reload(ctx, cfg); err != nil {
		return err
	}
	return d.book(ctx)
}

func (d *demo) book(ctx context.Context) error {
	const hour = 3600
	in := func(hours time.Duration) time.Time { return time.Now().Truncate(time.Hour).Add(hours * time.Hour) }
	for i, request := range []reservation.Request{
		{Start: in(2), Duration: 3 * hour, Sites: []reservation.Site{{Backend: "east", Slots: 4}, {Backend: "west", Slots: 8}}, Bandwidth: 4e9},
		{Start: in(4), Duration: 6 * hour, Sites: []reservation.Site{{Backend: "west", Slots: 8}}},
		{Start: in(14), Duration: 5 * hour, Sites: []reservation.Site{{Backend: "west", Slots: 14}}},
	} {
		site, err := d.connect(d.members[i%len(d.members)])
		if err != nil {
			return err
		}
		_, err = site.Order(ctx, reservation.Order{Reservation: randomID(), Command: randomID(), Action: reservation.Reserve, Request: request, Commit: true})
		if site.Close(); err != nil {
			return err
		}
	}
	return nil
}
