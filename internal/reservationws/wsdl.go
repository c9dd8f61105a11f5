package reservationws

import (
	"embed"
	"net/http"

	"github.com/beevik/etree"

	"gridgate/internal/wsdl"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

//go:embed *.tmpl
var wsdlFiles embed.FS

var description = wsdl.Parse(wsdlFiles, "*.tmpl")

type describedService struct {
	Name string
	// Keyed says that each request has the header ResourceID.
	Keyed      bool
	Operations []describedOperation
}

type describedOperation struct {
	soap.Name
	Action, ReplyAction string
}

func describe(in soap.Namespace, names ...string) (operations []describedOperation) {
	for _, name := range names {
		request := in.New(name)
		action := func(message *etree.Element) string { return wsrfhost.Action(request, message) }
		operations = append(operations, describedOperation{in.Name(name), action(request), action(in.New(name + "Response"))})
	}
	return operations
}

func (s server) serveWSDL(w http.ResponseWriter) {
	standard := append(describe(wsrf.Standard.Properties, "GetResourceProperty"), describe(wsrf.Standard.Notification, "Subscribe")...)
	wsdl.Serve(w, description, struct {
		URL, FaultAction string
		Services         []describedService
	}{s.BaseURL + wsrfhost.Path, wsrf.FaultAction, []describedService{
		{factoryService, false, describe(rsv, "create", "getAvailableResource")},
		{reservationService, true, append(describe(rsv, "reserve", "modify", "release", "getReservationStatus"), standard...)},
		{commandService, true, append(describe(rsv, "commit", "abort", "getReservationCommandStatus"), standard...)},
		{wsrfhost.ManagerService, false, describe(wsrf.Standard.Notification, "Renew", "Unsubscribe")},
	}}, s.Log)
}
