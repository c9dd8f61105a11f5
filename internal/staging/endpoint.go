package staging

import (
	"io"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation"
	"gridgate/federation/job"
)

// endpoint is the far end of one transfer.
type endpoint struct {
	workspace *federation.Workspace
	transfer  job.Transfer
	scheme    scheme
	// protocol names the scheme in messages.
	protocol string
	// url is nil for a local file.
	url *url.URL
	// inPieces says that more may be appended to what is being sent.
	inPieces bool
	// showedProxy says that an https server has asked for the job's proxy, and got it.
	showedProxy bool
	// idle holds the logins that a folder's files share. It is nil for a single file.
	idle chan io.Closer
}

var schemePrefix = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*):`)

// endpoint finds a transfer's scheme, and has it check the URL.
func (s *Stager) endpoint(w *federation.Workspace, t job.Transfer) (*endpoint, error) {
	e := &endpoint{workspace: w, transfer: t}
	switch m := schemePrefix.FindStringSubmatch(t.URL); {
	case m != nil:
		e.protocol = strings.ToLower(m[1])
	case strings.HasPrefix(t.URL, "/"):
		e.protocol = "file"
	default:
		return nil, job.Errorf(job.Invalid, "the URL has no scheme")
	}
	if e.scheme = s.schemes[e.protocol]; e.scheme == nil {
		known := strings.Join(slices.Sorted(maps.Keys(s.schemes)), ", ")
		return nil, job.Errorf(job.Unsupported, "the scheme %s is not supported, only %s", e.protocol, known)
	}
	// GASS has no folders, so a server that is asked for one is a web server.
	if t.GASS && e.protocol == "https" && !isFolder(t) {
		e.scheme, e.protocol = s.gass, "GASS"
	}
	return e, e.scheme.check(e)
}

func (e *endpoint) checkCreation(creation job.Creation) error {
	if e.scheme.supports(e, creation) {
		return nil
	}
	name := string(creation)
	if creation == job.DontOverwrite {
		name = "dontOverwrite"
	}
	return job.Errorf(job.Unsupported, "%s cannot honour the creation flag %s", e.protocol, name)
}

// parseNetworkURL reads a URL that names a host. Its errors do not quote it, since it may hold a password.
func parseNetworkURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, job.Errorf(job.Invalid, "the URL is malformed: look for a bad port, a control character, or a character that needs a %% escape")
	}
	if u.Hostname() == "" {
		return nil, job.Errorf(job.Invalid, "the URL names no host")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, job.Errorf(job.Invalid, "the URL's port is not from 1 to 65535")
	}
	return u, nil
}

// checkFileServer reads a URL whose path is that of a file at a server.
func checkFileServer(e *endpoint, d *dialer) (err error) {
	if e.url, err = parseNetworkURL(e.transfer.URL); err != nil {
		return err
	}
	words := e.url.Path
	if login := loginOf(e.transfer); login != nil {
		words += login.User + login.Password
	}
	switch {
	case strings.ContainsAny(words, "\r\n\x00"):
		return job.Errorf(job.Invalid, "%s cannot carry a line end or a NUL in a path or a login", strings.ToUpper(e.protocol))
	case !isFolder(e.transfer) && (e.url.Path == "" || strings.HasSuffix(e.url.Path, "/")):
		return errNoFile
	case e.url.RawQuery != "" || e.url.Fragment != "":
		return job.Errorf(job.Invalid, "in a URL of %s, write ? as %%3F and # as %%23", e.protocol)
	}
	return checkHost(e.url, d.policy.Check)
}

// loginOf is the transfer's own login, or else the one in its URL.
func loginOf(t job.Transfer) *job.Login {
	if t.Login != nil {
		return t.Login
	}
	u, err := url.Parse(t.URL)
	if err != nil || u.User == nil {
		return nil
	}
	password, _ := u.User.Password()
	return &job.Login{User: u.User.Username(), Password: password}
}

// userInfo runs to the last @ of the authority or, where a bare slash or ? in a password has broken that,
// to the first @ of all.
var userInfo = regexp.MustCompile(`(?s)^([^/?#]*//)(?:[^/?#]*@|[^/?#:\[]*:[0-9]*[^0-9/][^@]*@)`)

func withoutLogin(url string) string { return userInfo.ReplaceAllString(url, "$1") }

// redact is a URL without its user, password, query and fragment. It works on malformed ones too.
func redact(text string) string {
	text = withoutLogin(text)
	if i := strings.IndexAny(text, "?#"); i >= 0 {
		text = text[:i]
	}
	const longest = 300
	if len(text) > longest {
		return strings.ToValidUTF8(text[:longest], "") + "…"
	}
	return text
}
