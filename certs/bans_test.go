package certs_test

import (
	"errors"
	"path/filepath"
	"testing"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func TestBanLines(t *testing.T) {
	for line, problem := range map[string]string{
		`/O=Lab/CN=Ann Lee`: "", `"/o=lab/cn=ann lee" ann`: "", `“/O=Lab/CN=Ann Lee” ann # left`: "", `'/O=Lab/CN=Ann Lee'`: "", "/O=Lab/*\t# all": "",
		`CN=Ann Lee,O=Lab`: "line 2 bans no certificate", `subject=O = Lab, CN = Ann Lee`: "slash form",
	} {
		path := write(t, filepath.Join(t.TempDir(), "bans"), "# banned\r\n"+line)
		auth := testenv.Must(certs.NewAuthenticator(nil, certs.AuthOptions{Policy: certs.Policy{Bans: path}}))
		testenv.WantError(t, errors.Join(auth.BanProblems()...), problem)
		if banned := auth.Banned("/O=Lab/CN=Ann Lee", "") != nil; banned != (problem == "") {
			t.Errorf("%s: banned is %t", line, banned)
		}
	}
}
