package bes

import (
	"context"
	"errors"
	"path"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/translators"
)

// refusal is an error that knows more than its message.
type refusal struct{ detail protocol.Refusal }

func (r *refusal) Error() string { return r.detail.Message }

// blame refuses a request because of one of its elements.
func blame(element string, code job.Code, format string, args ...any) error {
	return &refusal{protocol.Refusal{Error: job.Errorf(code, format, args...), Elements: []string{element}}}
}

// withStatus adds a job's status to an error that says that its state is wrong.
func (h *handler) withStatus(ctx context.Context, c *call, id job.ID, err error) error {
	if !job.HasCode(err, job.WrongState) {
		return err
	}
	j, gone := h.Federation.Job(ctx, c.who, id)
	if gone != nil {
		return gone
	}
	return &refusal{protocol.Refusal{Error: job.AsError(err), Status: new(j.Summary())}}
}

// fault puts any error in BES's form, and logs one that the client may not see.
func (h *handler) fault(c *call, err error) *soap.Fault {
	trail := audit.From(c.request.Context())
	if r, ok := errors.AsType[*refusal](err); ok {
		trail.Refuse(audit.Event{}, r.detail.Error)
		return r.detail.Fault(c.operation)
	}
	trail.Refuse(audit.Event{}, wsrfhost.RefusalOf(err))
	if fault, ok := errors.AsType[*soap.Fault](err); ok {
		return fault
	}
	if _, ok := errors.AsType[*job.Error](err); !ok && c.request.Context().Err() == nil {
		h.Log.Error("a BES request failed", "operation", c.operation.Name, "who", c.who.Name, "error", err)
	}
	detail := protocol.Refusal{Error: job.AsError(err)}
	if inDocument, ok := errors.AsType[*translators.JSDLError](err); ok {
		detail.Elements = inDocument.Elements
	}
	return detail.Fault(c.operation)
}

// addFault reports an error, if there is one, in the response about a single activity.
func (h *handler) addFault(c *call, response *etree.Element, err error) {
	if err != nil {
		h.fault(c, err).Fill(factory.Add(response, "Fault"))
	}
}

func (c *call) faultAction() string {
	if c.operation.Name == "" {
		return soap.Addressing.URI + "/soap/fault"
	}
	portType, _ := path.Split(c.operation.Action())
	return portType + "Fault"
}
