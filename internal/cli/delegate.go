package cli

import (
	"context"
	"errors"
	"time"

	"github.com/beevik/etree"
	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/certs"
)

const (
	noDelegateFlag = "no-delegate"
	// certificateProxyLife is that of a proxy made straight from a certificate, as grid-proxy-init has it.
	certificateProxyLife = 12 * time.Hour
)

// delegating marks a command whose jobs get a proxy.
func delegating(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool(noDelegateFlag, false, "give the job no proxy of your credential")
	return cmd
}

// userDelegation is a limited proxy, as globusrun gives: it reaches storage, but starts no jobs.
func userDelegation() (client.Delegation, error) {
	credential, err := certs.UserCredential()
	if err != nil {
		return client.Delegation{}, err
	}
	delegation := client.Delegation{From: credential, Options: certs.ProxyOptions{Limited: true}}
	if !credential.IsProxy() {
		delegation.Options.Lifetime = certificateProxyLife
	}
	return delegation, nil
}

// create submits a job, with a proxy if the site is a gridgate.
func (c *siteCall) create(ctx context.Context, definition *etree.Element, key string) (client.Activity, error) {
	if !c.delegates {
		return c.Create(ctx, definition, key)
	}
	delegation, err := userDelegation()
	if err != nil && !errors.Is(err, certs.ErrNoCredential) {
		return "", err
	}
	// A site that will not even describe itself gives its reason in the answer to Create.
	if site, unknown := c.Site(ctx); err != nil || unknown != nil || site.Slots == nil {
		return c.Create(ctx, definition, key)
	}
	return c.CreateWithProxy(ctx, definition, key, delegation)
}

func renewCommand() *cobra.Command {
	return onSite(&cobra.Command{
		Use: "renew URL ID...", Short: "Give jobs a fresh proxy of your credential, while they run",
		Example: "  grid-proxy-init && gridgate renew " + exampleJob, Args: cobra.MinimumNArgs(2),
	}, func(ctx context.Context, c *siteCall) error {
		delegation, err := userDelegation()
		if err != nil {
			return err
		}
		results, err := c.Renew(ctx, delegation, c.activities()...)
		if err != nil {
			return err
		}
		return c.printDone("renewed", results)
	})
}
