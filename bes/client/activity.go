package client

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"fmt"
	"io"
	"strings"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/soap"
)

// Activity names a job at a site, in one word that can be stored. At a gridgate it is the job's id. At any
// other site it holds the whole endpoint reference, since only the site knows which parts matter.
type Activity string

const (
	referencePrefix   = "epr:"
	maxReferenceBytes = 1 << 20
)

// AtGateway reports whether the job is at a gridgate.
func (a Activity) AtGateway() bool { return !strings.HasPrefix(string(a), referencePrefix) }

func activityOf(reference *etree.Element) Activity {
	if id := protocol.IssuedID(reference); id != "" {
		return Activity(id)
	}
	// Neither a valid level nor a buffer can fail.
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = packer.Write(soap.Marshal(soap.Detach(reference)))
	_ = packer.Close()
	return Activity(referencePrefix + base64.RawURLEncoding.EncodeToString(packed.Bytes()))
}

// addIdentifier appends the activity's ActivityIdentifier to a request.
func (c *Client) addIdentifier(request *etree.Element, a Activity) error {
	if a.AtGateway() {
		protocol.WriteReference(protocol.Factory.Add(request, "ActivityIdentifier"), c.base()+"/bes", job.ID(a))
		return nil
	}
	packed := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(string(a[len(referencePrefix):])))
	text, err := io.ReadAll(io.LimitReader(flate.NewReader(packed), maxReferenceBytes))
	if err != nil {
		return fmt.Errorf("the id %.20s… is damaged: %w", a, err)
	}
	reference, err := soap.Parse(text, soap.Limits{})
	if err != nil {
		return fmt.Errorf("the id %.20s… is damaged: %w", a, err)
	}
	reference.Tag = "ActivityIdentifier" // a listing calls it ActivityReference
	request.AddChild(reference)
	return nil
}

// base is where a gateway's endpoints start, which behind a proxy may be below the root.
func (c *Client) base() string {
	prefix, isNative := strings.CutSuffix(strings.TrimSuffix(c.factory.EscapedPath(), "/"), "/bes")
	if !isNative || strings.HasSuffix(prefix, "/services") {
		prefix = ""
	}
	return c.factory.Scheme + "://" + c.factory.Host + prefix
}
