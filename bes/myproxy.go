package bes

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/myproxy"
	"gridgate/soap"
)

var gridSAM = soap.Namespace{URI: "urn:gridsam:myproxy"}

func needsProxy(t job.Transfer) bool { return strings.HasPrefix(strings.ToLower(t.URL), "gsiftp://") }

// stagingProxy fetches the proxy that GridSAM's MyProxy block names, for a job that stages over GridFTP. That
// is done now so that the pass phrase need not be kept.
func (h *handler) stagingProxy(ctx context.Context, c *call, definition *etree.Element, spec *job.Spec) (*certs.Credential, error) {
	block := gridSAM.Child(definition, "MyProxy")
	if block == nil || h.MyProxy == nil || c.who.QueryOnly || !slices.ContainsFunc(slices.Concat(spec.StageIn, spec.StageOut), needsProxy) {
		return nil, nil
	}
	login := myproxy.Login{
		Host: gridSAM.Text(block, "ProxyServer"), Port: cmp.Or(gridSAM.Text(block, "ProxyServerPort"), myproxy.DefaultPort),
		User: gridSAM.Text(block, "ProxyServerUserName"),
	}
	phrase := gridSAM.Child(block, "ProxyServerPassPhrase")
	if login.Host == "" || login.User == "" || phrase == nil {
		return nil, blame(block.Tag, job.Invalid, "MyProxy needs a ProxyServer, a ProxyServerUserName and a ProxyServerPassPhrase")
	}
	login.PassPhrase = phrase.Text()
	proxy, err := h.MyProxy.Get(ctx, c.who.Name, login)
	if err != nil {
		return nil, blame(block.Tag, job.Invalid, "no proxy came from the MyProxy server %.200s: %v", login.Host, err)
	}
	return proxy, nil
}
