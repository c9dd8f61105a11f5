package secret

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gridgate/internal/testenv"
)

func TestASealOpensOnlyUnderItsSecretAndLabel(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	box, plain := testenv.Must(LoadOrMake(path)), []byte("a private key")
	sealed := testenv.Must(box.Seal("job 1", plain))
	if bytes.Contains(sealed, plain) || bytes.Equal(sealed, testenv.Must(box.Seal("job 1", plain))) {
		t.Errorf("the seal %q gives its content away", sealed)
	}
	testenv.WantEqual(t, testenv.Must(testenv.Must(LoadOrMake(path)).Open("job 1", sealed)), plain)

	const refusal = "another secret_file"
	_, err := box.Open("job 2", sealed)
	testenv.WantError(t, err, refusal)
	_, err = testenv.Must(LoadOrMake(path+"2")).Open("job 1", sealed)
	testenv.WantError(t, err, refusal)
	_, err = box.Open("job 1", sealed[:5])
	testenv.WantError(t, err, refusal)
}

func TestGatewaysThatStartTogetherShareOnePrivateSecret(t *testing.T) {
	dir := t.TempDir()
	path, boxes := filepath.Join(dir, "secret"), make([]*Box, 8)
	var starts sync.WaitGroup
	for i := range boxes {
		starts.Go(func() { boxes[i] = testenv.Must(LoadOrMake(path)) })
	}
	starts.Wait()
	for _, box := range boxes {
		testenv.WantEqual(t, box.secret, boxes[0].secret)
	}
	testenv.WantEqual(t, testenv.Must(os.Stat(path)).Mode(), 0o600)
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(dir))), 1)
}

func TestASecretThatSomebodyWrote(t *testing.T) {
	path, long := filepath.Join(t.TempDir(), "secret"), strings.Repeat("x", minLength)
	testenv.Check(t, os.WriteFile(path, []byte(long+"\r\n"), 0o600))
	testenv.WantEqual(t, string(testenv.Must(Load(path)).secret), long)

	for _, short := range []string{"", "hunter2"} {
		testenv.Check(t, os.WriteFile(path, []byte(short), 0o600))
		_, err := LoadOrMake(path)
		testenv.WantError(t, err, "needs at least 32")
		testenv.WantEqual(t, string(testenv.Must(os.ReadFile(path))), short)
	}
}
