package install_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"gridgate/internal/cli/extras"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

var builtDeb = flag.String("deb", "", "a package from `make dist`, to test in place of one that is assembled around this test's binary")

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if printed, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, printed)
	}
}

// assemble makes the .deb that nfpm.yaml describes, since building nfpm and a second binary takes minutes.
func assemble(t *testing.T, dir string) string {
	var recipe struct {
		Scripts  map[string]string
		Contents []struct{ Src, Dst, Type, Packager string }
	}
	testenv.Check(t, yaml.Unmarshal([]byte(read(deployed(t, "package/nfpm.yaml"))), &recipe))
	tree, deb := filepath.Join(dir, "tree"), filepath.Join(dir, "gridgate.deb")
	testenv.Check(t, extras.Write(filepath.Join(dir, "dist/extras")))
	testenv.Check(t, os.Symlink(testenv.Must(os.Executable()), filepath.Join(dir, "dist/gridgate-linux-${ARCH}")))
	place := func(source, target string) {
		from := map[bool]string{true: dir, false: testenv.Root(t)}[strings.HasPrefix(source, "dist/")]
		testenv.Check(t, os.MkdirAll(filepath.Dir(tree+target), 0o755))
		run(t, "cp", append(testenv.Must(filepath.Glob(filepath.Join(from, source))), "-rL", tree+target)...)
	}
	var conffiles string
	for _, c := range recipe.Contents {
		if c.Type == "dir" {
			testenv.Check(t, os.MkdirAll(tree+c.Dst, 0o755))
		} else if c.Packager != "rpm" {
			place(c.Src, c.Dst)
		}
		if strings.HasPrefix(c.Type, "config") {
			conffiles += c.Dst + "\n"
		}
	}
	for ours, debians := range map[string]string{"postinstall": "postinst", "preremove": "prerm", "postremove": "postrm"} {
		place(recipe.Scripts[ours], "/DEBIAN/"+debians)
	}
	write(t, tree+"/DEBIAN/conffiles", conffiles)
	write(t, tree+"/DEBIAN/control", "Package: gridgate\nVersion: 1\nArchitecture: all\nMaintainer: test@example.org\nDescription: a test\n")
	run(t, "dpkg-deb", "-Znone", "--build", tree, deb)
	return deb
}

func TestThePackageInstallsUpgradesAndPurges(t *testing.T) {
	needRoot(t)
	for program, debian := range map[string]string{"dpkg": "dpkg", "logrotate": "logrotate", "systemd-analyze": "systemd", "ip": "iproute2", "python3": "python3"} {
		testenv.Program(t, program, debian)
	}
	t.Parallel()
	g, deb := rig.New(t), *builtDeb
	if deb == "" {
		deb = assemble(t, g.Dir)
	}
	write(t, filepath.Join(g.Dir, "grid-mapfile"), gridmapLine(g.Alice.DN, "alice"))
	admin := g.Command(g.Alice, "bash", testenv.Must(filepath.Abs("testdata/admin.sh")), deb)
	admin.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL,
	}
	printed, err := admin.CombinedOutput()
	if t.Logf("%s", printed); err != nil || strings.Contains(string(printed), "DATA RACE") {
		t.Errorf("the admin's session ended with %v", err)
	}
}
