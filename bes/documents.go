package bes

import (
	"context"
	"fmt"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/internal/overload"
	"gridgate/jsdl"
	"gridgate/soap"
	"gridgate/translators"
)

func (h *handler) documents(ctx context.Context, c *call, reply *etree.Element) error {
	activities, err := h.activities(c)
	if err != nil {
		return err
	}
	// Without a budget, a small request could name one large document often enough to exhaust memory.
	budget := h.Limits.BodyBytes
	h.respondToEach(ctx, c, reply, activities, func(a activity, response *etree.Element) error {
		if budget <= 0 {
			return job.Errorf(job.Invalid, "the reply has reached %d bytes (limits.body_bytes): ask for this document in another request", h.Limits.BodyBytes)
		}
		definition, size, err := h.document(ctx, c, a)
		if err == nil {
			budget -= int64(size)
			renameForReply(definition)
			response.AddChild(definition)
		}
		return err
	})
	return nil
}

// document is the job's JSDL as it came, less its secrets, or a translation if it came in another language.
func (h *handler) document(ctx context.Context, c *call, a activity) (definition *etree.Element, size int, err error) {
	j, err := h.job(ctx, c, a)
	if err != nil {
		return nil, 0, err
	}
	source, err := h.Federation.Source(ctx, c.who, a.id)
	if err != nil {
		return nil, 0, err
	}
	if source.Language != string(translators.JSDL) {
		translated, _ := translators.ToJSDL(&j.Spec)
		definition = jsdl.Redact(translated)
		return definition, len(soap.Marshal(definition)), nil
	}
	if size = len(source.Text); size > overload.SmallBody {
		if err := overload.From(ctx).Enlarge(ctx); err != nil {
			return nil, 0, err
		}
	}
	// It passed the limits once, and they may have been lowered since.
	if definition, err = soap.Parse(source.Text, soap.Limits{MaxBytes: 16 * int64(size), MaxDepth: size}); err != nil {
		return nil, 0, fmt.Errorf("reading the stored JSDL of job %s: %w", a.id, err)
	}
	return definition, size, nil
}

// renameForReply moves JobDefinition itself to BES's namespace, under a prefix that the document does not use.
func renameForReply(definition *etree.Element) {
	namespace := factory
	for definition.SelectAttrValue("xmlns:"+namespace.Prefix, namespace.URI) != namespace.URI {
		namespace.Prefix += "_"
	}
	definition.Space = namespace.Prefix
	namespace.Declare(definition)
}
