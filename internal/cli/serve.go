package cli

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"gridgate/internal/config"
	"gridgate/internal/server"
	"gridgate/internal/setup"
)

// defaultConfig is the name under which init writes a configuration.
const defaultConfig = "gridgate.yaml"

func configFlag(cmd *cobra.Command) *string {
	file, system := defaultConfig, filepath.Join(setup.SystemDir, defaultConfig)
	if _, err := os.Lstat(file); err != nil {
		if _, err := os.Lstat(system); err == nil {
			file = system
		}
	}
	flags := cmd.PersistentFlags()
	flags.StringVarP(&file, "config", "c", file, "the configuration `FILE` (default ./"+defaultConfig+", or else "+system+")")
	flags.Lookup("config").DefValue = ""
	return &file
}

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve -c FILE",
		Short: "Run the gateway",
		Long: "Run the gateway, logging to standard error.\n" +
			"SIGHUP reloads the file, and a bad one leaves the old one in force. SIGTERM stops the gateway and leaves jobs running.",
		Example: "  gridgate serve -c site/gridgate.yaml",
		Args:    cobra.NoArgs,
	}
	file := configFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), *file, cmd.ErrOrStderr()) }
	return cmd
}

func serve(ctx context.Context, file string, stderr io.Writer) error {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	// A log reader that goes away must not take the gateway with it.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	cfg, err := config.Load(file)
	if err != nil {
		return err
	}
	var level slog.LevelVar
	if err := level.UnmarshalText([]byte(cfg.Log.Level)); err != nil {
		return err
	}
	options := &slog.HandlerOptions{Level: &level}
	log := slog.New(slog.NewTextHandler(stderr, options))
	if cfg.Log.Format == "json" {
		log = slog.New(slog.NewJSONHandler(stderr, options))
	}
	if err := tuneCollector(); err != nil {
		log.Debug("no memory cap was found", "error", err)
	}
	gateway, err := server.Start(ctx, cfg, log)
	if err != nil {
		return err
	}
	defer log.Info("gateway stopped")
	defer gateway.Close()
	if err := tellSystemd(); err != nil {
		log.Warn("systemd could not be told that the gateway is ready", "error", err)
	}

	go trimAfterBursts(ctx)
	broken := make(chan error, 1)
	go func() { broken <- gateway.Wait(ctx) }()
	for {
		select {
		case err := <-broken:
			return err
		case <-hangups:
			err := reload(ctx, gateway, file, &level)
			if gateway.AuditReload(ctx, err); err != nil {
				log.Error("reload failed; the old configuration stays in force", "error", err)
			} else {
				log.Info("configuration reloaded")
			}
		}
	}
}

func reload(ctx context.Context, gateway *server.Server, file string, level *slog.LevelVar) error {
	cfg, err := config.Load(file)
	if err != nil {
		return err
	}
	if err := gateway.Reload(ctx, cfg); err != nil {
		return err
	}
	return level.UnmarshalText([]byte(cfg.Log.Level))
}
