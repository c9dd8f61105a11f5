package protocol

import (
	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/soap"
)

// Refusal is an error with what its typed fault may hold beside the message.
type Refusal struct {
	*job.Error
	// Elements names the parts of the request that are at fault.
	Elements []string
	// Status is that of a job whose state rules the operation out.
	Status *job.Summary
}

// faults maps error codes to typed faults. Read backwards, the first row that fits wins.
var faults = []struct {
	code job.Code
	name string
	// list is the child that names each element at fault.
	list       string
	hasMessage bool
}{
	{job.Invalid, "InvalidRequestMessageFault", "InvalidElement", true},
	{job.Unsupported, "UnsupportedFeatureFault", "Feature", false},
	{job.UnknownQueue, "UnsupportedFeatureFault", "Feature", false},
	{job.Denied, "NotAuthorizedFault", "", false},
	{job.NotFound, "UnknownActivityIdentifierFault", "", true},
	{job.NotFound, "InvalidActivityIdentifierFault", "", true}, // the draft's name, which is only read
	{job.WrongState, "CantApplyOperationToCurrentStateFault", "", true},
	{job.Closed, "NotAcceptingNewActivitiesFault", "", false},
	{job.OverLimit, "NotAcceptingNewActivitiesFault", "", false},
}

// Fault is the refusal in BES's form. Only the gateway's own failures are Server faults, since some clients
// send the request again after one.
func (r Refusal) Fault(operation Operation) *soap.Fault {
	for _, kind := range faults {
		if kind.code != r.Code {
			continue
		}
		namespace := Factory
		if operation.Namespace == Management && r.Code == job.Denied {
			namespace = Management
		}
		detail := namespace.New(kind.name)
		for _, element := range r.Elements {
			if kind.list != "" {
				Factory.AddText(detail, kind.list, element)
			}
		}
		if r.Status != nil {
			AddStatus(detail, *r.Status)
		}
		if kind.hasMessage {
			Factory.AddText(detail, "Message", r.Message)
		}
		gg.AddText(detail, "Code", string(r.Code))
		return &soap.Fault{Code: soap.Client, Reason: r.Message, Detail: detail}
	}
	return &soap.Fault{Code: soap.Server, Reason: r.Message}
}

// ReadFault classifies any site's fault. The code Internal means that the request may have taken effect.
func ReadFault(fault *soap.Fault) *job.Error {
	return &job.Error{Code: codeOf(fault.Detail.NotNil(), fault.Code), Message: fault.Reason}
}

func codeOf(detail *etree.Element, blame soap.Code) job.Code {
	if code := gg.Text(detail, "Code"); code != "" {
		return job.Code(code)
	}
	for _, kind := range faults {
		if kind.name == detail.Tag {
			return kind.code
		}
	}
	if blame == soap.Client || blame == soap.MustUnderstand || blame == soap.VersionMismatch {
		return job.Invalid
	}
	return job.Internal
}
