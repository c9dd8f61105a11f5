package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"gridgate/internal/pki"
)

// starterConfig takes the line on accounts, the user's DN and her account.
const starterConfig = `# A gateway on this host, with a test CA. Every key is described in docs/configuration.md.
version: 1
name: example
hostname: localhost
data_dir: data
%s
listen:
  https: 127.0.0.1:8443
  gram: 127.0.0.1:2119
  ldap: 127.0.0.1:2170
  ops: 127.0.0.1:9119

tls: {cert: hostcert.pem, key: hostkey.pem, ca_dir: certificates}

identity:
  gridmap: grid-mapfile
  rules:
    - {dn: %q, account: %q, admin: true}

backends:
  - {name: here, type: fork}
`

const sameAccountLine = `# Without root, jobs run as the gateway's own account and can read its keys.
allow_same_account: true
`

func initCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "init DIR",
		Short:   "Write a working configuration, with a test CA and credentials",
		Example: "  gridgate init site\n  gridgate serve -c site/gridgate.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			ca, alice, err := writeStarter(dir)
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Start the gateway:\n  gridgate serve -c %s\n\nThen, in another shell:\n  %s\n  %s\n",
				shellWord(filepath.Join(args[0], defaultConfig)), exportLine(ca, alice),
				"gridgate run https://localhost:8443 -- /bin/echo hello")
			return nil
		},
	}
}

func writeStarter(dir string) (*pki.CA, *pki.User, error) {
	for _, name := range []string{defaultConfig, "hostcert.pem", "hostkey.pem", "certificates", "grid-mapfile", "alicecert.pem", "alicekey.pem", "alice.proxy"} {
		if _, err := os.Lstat(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, errors.Join(err, fmt.Errorf("%s is in the way, and init replaces nothing: choose another folder", filepath.Join(dir, name)))
		}
	}
	ca, err := pki.New(dir)
	if err != nil {
		return nil, nil, err
	}
	if _, err := ca.Host("localhost", "127.0.0.1", "::1"); err != nil {
		return nil, nil, err
	}
	alice, err := ca.User("alice")
	if err != nil {
		return nil, nil, err
	}
	sameAccount := sameAccountLine
	if os.Geteuid() == 0 {
		sameAccount = ""
	}
	const gridmap = "# One line for each person: \"/DC=org/DC=example/CN=name\" account\n"
	return ca, alice, errors.Join(
		os.WriteFile(filepath.Join(dir, "grid-mapfile"), []byte(gridmap), 0o644),
		os.WriteFile(filepath.Join(dir, defaultConfig), fmt.Appendf(nil, starterConfig, sameAccount, alice.DN, trialAccount()), 0o644),
	)
}

// trialAccount runs the jobs of a first gateway.
func trialAccount() string {
	if os.Geteuid() == 0 {
		return "nobody"
	}
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return strconv.Itoa(os.Geteuid())
}

// exportLine points grid tools at a test user's credential.
func exportLine(ca *pki.CA, u *pki.User) string {
	return fmt.Sprintf("export X509_CERT_DIR=%s X509_USER_PROXY=%s", shellWord(ca.TrustDir), shellWord(u.ProxyFile))
}

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
