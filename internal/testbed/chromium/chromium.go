// Package chromium starts a real browser for a test. It reaches only loopback.
package chromium

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// Browser has a profile of its own, and one tab. Its methods fail the test on an error.
type Browser struct {
	t   testing.TB
	tab context.Context

	mu     sync.Mutex
	faults []string
}

// anyCertificate is the preference that stands in for the user's choice of a certificate.
const anyCertificate = `{"profile": {"content_settings": {"exceptions": {"auto_select_certificate": {"https://localhost:*,*": {"setting": {"filters": [{}]}}}}}}}`

// Start trusts a CA, and presents the user's certificate unless that is nil. The test fails at its end if a page has
// thrown an exception, broken its content policy or opened an alert.
func Start(t testing.TB, caFile string, user *pki.User) *Browser {
	t.Helper()
	program, home := testenv.Program(t, "chromium", "chromium"), testenv.Dir(t)
	importCertificates(t, home, caFile, user)
	profile := filepath.Join(home, "profile")
	testenv.Check(t, os.WriteFile(filepath.Join(testenv.OpenDir(t, profile, "Default"), "Preferences"), []byte(anyCertificate), 0o600))

	allocator, free := chromedp.NewExecAllocator(context.Background(), slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program), chromedp.UserDataDir(profile), chromedp.DisableGPU, chromedp.Env("HOME="+home, "TMPDIR="+home),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it does not start with one
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("hide-scrollbars", true),
	})...)
	b := &Browser{t: t}
	tab, shut := chromedp.NewContext(allocator, chromedp.WithListener(b.hear))
	b.tab = tab
	t.Cleanup(func() {
		_ = chromedp.Cancel(tab) // one that will not close is killed next
		shut()
		free()
		for _, fault := range b.TakeFaults() {
			t.Errorf("the browser reported: %s", fault)
		}
	})
	testenv.Check(t, chromedp.Do(tab)) // the browser lives as long as the first context that it is run with
	b.Resize(1200, 800)
	return b
}

func importCertificates(t testing.TB, home, caFile string, user *pki.User) {
	t.Helper()
	run := func(program, debianPackage string, args ...string) {
		t.Helper()
		if output, err := exec.Command(testenv.Program(t, program, debianPackage), args...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", program, err, output)
		}
	}
	database, bundle := "sql:"+testenv.OpenDir(t, home, ".pki/nssdb"), filepath.Join(home, "user.p12")
	run("certutil", "libnss3-tools", "-d", database, "-N", "--empty-password")
	run("certutil", "libnss3-tools", "-d", database, "-A", "-n", "ca", "-t", "C,,", "-i", caFile)
	if user != nil {
		run("openssl", "openssl", "pkcs12", "-export", "-in", user.CertFile, "-inkey", user.KeyFile, "-out", bundle, "-passout", "pass:test")
		run("pk12util", "libnss3-tools", "-d", database, "-i", bundle, "-W", "test")
	}
}

func (b *Browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, (&chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails}).Error())
	case *page.EventJavascriptDialogOpening:
		b.faults = append(b.faults, fmt.Sprintf("an alert with %q", event.Message))
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			b.faults = append(b.faults, event.Entry.Text)
		}
	}
}

// TakeFaults returns those so far, for a test that expects some.
func (b *Browser) TakeFaults() (faults []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	faults, b.faults = b.faults, nil
	return faults
}

func run[T any](b *Browser, what string, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, testenv.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	if err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
	return result
}
