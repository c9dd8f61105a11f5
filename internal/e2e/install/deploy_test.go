package install_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cenkalti/backoff/v5"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func deployed(t *testing.T, name string) string {
	return filepath.Join(testenv.Root(t), "deploy", name)
}

// examples has every configuration under deploy, by the name of its file.
func examples(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, file := range testenv.Must(filepath.Glob(deployed(t, "examples/*"))) {
		all[filepath.Base(file)] = read(file)
	}
	for _, file := range testenv.Must(filepath.Glob(deployed(t, "containers/*.yaml"))) {
		for documents := yaml.NewDecoder(strings.NewReader(read(file))); ; {
			var document struct {
				Configs map[string]struct{ Content string }
				Data    map[string]string
			}
			err := documents.Decode(&document)
			if errors.Is(err, io.EOF) {
				break
			}
			testenv.Check(t, err)
			all[filepath.Base(file)] += document.Configs["gridgate"].Content + document.Data["gridgate.yaml"]
		}
	}
	testenv.WantEqual(t, len(all), 5)
	return all
}

// validator judges YAML as an editor does, with what `gridgate schema` prints.
func validator(t *testing.T, g *rig.Gateway) func(text string) error {
	compiler := jsonschema.NewCompiler()
	testenv.Check(t, compiler.AddResource("schema.json", testenv.Must(jsonschema.UnmarshalJSON(strings.NewReader(gridgate(g, "schema").Stdout)))))
	schema := compiler.MustCompile("schema.json")
	return func(text string) error {
		var document any
		testenv.Check(t, yaml.Unmarshal([]byte(text), &document))
		return schema.Validate(testenv.Must(jsonschema.UnmarshalJSON(bytes.NewReader(testenv.Must(json.Marshal(document))))))
	}
}

func TestEveryExamplePassesCheckAndTheSchema(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	validate, all := validator(t, g), examples(t)
	all["every default"] = read(g.ConfigFile)
	for name, text := range all {
		wantLine(t, gridgate(g, "check", "--static", "-c", write(t, filepath.Join(g.Dir, "examples", name), text)), 0, "is well formed")
		if err := validate(text); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSchemaRefusesWhatTheGatewayDoes(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	validate, sound := validator(t, g), read(deployed(t, "examples/campus.yaml"))
	for right, wrong := range map[string]string{
		"hostname:": "host_name:", "ca_dir:": "cadir:", "gateway: true": "gatewya: true", "max_grid_jobs": "max_gridjobs",
		"type: slurm, queue: gpu": "type: slrum", "queue: gpu": "url: x", "per: year": "per: week", "max_running: 400": "max_running: many",
		"version: 1": "version: 2", "publish: true": "publish: [x]", "name: gpu, ": "",
	} {
		text := strings.Replace(sound, right, wrong, 1)
		_, err := config.Load(write(t, filepath.Join(g.Dir, "typo.yaml"), text))
		if err == nil || validate(text) == nil {
			t.Errorf("with %q in place of %q, the gateway says %v, and the schema %v", wrong, right, err, validate(text))
		}
	}
}

func TestTheBalancerLeadsToTheReplicaThatIsUp(t *testing.T) {
	program := testenv.Program(t, "haproxy", "haproxy")
	t.Parallel()
	if printed, err := exec.Command(program, "-c", "-dW", "-f", deployed(t, "haproxy.cfg")).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	local := func() string { return fmt.Sprint("127.0.0.1:", rig.FreePort(t)) }
	front := local()
	g := rig.Start(t, func(c *config.Config) {
		c.Listen.Proxies, c.Advertise.HTTPS = []config.Network{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}, front
	})
	listen := g.Config.Listen
	text := strings.NewReplacer(
		"bind :8443", "bind "+front, "bind :2119", "bind "+local(), "bind :2170", "bind "+local(), "port 9119", "port "+strings.TrimPrefix(listen.Ops[0], "127.0.0.1:"),
		"192.0.2.11:8443", local(), "192.0.2.11:2119", local(), "192.0.2.11:2170", local(),
		"192.0.2.12:8443", listen.HTTPS[0], "192.0.2.12:2119", listen.GRAM[0], "192.0.2.12:2170", listen.LDAP[0],
	).Replace(read(deployed(t, "haproxy.cfg")))
	if elsewhere := regexp.MustCompile(`(?m)^\s*(bind|server \w+) .*`).FindAllString(text, -1); slices.ContainsFunc(elsewhere, func(line string) bool { return !strings.Contains(line, " 127.0.0.1:") }) {
		t.Fatalf("the test does not know every address of %q", elsewhere)
	}
	balancer := exec.Command(program, "-db", "-f", write(t, filepath.Join(g.Dir, "haproxy.cfg"), text))
	balancer.Stderr, balancer.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testenv.Check(t, balancer.Start())
	defer func() { _, _ = balancer.Process.Kill(), balancer.Wait() }()
	testenv.Must(backoff.Retry(t.Context(), func() (net.Conn, error) { return net.Dial("tcp", front) }, backoff.WithMaxElapsedTime(rig.Patience))).Close()

	wantLine(t, g.Run(g.Alice, rig.Gridgate, "run", "https://"+front, "--", "/bin/echo", "through", "haproxy"), 0, "through haproxy")
}
