package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/pki"
	"gridgate/internal/setup"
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
	cmd := &cobra.Command{
		Use:   "init [DIR]",
		Short: "Write a working configuration: for a trial, for this host, or from an ARC CE's",
		Long: "Write a configuration that works, and replace nothing. With no flag it is a trial's, with a test CA and a user.\n" +
			"With --detect or --from-arc, DIR is by default " + setup.SystemDir + " for root, and the current folder for others.",
		Example: "  gridgate init site\n  gridgate init --detect --session-dir /shared/gridgate\n  gridgate init --from-arc /etc/arc.conf",
		Args:    cobra.MaximumNArgs(1),
	}
	flags, host := cmd.Flags(), setup.Host{}
	detect := flags.Bool("detect", false, "use this host's batch system, certificate and grid-mapfile")
	flags.StringVar(&host.GridSecurity, "grid-security", setup.GridSecurity, "with --detect, the `DIR` of the host certificate, the CAs and the grid-mapfile")
	flags.StringVar(&host.SessionDir, "session-dir", "", "with --detect, a `DIR` for jobs' files that the workers share with this host")
	arcConf := flags.String("from-arc", "", "carry over the queues, mappings and limits of an arc.conf `FILE`, and list what is left")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		dir := map[bool]string{true: setup.SystemDir, false: "."}[os.Geteuid() == 0]
		if len(args) > 0 {
			dir = args[0]
		}
		switch fromARC := flags.Changed("from-arc"); {
		case *detect && fromARC:
			return usageError("choose one of --detect and --from-arc")
		case !*detect && (flags.Changed("grid-security") || flags.Changed("session-dir")):
			return usageError("--grid-security and --session-dir go with --detect")
		case !*detect && !fromARC && len(args) == 0:
			return usageError("name a folder for a trial, or give --detect or --from-arc")
		}
		host.Dir = dir
		syscall.Umask(0o022) // the gateway's account reads these files, and jobs pass through the folder
		if err := makeAbsolute(&host.Dir, &host.GridSecurity, &host.SessionDir); err != nil {
			return err
		}
		site := newSite{dir: host.Dir, file: filepath.Join(dir, defaultConfig), out: cmd.OutOrStdout()}
		if err := site.checkClear(defaultConfig); err != nil {
			return err
		}
		if *detect {
			draft := setup.Detect(cmd.Context(), host)
			if err := cmd.Context().Err(); err != nil {
				return err // or a batch system would be taken to be absent
			}
			return site.writeDraft(draft)
		} else if !flags.Changed("from-arc") {
			return site.writeStarter()
		}
		draft, err := setup.FromARC(host.Dir, *arcConf)
		if err != nil {
			return err
		}
		return site.writeDraft(draft)
	}
	return cmd
}

func makeAbsolute(paths ...*string) (err error) {
	for _, path := range paths {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// newSite is a folder that init fills. file is its configuration, as the admin would name it.
type newSite struct {
	dir, file string
	out       io.Writer
}

func (s newSite) checkClear(names ...string) error {
	for _, name := range names {
		if _, err := os.Lstat(filepath.Join(s.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			return errors.Join(err, fmt.Errorf("%s is in the way, and init replaces nothing: move it, or choose another folder", filepath.Join(s.dir, name)))
		}
	}
	return nil
}

// makeTestCA returns a user whom the gateway is to map.
func (s newSite) makeTestCA() (*pki.CA, *pki.User, error) {
	if err := s.checkClear("hostcert.pem", "hostkey.pem", "certificates", "alicecert.pem", "alicekey.pem", "alice.proxy"); err != nil {
		return nil, nil, err
	}
	ca, err := pki.New(s.dir)
	if err != nil {
		return nil, nil, err
	}
	if _, err := ca.Host("localhost", "127.0.0.1", "::1"); err != nil {
		return nil, nil, err
	}
	alice, err := ca.User("alice")
	return ca, alice, err
}

// write saves the configuration, the files beside it, and the schema that its first line names.
func (s newSite) write(configuration string, files map[string]string) error {
	var schema strings.Builder
	if err := errors.Join(printJSON(&schema, config.NewSchema()), os.MkdirAll(s.dir, 0o755)); err != nil {
		return err
	}
	all := map[string]string{defaultConfig: "# yaml-language-server: $schema=" + schemaFile + "\n" + configuration, schemaFile: schema.String()}
	maps.Copy(all, files)
	for name, text := range all {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (s newSite) writeStarter() error {
	if err := s.checkClear(setup.GridmapFile); err != nil {
		return err
	}
	ca, alice, err := s.makeTestCA()
	if err != nil {
		return err
	}
	sameAccount := sameAccountLine
	if os.Geteuid() == 0 {
		sameAccount = ""
	}
	if err := s.write(fmt.Sprintf(starterConfig, sameAccount, alice.DN, trialAccount()), map[string]string{setup.GridmapFile: setup.EmptyGridmap}); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Start the gateway:\n  gridgate serve -c %s\n", shellWord(s.file))
	s.invite(ca, alice)
	return nil
}

func (s newSite) invite(ca *pki.CA, alice *pki.User) {
	fmt.Fprintf(s.out, "\nThen, in another shell:\n  %s\n  gridgate run https://localhost:8443 -- /bin/echo hello\n", exportLine(ca, alice))
}

func (s newSite) writeDraft(d *setup.Draft) error {
	if err := s.checkClear(slices.Sorted(maps.Keys(d.Files))...); err != nil {
		return err
	}
	if d.NeedsTestCA {
		ca, alice, err := s.makeTestCA()
		if err != nil {
			return err
		}
		d.Config.Identity.Rules = []certs.Rule{{DN: alice.DN, Account: trialAccount(), Admin: true}}
		defer s.invite(ca, alice)
	}
	text, err := d.Config.Brief()
	if err != nil {
		return err
	}
	left := listOf("\n# Left to you:\n", "#   ", d.Left)
	if err := s.write("# Every key is described in docs/configuration.md.\n"+string(text)+left, d.Files); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "Wrote %s\n%s%s", s.file, listOf("\nFound:\n", "  ", d.Found), listOf("\nLeft to you, as the end of the file repeats:\n", "  ", d.Left))
	if _, err := config.Load(s.file); err != nil {
		return fmt.Errorf("mend these before you start the gateway:\n%w", err)
	}
	fmt.Fprintf(s.out, "\nTest it, and start the gateway:\n  gridgate check -c %s --probe\n  %s\n", shellWord(s.file), s.startLine())
	return nil
}

func (s newSite) startLine() string {
	if _, err := os.Stat("/usr/lib/systemd/system/gridgate.service"); err == nil && s.dir == setup.SystemDir {
		return "systemctl enable --now gridgate"
	}
	return "gridgate serve -c " + shellWord(s.file)
}

// listOf is empty without lines.
func listOf(heading, indent string, lines []string) (text string) {
	for _, line := range lines {
		text += heading + indent + printable(line) + "\n"
		heading = ""
	}
	return text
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
