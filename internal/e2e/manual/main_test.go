// Package manual_test keeps the README and docs/ true.
package manual_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// filesEnding lists the project's files by their paths from its root.
func filesEnding(t *testing.T, suffix string) (paths []string) {
	testenv.Check(t, fs.WalkDir(os.DirFS(testenv.Root(t)), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == ".git" && entry.IsDir(), path == "bin", path == "dist":
			return fs.SkipDir
		case strings.HasSuffix(path, suffix):
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}
