package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/soap"
)

func clientCommands() []*cobra.Command {
	return []*cobra.Command{
		runCommand(), submitCommand(), listCommand(), statusCommand(), logsCommand(), cancelCommand(), getCommand(), cleanCommand(),
		rerunCommand(), renewCommand(), offersCommand(), reserveCommand(), reservationCommand(), availabilityCommand(),
		usageCommand(), infoCommand(), translateCommand(), benchCommand(),
	}
}

const siteHelp = `URL is a gateway's https://host:port, or any BES endpoint. The credential and the trusted CAs are found
as grid tools find them (X509_USER_PROXY, X509_CERT_DIR). A token in BEARER_TOKEN or BEARER_TOKEN_FILE
is used in place of a certificate. With --user, the password is in GRIDGATE_PASSWORD.`

const userHelp = "sign in with this `NAME` and a password, in place of a certificate"

// siteCall is one run of a command against a site.
type siteCall struct {
	*client.Client
	// args follow the URL.
	args   []string
	asJSON bool
	// delegates says that new jobs get a proxy of the user's credential.
	delegates     bool
	in            io.Reader
	out, progress io.Writer
}

// onSite completes a command whose first argument is a site's URL.
func onSite(cmd *cobra.Command, run func(context.Context, *siteCall) error) *cobra.Command {
	call := &siteCall{}
	cmd.Long = strings.TrimSpace(cmd.Short+".\n\n"+cmd.Long) + "\n\n" + siteHelp
	cmd.Flags().BoolVar(&call.asJSON, "json", false, "print JSON")
	user := cmd.Flags().String("user", "", userHelp)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		token, err := certs.UserToken()
		if err != nil {
			return err
		}
		if call.Client, err = connect(args[0], *user, token); err != nil {
			return err
		}
		defer hangUp(call.Client, args[0])
		withheld, err := cmd.Flags().GetBool(noDelegateFlag)
		call.delegates = err == nil && !withheld && *user+token == ""
		call.args, call.in, call.out, call.progress = args[1:], cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
		return run(cmd.Context(), call)
	}
	return cmd
}

func withScheme(address string) string {
	if !strings.Contains(address, "://") && strings.Contains(address, ":") {
		return "https://" + address
	}
	return address
}

// loginOf is nil for no user.
func loginOf(user string) (login *soap.UsernameToken, err error) {
	if user != "" {
		password, set := os.LookupEnv("GRIDGATE_PASSWORD")
		if !set {
			return nil, usageError("--user needs the password in the variable GRIDGATE_PASSWORD")
		}
		login = &soap.UsernameToken{Username: user, Password: password}
	}
	return login, nil
}

func connect(address, user, token string) (*client.Client, error) {
	login, err := loginOf(user)
	if err != nil {
		return nil, err
	}
	address, options := withScheme(address), client.Options{Login: login}
	if parsed, err := url.Parse(address); err == nil && parsed.Scheme == "https" {
		if user == "" {
			options.Token = token
		}
		if options.TLSFor, err = userTLS(user+token == ""); err != nil {
			return nil, err
		}
		options.TLS, options.Brokers = options.TLSFor(parsed.Hostname()), recallBrokers(address)
	}
	site, err := client.New(address, options)
	if err != nil {
		return nil, usageError("%v", err)
	}
	return site, nil
}

// userCredentials goes on without a credential, since the site may not need one, and says so if it does.
func userCredentials(withCredential bool) (credential *certs.Credential, trust *certs.Trust, err error) {
	if withCredential {
		if credential, err = certs.UserCredential(); err != nil && !errors.Is(err, certs.ErrNoCredential) {
			return nil, nil, err
		}
	}
	trust, err = certs.UserTrust()
	return credential, trust, err
}

func userTLS(withCredential bool) (func(host string) *tls.Config, error) {
	credential, trust, err := userCredentials(withCredential)
	if err != nil {
		return nil, err
	}
	return func(host string) *tls.Config { return trust.HostClient(credential, host) }, nil
}

func (c *siteCall) activities() []client.Activity {
	activities := make([]client.Activity, len(c.args))
	for i, id := range c.args {
		activities[i] = client.Activity(id)
	}
	return activities
}

// note tells the user something that is not the command's result.
func (c *siteCall) note(format string, args ...any) {
	fmt.Fprintln(c.progress, "gridgate:", printable(fmt.Sprintf(format, args...)))
}
